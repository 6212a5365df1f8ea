#!/usr/bin/env bash
# A real Hadoop for trying and testing mrjoin. Listens on loopback or in a private network only, and needs no root.
set -euo pipefail

usage() {
  cat >&2 <<'END'
usage: scripts/cluster.sh start|stop|env|install|enter|limit [options] [-- COMMAND...]

  start    install if need be, then start HDFS and YARN, empty
  env      print the cluster's environment: eval "$(scripts/cluster.sh env)"
  stop     stop the daemons and delete their data
  install  fetch Hadoop and print its home, which is enough for local mode
  enter    run a command on the master of a cluster with --hosts, with the cluster's environment
  limit    hold each host's link to --link RATE, such as 1gbit

  --dir DIR       the cluster's files (target/cluster)
  --hadoop V      3.4.2 (the default), 3.3.4 or 2.10.2
  --host NAME     a name for 127.0.0.1 (localhost)
  --port N        the NameNode's port; the next 15 are used too (9000)
  --datanodes N   (1)
  --hosts N       N workers, each a DataNode and a NodeManager in its own network namespace
  --ha            two NameNodes, as hdfs://pair
  --kerberos      with a KDC and a ticket
  --key NAME      with a key for encryption zones
  --metastore     with a Hive metastore on Derby, from Spark's Python package
  --no-yarn       without YARN

Needs Java 17, Maven and cc; micromamba for Hadoop before 3.4, which runs on Java 8; krb5-kdc and krb5-admin-server for --kerberos.
END
  exit 2
}

scripts=$(cd "$(dirname "$0")" && pwd)
target=$(dirname "$scripts")/target
action=${1:-} dir=$target/cluster version=3.4.2 host=localhost port=9000 datanodes=1 ha=false kerberos=false yarn=true metastore=false key=
hosts=0 link='' arguments=("$@")
shift || usage
while (($#)); do
  case $1 in
    --dir) dir=$(realpath -m "$2") && shift ;;
    --hadoop) version=$2 && shift ;;
    --host) host=$2 && shift ;;
    --port) port=$2 && shift ;;
    --datanodes) datanodes=$2 && shift ;;
    --hosts) hosts=$2 datanodes=$2 && shift ;;
    --link) link=$2 && shift ;;
    --) shift && break ;;
    --ha) ha=true ;;
    --kerberos) kerberos=true ;;
    --key) key=$2 && shift ;;
    --metastore) metastore=true ;;
    --no-yarn) yarn=false ;;
    *) usage ;;
  esac
  shift
done
if ((hosts)); then host=hadoop01 port=8020; fi
home=$target/hadoop-$version conf=$dir/conf
# shellcheck source=scripts/cluster/configure.sh
source "$scripts/cluster/configure.sh"
# shellcheck source=scripts/cluster/hosts.sh
source "$scripts/cluster/hosts.sh"

install_hadoop() {
  [[ -f $home/installed && -z $(find "$scripts/cluster" -type f -newer "$home/installed" ! -name '*.sh') ]] && return
  echo "fetching Hadoop $version" >&2
  mkdir -p "$home"/{bin,etc/hadoop} "$home"/share/hadoop/webapps/{hdfs,datanode}
  mvn -B -q -f "$scripts/cluster/pom.xml" "-Dhadoop=$version" "-DoutputDirectory=$home/share/hadoop/tools/lib" \
    -DincludeScope=runtime dependency:copy-dependencies >&2
  if [[ $version != 3.4.* && ! -d $home/jdk ]]; then micromamba create -q -y -p "$home/jdk" -c conda-forge openjdk=8 >&2; fi
  cc -shared -fPIC -o "$home/preload.so" "$scripts/cluster/preload.c"
  for command in hadoop hdfs yarn mapred; do install "$scripts/cluster/hadoop" "$home/bin/$command"; done
  cat >"$home/share/hadoop/log4j.properties" <<'END'
log4j.rootLogger=INFO,console
log4j.logger.org.apache.hadoop.util.NativeCodeLoader=ERROR
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern=%d{ISO8601} %p %c{2}: %m%n
END
  touch "$home/installed"
}

write_environment() {
  local java_home=$home/jdk
  [[ -d $java_home ]] || java_home=${JAVA_HOME:-$(dirname "$(dirname "$(realpath "$(command -v java)")")")}
  printf 'export %s=%q\n' JAVA_HOME "$java_home" HADOOP_HOME "$home" HADOOP_CONF_DIR "$conf" HADOOP_USER_NAME hadoop
  # shellcheck disable=SC2016
  printf 'export PATH=%q:"$PATH"\n' "$home/bin"
  if $kerberos; then
    printf 'export %s=%q\n' KRB5_CONFIG "$dir/krb5.conf" KRB5CCNAME "FILE:$dir/ticket" \
      JAVA_TOOL_OPTIONS "-Djava.security.krb5.conf=$dir/krb5.conf"
  fi
}

# Starts a command in the background. MRJOIN_CLUSTER marks it and its containers for `stop`.
daemon() {
  local name=$1
  shift
  MRJOIN_CLUSTER=$dir LD_PRELOAD=$home/preload.so HADOOP_OPTS="-Xmx1g -XX:+UseSerialGC -Djava.io.tmpdir=$dir/tmp" \
    setsid "$@" >"$dir/logs/$name.log" 2>&1 </dev/null &
  echo $! >"$dir/$name.pid"
}

# Waits until a daemon's log holds a pattern.
await() {
  local name=$1 pattern=$2
  for _ in {1..600}; do
    grep -qs "$pattern" "$dir/logs/$name.log" && return
    kill -0 "$(<"$dir/$name.pid")" 2>/dev/null || break
    sleep 0.2
  done
  give_up "$name"
}

