# shellcheck shell=bash disable=SC2154,SC2034
# The network of a cluster with --hosts. Sourced by cluster.sh, which sets the variables used here.
# Each host is a set of namespaces that a sleeping process keeps. The master has the bridge, and no way out.

PATH=$PATH:/usr/sbin
subnet=10.99.0

# Starts a host's keeper, and waits until it has its namespaces: keep NAME UNSHARE_OPTION...
keep() {
  daemon "$1" unshare --net --uts "${@:2}" sh -c "hostname $1 && ip link set lo up && echo ready && exec sleep infinity"
  await "$1" ready
}

start_master() {
  keep "$host" --map-root-user --mount
}

enter() {
  # shellcheck disable=SC2016
  nsenter --target "$(<"$dir/hadoop01.pid")" --user --net --uts --mount --preserve-credentials \
    env --chdir "$PWD" bash -c 'source "$0" && exec "$@"' "$dir/env" "$@"
}

start_workers() {
  local n
  export MRJOIN_ON_BRIDGE=1
  ip link add name bridge0 up type bridge
  ip address add "$subnet.100/24" dev bridge0
  printf '127.0.0.1 localhost\n%s %s\n' "$subnet.100" "$host" >"$dir/hosts"
  for ((n = 1; n <= hosts; n++)); do
    keep "worker$n"
    choose_worker "$n"
    ip link add name "link$n" up master bridge0 type veth peer name eth0 netns "$(<"$dir/$worker.pid")"
    "${on_worker[@]}" sh -c "ip address add $subnet.$n/24 dev eth0 && ip link set eth0 up"
    echo "$subnet.$n $worker" >>"$dir/hosts"
  done
  mount --bind "$dir/hosts" /etc/hosts
}

# Sets `worker` to the name of the Nth node, and `on_worker` to the start of a command that runs there.
choose_worker() {
  worker=$host on_worker=(env)
  if ((hosts)); then worker=worker$1 on_worker=(nsenter --target "$(<"$dir/worker$1.pid")" --net --uts); fi
}

limit_links() {
  local n=1 bucket=(root tbf rate "$link" burst 1mb latency 50ms)
  for (( ; ; n++)); do
    [[ -f $dir/worker$n.pid ]] || break
    enter tc qdisc replace dev "link$n" "${bucket[@]}"
    enter nsenter --target "$(<"$dir/worker$n.pid")" --net tc qdisc replace dev eth0 "${bucket[@]}"
  done
}
