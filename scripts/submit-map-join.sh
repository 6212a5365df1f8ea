#!/usr/bin/env bash
# The map-side job: PRODUCTS is shipped with -files, and each order gets its product's name, or null.
set -euo pipefail
if (($# < 3)); then
  echo "usage: $0 ORDERS PRODUCTS OUTPUT_DIR [flags of mrjoin submit]" >&2
  exit 2
fi
# shellcheck source=scripts/submit-common.sh
source "$(dirname "$0")/submit-common.sh"

flags=("${@:4}")
default --on 2=1
default --how left
default --fill null
submit "$1" "$2" --output "$3" --strategy map "${flags[@]}"
