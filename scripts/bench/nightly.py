"""Whole scripts, beside Spark and Hive on the same YARN and metastore. Each is timed from its command to its exit."""

import re
from pathlib import Path

import data
import tpch
from cluster import fresh, running_cluster
from measure import digest, heading, median, output_of, row, timed
from spark import CONF, upload, warm_up

SCRIPT = data.FOLDER / "nightly.sql"
JAVA_8 = f"JAVA_HOME={data.FOLDER.parent}/hive/java"
# Hive 2.3 needs Java 8. Its splits and reducers fill the cluster a few times, and its memory is ample.
HIVE_SETTINGS = {
    "mapreduce.framework.name": "yarn",
    # Its tasks take the Hadoop that it was built for.
    **{f"{layer}.application.classpath": f"{data.FOLDER.parent}/hive/2.3.10/lib/*" for layer in ("mapreduce", "yarn")},
    "hive.metastore.uris": "thrift://hadoop01:9015",
    "hive.exec.scratchdir": "/tmp/hive",
    "hive.auto.convert.join": "true",
    "hive.vectorized.execution.enabled": "true",
    "mapreduce.task.io.sort.mb": 512,
    **{f"mapreduce.{phase}.memory.mb": 4096 for phase in ("map", "reduce")},
    **{f"mapreduce.{phase}.java.opts": "-Xmx3400m" for phase in ("map", "reduce")},
    **{f"{process}.env": JAVA_8 for process in ("mapreduce.map", "mapreduce.reduce", "yarn.app.mapreduce.am")},
    "mapreduce.job.reduce.slowstart.completedmaps": 1,
    "mapreduce.input.fileinputformat.split.maxsize": 1 << 30,
    "hive.exec.reducers.bytes.per.reducer": 1 << 30,
}
HIVE = " ".join(f"{name}={value}" for name, value in HIVE_SETTINGS.items())
COMMANDS = {
    "`spark-sql`": f"spark-sql --master yarn {CONF} --conf spark.sql.autoBroadcastJoinThreshold=64m -f {SCRIPT}",
    "`mrjoin spark-sql`": f"mrjoin spark-sql -f {SCRIPT}",
    "`mrjoin submit`": f"mrjoin submit -f {SCRIPT}",
    "Hive on MapReduce": f"HIVE_SETTINGS='{HIVE}' {data.FOLDER}/../../scripts/hive.sh 2 cli -f {SCRIPT}",
    "`mrjoin hive`": f"mrjoin hive -f {SCRIPT}",
}


def text_of(name: str) -> str:
    own = (Path(__file__).parent / "nightly" / f"{name}.sql").read_text()
    sources = [table for table in tpch.TABLES if re.search(rf"\b(from|join) {table}\b", own)]
    return "".join(tpch.declaration(table, "text", f"/text/{table}") for table in sources) + own


def compare(name: str, programs: list[str], repeats: int) -> None:
    """Each run starts without tables. The first program is the one that the others are measured against."""
    SCRIPT.write_text(text := text_of(name))
    drops = "".join(f"drop table if exists {table};" for table in re.findall(r"create external table (\w+)", text))
    peer = None
    for program in programs:
        runs = []
        for _ in range(repeats):
            output_of(f"mrjoin hive -e '{drops}'")
            runs.append(fresh(f"cd {data.FOLDER}; {COMMANDS[program]}"))
        # Through the metastore, which shows that the partitions are registered. `submit` registers none.
        source = "'hdfs:///out/{}'" if "submit" in program else "{}"
        tables = [source.format(table) for table in re.findall(r"'/out/(\w+)'", text)]
        rows = [digest(f'mrjoin run -q --no-output-header -e "select * from {table}"') for table in tables]
        peer = peer or (median(runs).seconds, rows)
        if rows != peer[1]:
            raise SystemExit(f"{program} leaves other rows than {programs[0]} after {name}: {rows} against {peer[1]}")
        row(name, program, f"{median(runs).seconds:.1f}", f"{peer[0] / median(runs).seconds:.2f}")


def suite(work: dict[str, list[str]], scale: int, repeats: int) -> None:
    with running_cluster("--metastore"):
        warm_up()
        upload("text", scale)
        heading(f"Scripts on YARN, scale factor {scale}", "Script", "Program", "Wall s", "The peer / this")
        for name, programs in work.items():
            compare(name, programs, repeats)


def partitions(scale: int, repeats: int) -> None:
    """Each run replaces the partitions of the one before."""
    heading("Partitions on this machine", "Partitions", "Wall s", "Milliseconds for each")
    for count in 1000, 4000, 16000:
        sql = f"select s_name, s_suppkey % {count} as day from '{data.generated('supplier', scale)}'"
        flags = f"--hiveconf hive.exec.max.dynamic.partitions={count} --partition-by day -o {data.FOLDER}/days"
        seconds = median([timed(f'mrjoin run {flags} -e "{sql}"') for _ in range(repeats + 1)][1:]).seconds
        row(count, f"{seconds:.2f}", f"{1000 * seconds / count:.2f}")
        output_of(f"rm -r {data.FOLDER}/days")


SPARK = ["`spark-sql`", "`mrjoin spark-sql`", "`mrjoin submit`"]
BESIDE_SPARK = {"layers": SPARK, "customers": SPARK, "backfill": SPARK[:2]}
BESIDE_HIVE = {"layers": ["Hive on MapReduce", "`mrjoin hive`"]}
