# shellcheck shell=bash
# Sourced by the two submit scripts: their defaults, and the executables, built if this is a checkout.
export MRJOIN_FS=${MRJOIN_FS:-hdfs://hadoop01:9000} HADOOP_USER_NAME=${HADOOP_USER_NAME:-hadoop}

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [[ -z ${MRJOIN_BIN:-} && -f $root/Cargo.toml ]]; then
  # These jobs need no SQL. With a folder of its own, this build does not replace one that has it.
  cargo build --release --quiet --no-default-features --manifest-path "$root/Cargo.toml" --target-dir "$root/target/submit"
  MRJOIN_BIN=$root/target/submit/release
fi

# Submits the classic way, with every row on the tasks' standard input and output, and shows the Hadoop command.
submit() {
  exec "${MRJOIN_BIN:-$root/bin}/mrjoin" submit --io hadoop --echo "$@"
}

# Adds a flag and its value to `flags`, unless the user gave that flag.
default() {
  local flag
  for flag in ${flags[@]+"${flags[@]}"}; do
    if [[ $flag == "$1" || $flag == "$1="* ]]; then return; fi
  done
  flags+=("$1" "$2")
}
