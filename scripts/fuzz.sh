#!/usr/bin/env bash
# Fuzzes each parser, two at a time, from seeds that the executables write.
# usage: scripts/fuzz.sh [SECONDS FOR EACH]   (600)
set -euo pipefail
# shellcheck source=scripts/tools.sh
source "$(dirname "$0")/tools.sh"

export PATH=$PWD/target/release:$tools/fuzz/bin:$PATH
command -v cargo-fuzz >/dev/null || cargo install --quiet --locked --root "$tools/fuzz" cargo-fuzz
cargo build --quiet --release
# The parsers are safe Rust, so a sanitizer would cost much and find little.
cargo +nightly fuzz build --sanitizer none --debug-assertions

corpus=fuzz/corpus
mkdir -p $corpus/{rows,columns,shuffle,snappy}
printf '\3\5a,"b ""c""\r\nd",5" e\r\n,\n' >$corpus/rows/seed
printf 'left.1-3,"a,b"=right.x,key' >$corpus/columns/seed
mrjoin run -q examples/map-side/{orders,pdts}.txt --on 2=1 -o $corpus/snappy/seed.snappy
printf 'id,v\n1,"a,b"\n,c\n' >target/seed.csv
printf 'id\tw\n1\tx\n2\ty\n' >target/seed.txt
reduce-join-mapper target/seed.{csv,txt} --on id --how full | LC_ALL=C sort >$corpus/shuffle/seed

printf '%s\n' rows columns shuffle snappy | xargs --max-procs 2 -I TARGET \
  cargo +nightly fuzz run --sanitizer none --debug-assertions TARGET -- "-max_total_time=${1:-600}" -verbosity=0 -print_final_stats=1
