#!/usr/bin/env bash
# Builds target/mrjoin-VERSION-ARCH.tar.gz, whose executables run on glibc 2.17 (CentOS 7) and later.
# usage: scripts/package.sh [x86_64|aarch64]   (for another architecture, first: rustup target add ARCH-unknown-linux-gnu)
set -euo pipefail
# shellcheck source=scripts/tools.sh
source "$(dirname "$0")/tools.sh"
architecture=${1:-$(uname -m)}
triple=$architecture-unknown-linux-gnu

# Zig links against an old glibc, dynamically. A static executable could not load Kerberos.
python_tools cargo-zigbuild==0.24.1 ziglang==0.17.1
cargo zigbuild --quiet --release --locked --target "$triple.2.17"

# The manuals come from an executable that runs here.
if [[ $architecture == "$(uname -m)" ]]; then mrjoin=("target/$triple/release/mrjoin"); else mrjoin=(cargo run --quiet --release --); fi
name=mrjoin-$("${mrjoin[@]}" --version | cut -d' ' -f2)-$architecture
package=target/package/$name
rm -rf "$package"
mkdir -p "$package"/{bin,scripts,share/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}}
cp "target/$triple/release"/{mrjoin,reduce-join-mapper,reduce-join-reducer,map-join-mapper} "$package/bin"
cp scripts/submit-*.sh "$package/scripts"
cp -r README.md docs examples "$package"
"${mrjoin[@]}" man "$package/share/man/man1"
"${mrjoin[@]}" completions bash >"$package/share/bash-completion/completions/mrjoin"
"${mrjoin[@]}" completions zsh >"$package/share/zsh/site-functions/_mrjoin"
"${mrjoin[@]}" completions fish >"$package/share/fish/vendor_completions.d/mrjoin.fish"
tar -C target/package --owner=0 --group=0 -czf "target/$name.tar.gz" "$name"
echo "target/$name.tar.gz"
