"""What it costs to read over the network, on three hosts whose links are slowed."""

import re
import shlex

from data import FOLDER, table
from measure import heading, median, output_of, row, timed

CLUSTER = f"--dir {FOLDER}/hosts"
# Three hosts share two cores here, so a link must be slow to be the limit, as it is when many tasks share it.
LINK = "400mbit"
# Few rows come out, so the reading counts.
JOIN = "mrjoin submit /lineitem /supplier --on 3=1 --how anti -o /out"
WAYS = {
    "Hadoop reads": f"{JOIN} --io hadoop -v",
    "Tasks read, each a share on its own host": f"{JOIN} -v",
    "Tasks read any share (the commands of `--dry-run`)": f"{JOIN} --dry-run | bash",
    "One task reads all": f"{JOIN} --network 10 -v",
}


def on_master(command: str) -> str:
    return f"scripts/cluster.sh enter {CLUSTER} -- bash -o pipefail -ec {shlex.quote(command)}"


def received() -> int:
    """The bytes that have gone to the three workers."""
    return sum(
        map(int, re.findall(r'"tx":{"bytes":(\d+)', output_of(on_master("ip -json -stats link show type veth"))))
    )


def suite(scale: int, repeats: int) -> None:
    output_of(f"scripts/cluster.sh start {CLUSTER} --hosts 3")
    try:
        # With three copies on three hosts every read would be local. One copy stands for a larger cluster.
        output_of(on_master(f"hadoop fs -D dfs.replication=1 -put {table('lineitem', scale)} /lineitem"))
        output_of(on_master(f"hadoop fs -put {table('supplier', scale)} /supplier"))
        # The first job uploads the executable.
        output_of(on_master("mrjoin submit /supplier /supplier -o /first --io direct"))
        output_of(f"scripts/cluster.sh limit {CLUSTER} --link {LINK}")
        heading(f"Three hosts with links of {LINK}, scale factor {scale}", "Who reads", "Wall s", "GB over the links")
        for name, command in WAYS.items():
            before, runs = received(), []
            for _ in range(repeats):
                output_of(on_master("hadoop fs -rm -r -f /out; sleep 4"))
                runs.append(timed(on_master(command)))
            row(name, f"{median(runs).seconds:.1f}", f"{(received() - before) / repeats / 1e9:.2f}")
    finally:
        output_of(f"scripts/cluster.sh stop {CLUSTER}")
