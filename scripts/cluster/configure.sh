# shellcheck shell=bash disable=SC2154
# Writes the test cluster's configuration. Sourced by cluster.sh, which sets the variables used here.

# Adds NAME=VALUE properties to a site file.
site() {
  local file=$conf/$1-site.xml property
  shift
  [[ -f $file ]] || printf '<configuration>\n</configuration>\n' >"$file"
  sed -i '$d' "$file"
  for property; do
    printf '  <property><name>%s</name><value>%s</value></property>\n' "${property%%=*}" "${property#*=}"
  done >>"$file"
  echo '</configuration>' >>"$file"
}

configure_hdfs() {
  site core "hadoop.tmp.dir=$dir/tmp" "hadoop.security.key.provider.path=jceks://file$dir/keys.jceks"
  site hdfs "dfs.replication=$((datanodes < 3 ? datanodes : 3))" dfs.namenode.fs-limits.min-block-size=0 \
    dfs.namenode.safemode.extension=0 dfs.heartbeat.interval=1
  if ! $ha; then
    if ((hosts)); then site core "fs.defaultFS=hdfs://$host"; else site core "fs.defaultFS=hdfs://$host:$port"; fi
    site hdfs "dfs.namenode.http-address=$host:0"
    return
  fi
  site core fs.defaultFS=hdfs://pair
  site hdfs dfs.nameservices=pair "dfs.ha.namenodes.pair=nn1, nn2" "dfs.namenode.shared.edits.dir=file://$dir/edits" \
    "dfs.namenode.rpc-address.pair.nn1=$host:$port" "dfs.namenode.http-address.pair.nn1=$host:$((port + 2))" \
    "dfs.namenode.rpc-address.pair.nn2=$host:$((port + 1))" "dfs.namenode.http-address.pair.nn2=$host:$((port + 3))" \
    dfs.client.failover.proxy.provider.pair=org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider
}

configure_yarn() {
  local classpath="$conf,$home/share/hadoop,$home/share/hadoop/tools/lib/*" manager=yarn.resourcemanager node=yarn.nodemanager
  # One node has three cores: for an application master and two tasks.
  local cores=3 memory=12288 checks_virtual_memory=false
  if ((hosts)); then cores=2 memory=6144 checks_virtual_memory=true && notice_dead_hosts_sooner; fi
  site yarn "$manager.hostname=$host" "$manager.address=$host:$((port + 4))" "$manager.scheduler.address=$host:$((port + 5))" \
    "$manager.resource-tracker.address=$host:$((port + 6))" "$manager.admin.address=$host:$((port + 7))" \
    "$manager.webapp.address=$host:$((port + 8))" "$node.aux-services=mapreduce_shuffle" "$node.vmem-check-enabled=$checks_virtual_memory" \
    "$node.resource.memory-mb=$memory" "$node.resource.cpu-vcores=$cores" "yarn.scheduler.maximum-allocation-mb=$((hosts ? memory : 10240))" \
    "$node.disk-health-checker.enable=false" "$node.env-whitelist=JAVA_HOME,JAVA_TOOL_OPTIONS,LD_PRELOAD,MRJOIN_CLUSTER,MRJOIN_ON_BRIDGE,PATH" \
    yarn.scheduler.minimum-allocation-mb=256 "yarn.application.classpath=$classpath" \
    "yarn.log-aggregation-enable=$($kerberos && echo false || echo true)"
  site mapred mapreduce.framework.name=yarn "mapreduce.application.classpath=$classpath" \
    "mapreduce.shuffle.port=$((port + 11))" "mapreduce.jobhistory.address=$host:$((port + 12))" \
    "mapreduce.jobhistory.webapp.address=$host:$((port + 13))" "mapreduce.jobhistory.admin.address=$host:$((port + 14))"
  site capacity yarn.scheduler.capacity.root.queues=default yarn.scheduler.capacity.root.default.capacity=100 \
    yarn.scheduler.capacity.maximum-am-resource-percent=0.7 yarn.scheduler.capacity.resource-calculator=org.apache.hadoop.yarn.util.resource.DominantResourceCalculator
  mv "$conf/capacity-site.xml" "$conf/capacity-scheduler.xml"
}

# Hadoop waits for up to ten minutes. The NameNode still does, so it goes on offering a dead DataNode.
notice_dead_hosts_sooner() {
  site core ipc.client.connect.timeout=3000 ipc.client.connect.max.retries{,.on.timeouts}=2
  site hdfs dfs.client.socket-timeout=10000
  site yarn yarn.{nm,am}.liveness-monitor.expiry-interval-ms=30000 yarn.client.nodemanager-connect.{max-wait,retry-interval}-ms=3000
  site mapred mapreduce.reduce.shuffle.{connect,read}.timeout=10000 mapreduce.reduce.shuffle.fetch.retry.enabled=false
}

configure_metastore() {
  site hive "hive.metastore.uris=thrift://$host:$((port + 15))" hive.metastore.warehouse.dir=/user/hive/warehouse \
    "javax.jdo.option.ConnectionURL=jdbc:derby:memory:metastore;create=true" datanucleus.schema.autoCreateAll=true \
    hive.metastore.schema.verification=false
}

configure_kerberos() {
  local principal=hadoop/$host@MRJOIN.TEST keytab=$dir/hadoop.keytab daemon
  cat >"$KRB5_CONFIG" <<END
[libdefaults]
default_realm = MRJOIN.TEST
dns_lookup_kdc = false
dns_canonicalize_hostname = false
rdns = false
[realms]
MRJOIN.TEST = {
  kdc = 127.0.0.1:$((port + 15))
  kdc_listen = 127.0.0.1:$((port + 15))
  kdc_tcp_listen = 127.0.0.1:$((port + 15))
  database_name = $dir/principals
  key_stash_file = $dir/stash
}
END
  export KRB5_KDC_PROFILE=$KRB5_CONFIG PATH=$PATH:/usr/sbin
  {
    kdb5_util create -s -P "$RANDOM$RANDOM$RANDOM"
    kadmin.local -q "addprinc -randkey $principal"
    kadmin.local -q "ktadd -k $keytab $principal"
  } >"$dir/logs/kadmin.log" 2>&1
  site core hadoop.security.authentication=kerberos
  site hdfs dfs.block.access.token.enable=true dfs.data.transfer.protection=authentication \
    ignore.secure.ports.for.testing=true "dfs.web.authentication.kerberos."{"principal=$principal","keytab=$keytab"}
  for daemon in dfs.namenode dfs.datanode; do site hdfs "$daemon.kerberos.principal=$principal" "$daemon.keytab.file=$keytab"; done
  for daemon in yarn.{resource,node}manager; do site yarn "$daemon.principal=$principal" "$daemon.keytab=$keytab"; done
  site mapred "mapreduce.jobhistory.principal=$principal" "mapreduce.jobhistory.keytab=$keytab"
}
