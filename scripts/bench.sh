#!/usr/bin/env bash
# Measures mrjoin beside its peers on TPC-H and TPC-DS. `scripts/bench.sh --help` lists the suites.
set -euo pipefail
# shellcheck source=scripts/tools.sh
source "$(dirname "$0")/tools.sh"

python_tools "$duckdb" "$polars" "$pyarrow" "$spark"
tpch_tools
tpcds_tools
conda_tool tsv-utils tsv-utils
cargo build --quiet --release
scripts/cluster.sh install >/dev/null
export PATH=$PWD/target/release:$tools/tsv-utils/bin:$PATH
in_private_network python3 scripts/bench/main.py "$@"
