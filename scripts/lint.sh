#!/usr/bin/env bash
# The formatters, linters and type checker, as CI runs them.
set -euo pipefail
# shellcheck source=scripts/tools.sh
source "$(dirname "$0")/tools.sh"

python_tools ruff==0.17.8 mypy==2.5.0 "$duckdb" "$polars" "$pyarrow" "$spark"
cargo fmt --check --all
cargo clippy --locked --workspace --all-targets -- -D warnings
cargo fmt --check --manifest-path fuzz/Cargo.toml
cargo clippy --locked --manifest-path fuzz/Cargo.toml --target-dir target -- -D warnings
shellcheck -x .ci/run scripts/*.sh scripts/cluster/{hadoop,*.sh}
ruff format --check scripts tests/peers
ruff check scripts tests/peers
mypy --strict scripts/bench
