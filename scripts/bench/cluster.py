"""Jobs on the test cluster, beside the Java jobs."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from data import FOLDER, LOOKUP, SKEWED, WIDE, Join, table
from measure import PEERS, Run, check, digest, heading, median, output_of, row, timed

CLUSTER = f"--dir {FOLDER}/cluster"
JAR = FOLDER / "java-join.jar"


@contextmanager
def running_cluster(options: str = "") -> Iterator[None]:
    output_of(f"scripts/cluster.sh start {CLUSTER} --host hadoop01 {options}")
    try:
        variables = output_of(f'eval "$(scripts/cluster.sh env {CLUSTER})"; env -0').split("\0")[:-1]
        os.environ.update(variable.partition("=")[::2] for variable in variables)
        jars = "$HADOOP_HOME/share/hadoop/tools/lib/*"
        output_of(f'javac -cp "{jars}" -d {FOLDER}/java scripts/bench/JavaJoin.java && jar cf {JAR} -C {FOLDER}/java .')
        yield
    finally:
        output_of(f"scripts/cluster.sh stop {CLUSTER}")


def paths(join: Join, scale: int, scheme: str = "") -> str:
    """Uploads the tables, if they are not there yet."""
    for name in join.left, join.right:
        output_of(f"hadoop fs -test -e /{name}{scale} || hadoop fs -put {table(name, scale)} /{name}{scale}")
    return f"{scheme}/{join.left}{scale} {scheme}/{join.right}{scale}"


def java(join: Join, scale: int, strategy: str, reducers: int = 2) -> str:
    """Two equal splits of the left table fill the cluster once. Memory is ample, and the client polls as often as ours."""
    split = table(join.left, scale).stat().st_size // 2 + 1
    options = {
        "mapreduce.input.fileinputformat.split.minsize": split,
        "mapreduce.job.reduces": reducers,
        "mapreduce.job.reduce.slowstart.completedmaps": 1,
        "mapreduce.task.io.sort.mb": 100 if strategy == "map" else 512,
        "mapreduce.map.memory.mb": 4096,
        "mapreduce.reduce.memory.mb": 4096,
        "mapreduce.client.progressmonitor.pollinterval": 200,
    }
    defines = " ".join(f"-D {name}={value}" for name, value in options.items())
    return f"hadoop jar {JAR} JavaJoin {defines} {strategy} {paths(join, scale)} /out {join.key} {join.appended[-1]}"


def submit(join: Join, scale: int, flags: str = "") -> str:
    return f"mrjoin submit --verbose {paths(join, scale)} {' '.join(join.flags())} -o /out {flags}"


def fresh(command: str) -> Run:
    """Waits out the deleting and flushing that the job before left to do."""
    output_of("hadoop fs -rm -r -f /out; sleep 5; sync")
    return timed(command)


def container_seconds(run: Run) -> float:
    return sum(map(int, re.findall(r"Total time spent by all \w+ tasks \(ms\)=(\d+)", run.log))) / 1000


def compare(join: Join, scale: int, jobs: dict[str, str], repeats: int) -> None:
    """The first job is the one that the others are measured against."""
    expected = digest(f"{PEERS} duckdb {join.name} {scale}")
    peer = None
    for name, command in jobs.items():
        run = median([fresh(command) for _ in range(repeats)])
        sizes = [int(line.split()[0]) for line in output_of("hadoop fs -du '/out/part-*'").splitlines()]
        check(name, "hadoop fs -cat '/out/part-*'", expected)
        peer = peer or run
        ratio, largest = peer.seconds / run.seconds, max(sizes) * len(sizes) / sum(sizes)
        row(join.name, name, f"{run.seconds:.1f}", f"{container_seconds(run):.0f}", f"{ratio:.2f}", f"{largest:.2f}")


def table_of(title: str) -> None:
    heading(title, "Join", "Job", "Wall s", "Container s", "Java / this", "Largest part / mean")


def against_java(scale: int, repeats: int) -> None:
    with running_cluster():
        table_of(f"YARN, scale factor {scale}")
        compare(LOOKUP, scale, {"Java, map-side": java(LOOKUP, scale, "map"), "submit": submit(LOOKUP, scale)}, repeats)
        wide = {
            "Java, reduce-side": java(WIDE, scale, "reduce"),
            "Java, map-side": java(WIDE, scale, "map"),
            "submit": submit(WIDE, scale),
            "submit --strategy reduce": submit(WIDE, scale, "--strategy reduce"),
        }
        compare(WIDE, scale, wide, repeats)


def floors(scale: int, repeats: int) -> None:
    """The parts of a job's time: Hadoop's start-up, HDFS with its disks, and the join itself."""
    with running_cluster():
        heading(f"Where the time goes, scale factor {scale}", "Work", "Wall s")
        output_of("hadoop fs -put examples/map-side/*.txt /")
        tiny = "mrjoin submit /orders.txt /pdts.txt --on 2=1 -o /out --io direct"
        two = f"{tiny} -D mapreduce.job.ubertask.enable=false -D mapreduce.input.fileinputformat.split.minsize=30"
        work = {
            "A job that moves no data, in the master": tiny,
            "The same with two mappers": two,
            "The same with two mappers and two reducers": f"{two} --strategy reduce --reducers 2",
        }
        for join in LOOKUP, WIDE:
            run = f"mrjoin run {' '.join(join.flags())}"
            work[f"{join.name} by `submit`"] = submit(join, scale)
            work[f"{join.name} by `run`, HDFS to HDFS"] = f"{run} {paths(join, scale, 'hdfs://')} -o hdfs:///out"
            work[f"{join.name} by `run`, local files to nowhere"] = (
                f"{run} {table(join.left, scale)} {table(join.right, scale)}"
            )
        work["`hadoop fs -cp` of `lineitem`"] = f"hadoop fs -cp /lineitem{scale} /out"
        for name, command in work.items():
            if "local files" in name:
                timed(command)  # Brings them into the page cache.
            row(name, f"{median([fresh(command) for _ in range(repeats)]).seconds:.1f}")


def skew(scale: int, repeats: int) -> None:
    with running_cluster():
        table_of(f"YARN, scale factor {scale}: eight reducers under skew")
        skewed = {
            "Java, reduce-side": java(SKEWED, scale, "reduce", reducers=8),
            "submit --strategy reduce": submit(SKEWED, scale, "--strategy reduce --reducers 8"),
        }
        compare(SKEWED, scale, skewed, repeats)


def script(scale: int, repeats: int) -> None:
    with running_cluster():
        table_of(f"YARN, scale factor {scale}: the reduce-side script")
        left, right = paths(WIDE, scale).split()
        command = f"scripts/submit-reduce-join.sh {left} /out --right {right} {' '.join(WIDE.flags())} --verbose"
        jobs = {"Java, reduce-side": java(WIDE, scale, "reduce"), "The script": f"MRJOIN_BIN=target/release {command}"}
        compare(WIDE, scale, jobs, repeats)
