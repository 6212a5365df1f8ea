#!/usr/bin/env bash
# The reduce-side job: b.txt in INPUT_DIR is the right table, and every other file the left.
set -euo pipefail
if (($# < 2)); then
  echo "usage: $0 INPUT_DIR OUTPUT_DIR [flags of mrjoin submit]" >&2
  exit 2
fi
# shellcheck source=scripts/submit-common.sh
source "$(dirname "$0")/submit-common.sh"

flags=("${@:3}")
default --right b.txt
submit "$1" --output "$2" --sorted "${flags[@]}"
