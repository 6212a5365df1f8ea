#!/usr/bin/env bash
# Real Hive, for the tests to compare with. The first use of a version assembles it, and Java 8, in target/hive.
# usage: scripts/hive.sh 2|3|4 cli [ARGS...]     Hive's shell, with the configuration in HADOOP_CONF_DIR if there is one
#        scripts/hive.sh 2|3|4 metastore PORT    a metastore, until it is killed
#        scripts/hive.sh 2|3|4 install
# Jobs run in local mode, and all state is in ./hive-VERSION. Settings that change results keep Hive's defaults.
set -euo pipefail
case ${1:-} in
  2) hive=2.3.10 hadoop=2.8.5 ;;
  3) hive=3.1.3 hadoop=3.1.0 ;;
  4) hive=4.0.1 hadoop=3.3.6 ;;
  *) sed -n '3,5s/^# //p' "$0" >&2 && exit 2 ;;
esac
root=$(realpath "$(dirname "$0")/..")/target/hive version=$1 action=${2:-}
home=$root/$hive state=$PWD/hive-$version

# dependency GROUP ARTIFACT VERSION [GROUP:ARTIFACT to leave out]...
dependency() {
  local unwanted exclusions=
  for unwanted in 'jdk.tools:*' org.slf4j:slf4j-log4j12 org.apache.hadoop:hadoop-client-api "${@:4}"; do
    exclusions+="<exclusion><groupId>${unwanted%:*}</groupId><artifactId>${unwanted#*:}</artifactId></exclusion>"
  done
  echo "<dependency><groupId>$1</groupId><artifactId>$2</artifactId><version>$3</version><exclusions>$exclusions</exclusions></dependency>"
}

dependencies() {
  dependency org.apache.hive hive-cli "$hive" org.{pentaho,apache.hbase,pac4j}:'*' 'co.cask.tephra:*' \
    org.glassfish:javax.el org.apache.hive:hive-llap-server
  dependency org.apache.hive.hcatalog hive-hcatalog-core "$hive" '*:*'
  dependency org.apache.hadoop hadoop-client "$hadoop"
  ((version == 4)) || return 0
  dependency org.apache.hive hive-standalone-metastore-server "$hive"
  dependency org.apache.derby derbytools 10.14.2.0
  for part in api mapreduce dag; do dependency org.apache.tez "tez-$part" 0.10.3; done
}

install() (
  [[ -x $root/java/bin/java ]] || micromamba create --quiet --yes --prefix "$root/java" --channel conda-forge openjdk=8
  mkdir -p "$home" && cd "$home"
  echo "<project><modelVersion>4.0.0</modelVersion><groupId>mrjoin</groupId><artifactId>hive</artifactId><version>1</version>
    <dependencies>$(dependencies)</dependencies></project>" >pom.xml
  mvn --quiet --batch-mode dependency:copy-dependencies -DoutputDirectory=lib
  # Hive 4's metastore cannot make its own tables.
  if ((version == 4)); then
    mvn --quiet --batch-mode dependency:copy -DoutputDirectory=. -Dartifact="org.apache.hive:hive-standalone-metastore-server:$hive:tar.gz:bin"
    tar -xzOf ./*-bin.tar.gz --wildcards '*/hive-schema-4.0.0.derby.sql' >schema.sql
  fi
  touch installed
)

# HIVE_SETTINGS may have further ones, with spaces between them.
configure() {
  local setting settings=(
    "javax.jdo.option.ConnectionURL=jdbc:derby:$state/metastore;create=true"
    "datanucleus.schema.autoCreateAll=$( ((version < 4)) && echo true || echo false)"
    "hive.metastore.warehouse.dir=file:$state/warehouse" hive.execution.engine=mr mapreduce.framework.name=local
    {hive.exec.scratchdir,hadoop.tmp.dir,mapreduce.jobtracker.staging.root.dir}"=$state/tmp"
    hive.{metastore.schema.verification,auto.convert.join,exec.submit.local.task.via.child,async.log.enabled}"=false"
    hive.{stats.column.autogather,materializedview.rewriting,scheduled.queries.executor.enabled}"=false"
    hive.metastore.event.db.notification.api.auth=false hive.server2.materializedviews.registry.impl=DUMMY
    hive.exec.counters.pull.interval=50 mapreduce.task.io.sort.mb=10
  )
  mkdir -p "$conf" "$state/java"
  # shellcheck disable=SC2086
  for setting in "${settings[@]}" ${HIVE_SETTINGS:-}; do
    echo "<property><name>${setting%%=*}</name><value>${setting#*=}</value></property>"
  done | sed -e '1i<configuration>' -e '$a</configuration>' >"$conf/hive-site.xml"
  printf '%s\n' appender.file.{type=File,name=file,"fileName=$state/$action.log",layout.type=PatternLayout} \
    rootLogger.{level=warn,appenderRef.file.ref=file} >"$conf/hive-log4j2.properties"
  # Hive 2's Parquet would log to standard output.
  printf '%s\n' org.apache.parquet.{handlers=java.util.logging.ConsoleHandler,level=OFF} >"$conf/logging.properties"
}

[[ -f $home/installed ]] || install >&2
[[ $action != install ]] || exit 0
conf=$state/$action-conf
configure
java=("$root/java/bin/java" -Xmx1500m -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xverify:none -Dfile.encoding=UTF-8
  -cp "$conf${HADOOP_CONF_DIR:+:$HADOOP_CONF_DIR}:$home/lib/*" "-Djava.io.tmpdir=$state/java" "-Dderby.stream.error.file=$state/derby.log"
  "-Dlog4j.configurationFile=$conf/hive-log4j2.properties" "-Djava.util.logging.config.file=$conf/logging.properties"
  ${KRB5_CONFIG:+"-Djava.security.krb5.conf=$KRB5_CONFIG"})
if ((version == 4)) && [[ ! -d $state/metastore ]]; then
  "${java[@]}" -Dij.database="jdbc:derby:$state/metastore;create=true" org.apache.derby.tools.ij "$home/schema.sql" >"$state/schema.log"
fi
case $action in
  cli) exec "${java[@]}" org.apache.hadoop.hive.cli.CliDriver "${@:3}" ;;
  metastore) exec "${java[@]}" org.apache.hadoop.hive.metastore.HiveMetaStore -p "$3" ;;
  *) echo "unknown action: $action" >&2 && exit 2 ;;
esac