give_up() {
  tail -n 30 "$dir/logs/$1.log" >&2
  echo "cluster.sh: $1 did not start" >&2
  exit 1
}

start_hdfs() {
  local server=org.apache.hadoop.hdfs.server namenodes=(nn1) name n
  hadoop $server.namenode.NameNode -Ddfs.ha.namenode.id=nn1 "-Ddfs.namenode.name.dir=file://$dir/nn1" -format >"$dir/logs/format.log" 2>&1
  if $ha; then cp -r "$dir/nn1" "$dir/nn2" && namenodes+=(nn2); fi
  for name in "${namenodes[@]}"; do
    daemon "$name" hadoop $server.namenode.NameNode "-Ddfs.ha.namenode.id=$name" "-Ddfs.namenode.name.dir=file://$dir/$name"
  done
  for ((n = 1; n <= datanodes; n++)); do
    choose_worker "$n"
    daemon "dn$n" "${on_worker[@]}" hadoop $server.datanode.DataNode "-Ddfs.datanode.data.dir=file://$dir/dn$n" \
      "-Ddfs.datanode.hostname=$worker" -Ddfs.datanode.{,ipc.,http.}"address=$worker:0"
  done
  for name in "${namenodes[@]}"; do await "$name" 'RPC up at'; done
  if $ha; then hdfs haadmin -transitionToActive nn1; fi
  for ((n = 1; n <= datanodes; n++)); do await "dn$n" 'Successfully sent block report'; done
  hadoop fs -mkdir -p /tmp/hadoop-yarn/staging/history/done_intermediate /tmp/logs /user/hadoop
  hadoop fs -chmod -R 777 /
  hadoop fs -chmod 755 /user/hadoop
}

start_yarn() {
  daemon resourcemanager hadoop org.apache.hadoop.yarn.server.resourcemanager.ResourceManager
  daemon history hadoop org.apache.hadoop.mapreduce.v2.hs.JobHistoryServer
  local n node=-Dyarn.nodemanager
  for ((n = 1; n == 1 || n <= hosts; n++)); do
    choose_worker "$n"
    daemon "nm$n" "${on_worker[@]}" hadoop org.apache.hadoop.yarn.server.nodemanager.NodeManager "$node.hostname=$worker" \
      "$node.localizer.address=$worker:$((port + 9))" "$node.webapp.address=$worker:$((port + 10))" \
      "$node.local-dirs=$dir/nm$n" "$node.log-dirs=$dir/containers$n"
  done
  for ((n = 1; n == 1 || n <= hosts; n++)); do await "nm$n" 'Registered with ResourceManager'; done
  await history 'Instantiated HistoryClientService'
}

# Prints the folder of Spark's jars, among which are Hive's and Derby's.
install_hive() (
  # shellcheck source=scripts/tools.sh
  source "$scripts/tools.sh"
  compgen -G "$tools/python/lib/*/site-packages/pyspark/jars" >/dev/null || python_tools "$spark" >&2
  echo "$tools"/python/lib/*/site-packages/pyspark/jars
)

start_metastore() {
  daemon metastore "$JAVA_HOME/bin/java" -Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1 "-Djava.io.tmpdir=$dir/tmp" \
    "-Dderby.stream.error.file=$dir/logs/derby.log" -Dhive.metastore.uris= -cp "$conf:$(install_hive)/*" \
    -Dlog4j.configurationFile=classpath:org/apache/spark/log4j2-defaults.properties \
    org.apache.hadoop.hive.metastore.HiveMetaStore -p "$((port + 15))"
  for _ in {1..600}; do
    (: <"/dev/tcp/127.0.0.1/$((port + 15))") 2>/dev/null && return
    kill -0 "$(<"$dir/metastore.pid")" 2>/dev/null || break
    sleep 0.2
  done
  give_up metastore
}

stop() {
  [[ -f $dir/.mrjoin-cluster ]] || return 0
  local process
  for process in /proc/[0-9]*; do
    if grep -qsazxF "MRJOIN_CLUSTER=$dir" "$process/environ"; then kill -KILL "${process#/proc/}" 2>/dev/null || true; fi
  done
  # A process that is being killed may still make a file.
  rm -rf "$dir" 2>/dev/null || (sleep 2 && rm -rf "$dir")
}

start() {
  stop
  if [[ -d $dir && -n $(ls -A "$dir") ]]; then echo "cluster.sh: $dir is not a cluster's folder" >&2 && exit 1; fi
  install_hadoop
  mkdir -p "$conf" "$dir"/{logs,edits,tmp}
  touch "$dir/.mrjoin-cluster"
  write_environment >"$dir/env"
  trap stop EXIT
  if ((hosts)); then
    start_master
    enter "$0" start-daemons "${arguments[@]:1}"
  else
    start_daemons
  fi
  trap - EXIT
  echo "Hadoop $version is up on $host:$port" >&2
}

start_daemons() {
  # shellcheck source=/dev/null
  source "$dir/env"
  configure_hdfs
  if $yarn; then configure_yarn; fi
  if $kerberos; then
    configure_kerberos
    daemon kdc krb5kdc -n
    await kdc starting
    kinit -kt "$dir/hadoop.keytab" "hadoop/$host"
  fi
  # The NameNode reads the key store once, as it starts.
  if [[ -n $key ]]; then hadoop key create "$key" >"$dir/logs/key.log" 2>&1; fi
  start_hdfs
  if $yarn; then start_yarn; fi
  if $metastore; then configure_metastore && start_metastore; fi
}

case $action in
  start) start ;;
  start-daemons)
    start_workers
    start_daemons
    ;;
  enter) enter "$@" ;;
  limit) limit_links ;;
  stop) stop ;;
  env) cat "$dir/env" ;;
  install) install_hadoop && echo "$home" ;;
  *) usage ;;
esac
