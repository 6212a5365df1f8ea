"""Queries as jobs, beside Spark on the same YARN. Each is timed from its command to its exit."""

import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

import data
import pyspark
import tpch
from cluster import fresh, running_cluster
from measure import PEERS, digest, heading, median, output_of, row

QUERIES = (3, 5, 9, 18)
LOG = data.FOLDER / "cluster/logs/resourcemanager.log"
SETTINGS = {
    "spark.yarn.jars": f"local:{Path(pyspark.__file__).parent}/jars/*",
    "spark.yarn.populateHadoopClasspath": "false",
    "spark.executor.instances": 1,
    "spark.executor.cores": 2,
    "spark.executor.memory": "8g",
    "spark.driver.memory": "4g",
    "spark.sql.shuffle.partitions": 8,
    "spark.ui.enabled": "false",
    "spark.log.level": "WARN",
}
CONF = " ".join(f"--conf '{name}={value}'" for name, value in SETTINGS.items())


@dataclass(frozen=True)
class Job:
    seconds: float
    core_seconds: int
    gib_seconds: float
    # What stands for its rows.
    rows: str


def view(name: str, form: str, types: dict[str, str]) -> str:
    if form == "parquet":
        return f"create temporary view {name}_ using parquet options (path '/{form}/{name}');\n"
    columns = ", ".join(f"{column} {kind.replace('VARCHAR', 'string')}" for column, kind in types.items())
    return (
        f"create temporary view {name}_ ({columns}) using csv options (path '/{form}/{name}', sep '\\t', quote '');\n"
    )


def of_chain(chain: list[data.Join], form: str) -> tuple[str, str]:
    """Our script, and Spark's. From text it reads keys as integers and all else as strings, as the other peers do."""
    views = []

    def in_spark(name: str, keys: list[int]) -> str:
        views.append(
            view(name, form, {f"c{n}": "bigint" if n in keys else "string" for n in range(1, data.WIDTHS[name] + 1)})
        )
        return f"{name}_ {data.numbered(name)}"

    theirs = data.sql_of(chain, in_spark)
    return data.sql_of(chain, lambda name, _: f"'/{form}/{name}' {data.numbered(name)}"), "".join(views) + theirs


def of_query(query: str, form: str) -> tuple[str, str]:
    names = [name for name in tpch.TABLES if re.search(rf"\b{name}\b", query)]
    ours = "".join(tpch.declaration(name, form, f"/{form}/{name}") for name in names)
    theirs = "".join(view(name, form, data.columns(name)).replace(f"{name}_ ", f"{name} ", 1) for name in names)
    return ours + query, theirs + query


def summaries() -> list[tuple[str, str]]:
    """The ResourceManager's last word on each application."""
    return re.findall(r"ApplicationSummary.*memorySeconds=(\d+),vcoreSeconds=(\d+)", LOG.read_text())


def measured(command: str, output: str, repeats: int) -> Job:
    before = len(summaries())
    run = median([fresh(command) for _ in range(repeats)])
    if output == "parquet":
        copy = data.FOLDER / "copy"
        rows = output_of(f"rm -rf {copy}; hadoop fs -get /out {copy}; {PEERS} digest '{copy}/part-*'; rm -r {copy}")
    else:
        rows = digest("hadoop fs -cat '/out/part-*'")
    while len(summaries()) < LOG.read_text().count("Storing application with id"):
        time.sleep(1)
    memory, cores = (sum(map(int, figures)) // repeats for figures in zip(*summaries()[before:]))
    return Job(run.seconds, cores, memory / 1024, rows)


def warm_up() -> None:
    """The first job of a user uploads the executable, as Spark's jars are on the node already."""
    output_of("mrjoin submit --strategy map -e \"select count(*) from './examples/map-side/orders.txt'\"; sleep 8")


def upload(form: str, scale: int) -> None:
    for name in tpch.TABLES:
        output_of(f"hadoop fs -mkdir -p /{form}/{name}; hadoop fs -put {data.stored(name, scale, form)} /{form}/{name}")


def compare(form: str, chains: tuple[str, ...], shuffles: bool, repeats: int) -> None:
    """With `shuffles` neither program broadcasts or holds a table whole."""
    script, ratios = data.FOLDER / "job.sql", []
    work = {chain: (*of_chain(data.CHAINS[chain], form), form) for chain in chains}
    work |= {f"Query {n}": (*of_query(tpch.queries()[n - 1], form), "text") for n in QUERIES}
    for name, (our_script, their_script, output) in work.items():
        script.write_text(our_script)
        flags = f"--output-format {output} --strategy {'reduce' if shuffles else 'auto'}"
        ours = measured(f"mrjoin submit -f {script} {flags} -o /out", output, repeats)
        script.write_text(their_script)
        # It goes by a file's size, and at 256m runs out of memory in query 5 from Parquet.
        limit = "-1" if shuffles else "64m" if form != output else "256m"
        job = f"--conf spark.sql.autoBroadcastJoinThreshold={limit} scripts/bench/spark_job.py {script} {output} /out"
        theirs = measured(f"spark-submit --master yarn {CONF} {job}", output, repeats)
        if ours.rows != theirs.rows:
            raise SystemExit(f"{name} gives other rows than Spark: {ours.rows} against {theirs.rows}")
        ratios.append(theirs.seconds / ours.seconds)
        times = (f"{ours.seconds:.1f}", f"{theirs.seconds:.1f}", f"{ratios[-1]:.2f}")
        row(name, *times, ours.core_seconds, theirs.core_seconds, round(ours.gib_seconds), round(theirs.gib_seconds))
    row("Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}", "", "", "", "")


def suite(form: str, shuffles: bool, scale: int, repeats: int) -> None:
    with running_cluster():
        warm_up()
        upload(form, scale)
        columns = ("mrjoin s", "Spark s", "Spark / mrjoin", "Core s, ours", "Spark's", "GiB s, ours", "Spark's")
        heading(f"On YARN from {form}{', with forced shuffles' * shuffles}, scale factor {scale}", "Work", *columns)
        compare(form, ("Star",) if shuffles else ("Lookup", "Wide", "Star"), shuffles, repeats)
