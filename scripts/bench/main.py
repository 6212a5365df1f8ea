"""Measures mrjoin beside its peers, and prints Markdown tables. Every output is checked against DuckDB's."""

import argparse
import shlex
from collections.abc import Callable
from functools import partial

import cluster
import headline
import locality
import nested
import nightly
import ranges
import spark
import tpcds
import tpch
from data import CHAINS, FOLDER, LOOKUP, STAR, WIDE, Join, numbered, sql_of, stored, table
from measure import PEERS, Run, check, digest, heading, median, output_of, race, row, timed

ONE_CORE = "taskset --cpu-list 0"


def run(join: Join, scale: int, flags: str = "") -> str:
    return (
        f"mrjoin run --threads 2 {table(join.left, scale)} {table(join.right, scale)} {' '.join(join.flags())} {flags}"
    )


def query(chain: str, scale: int, form: str = "text") -> str:
    sql = sql_of(CHAINS[chain], lambda name, _: f"'{stored(name, scale, form)}' {numbered(name)}")
    return f"mrjoin run --threads 2 --output-format {form} -e {shlex.quote(sql)}"


def libraries(chain: str, scale: int, form: str = "text") -> dict[str, str]:
    return {
        "DuckDB": f"{PEERS} duckdb {chain} {scale} {form}",
        "Polars": f"POLARS_MAX_THREADS=2 {PEERS} polars {chain} {scale} {form}",
    }


def compare(join: Join, scale: int, commands: dict[str, str], repeats: int) -> None:
    """The first command is ours. Those that start with `cat` only copy, and are not checked."""
    expected = digest(f"{PEERS} duckdb {join.name} {scale}")
    for name, command in commands.items():
        if not command.startswith("cat "):
            check(name, command, expected)
    report(join.name, race(commands, repeats))


def report(join: str, results: dict[str, Run]) -> None:
    ours = next(iter(results.values()))
    for name, result in results.items():
        row(join, name, f"{result.seconds:.2f}", f"{result.seconds / ours.seconds:.2f}", f"{result.peak_mib:.0f}")


def one_machine(scale: int, repeats: int) -> None:
    columns = ("Join", "Program", "Wall s", "This / ours", "Peak MiB")
    heading(f"One core, scale factor {scale}", *columns)
    for join in LOOKUP, WIDE:
        left, right = table(join.left, scale), table(join.right, scale)
        commands = {
            "map-join-mapper": f"{ONE_CORE} map-join-mapper --right {right} {' '.join(join.flags())} <{left}",
            "tsv-join": f"{ONE_CORE} tsv-join -f {right} -k 1 -d {join.key} -a {join.columns()} <{left}",
        }
        compare(join, scale, commands, repeats)
    heading(f"Two threads, scale factor {scale}", *columns)
    for join in LOOKUP, WIDE:
        commands = {
            "run": run(join, scale),
            "run --memory 64m": run(join, scale, "--memory 64m"),
            "run -e": query(join.name, scale),
            **libraries(join.name, scale),
            "cat of the inputs": f"cat {table(join.left, scale)} {table(join.right, scale)}",
        }
        compare(join, scale, commands, repeats)
    compare(STAR[0], scale, {"run -e": query("Star", scale), **libraries("Star", scale)}, repeats)
    explanation(scale, repeats)


def explanation(scale: int, repeats: int) -> None:
    """`--quiet` leaves the explanation out."""
    heading("The cost of the explanation", "Join", "Quiet s", "Explained s", "Ratio")
    half = FOLDER / "half-of-orders.tsv"
    output_of(f"sed -n '1~2p' {table('orders', scale)} >{half}")
    joins = {"Lookup": run(LOOKUP, scale), "Wide": run(WIDE, scale)}
    joins["Wide, half unmatched"] = joins["Wide"].replace(str(table("orders", scale)), str(half))
    for name, command in joins.items():
        quiet, explained = race({"quiet": f"{command} --quiet", "explained": command}, 5 * repeats).values()
        row(name, f"{quiet.seconds:.3f}", f"{explained.seconds:.3f}", f"{explained.seconds / quiet.seconds:.2f}")


def after_a_rest(command: str) -> Run:
    """A virtual machine may give freed memory back to its host within seconds. Only a short run could reuse it in time."""
    output_of("sync; sleep 5")
    return timed(command)


def growth(scale: int, repeats: int) -> None:
    """Under a budget, the small tables get a smaller one, so that the same share of both is spilled."""
    columns = "Join", "Memory", "1: s", f"{scale}: s", "Ratio of time per row", "Peak MiB"
    heading(f"`run` at scale factors 1 and {scale}", *columns)
    for join in LOOKUP, WIDE:
        check("run", run(join, scale, "--memory 64m"), digest(f"{PEERS} duckdb {join.name} {scale}"))
        for name, flags in {"Default": ("", ""), "64m": (f"--memory {64 / scale}m", "--memory 64m")}.items():
            commands = run(join, 1, flags[0]), run(join, scale, flags[1])
            small, large = (median([after_a_rest(command) for _ in range(repeats)]) for command in commands)
            times = (f"{time:.2f}" for time in (small.seconds, large.seconds, large.seconds / scale / small.seconds))
            row(join.name, name, *times, f"{large.peak_mib:.0f}")


def routes(scale: int, repeats: int) -> None:
    """The Wide join through each interface of one machine."""
    heading("Each route, in seconds", "Route", "1,000 rows", f"Scale factor {scale}")
    large = table("lineitem", scale), table("orders", scale)
    small = FOLDER / "few-lineitem.tsv", FOLDER / "few-orders.tsv"
    output_of(f"head -1000 {large[0]} >{small[0]}; mrjoin run {large[1]} {small[0]} --how semi -o {small[1]}")
    flags = " ".join(WIDE.flags())
    sql = shlex.quote(sql_of([WIDE], lambda name, _: f"{name} {numbered(name)}"))
    commands = {
        "`run`": f"mrjoin run LEFT RIGHT {flags}",
        "`run -e`": f"mrjoin run --table lineitem=LEFT --table orders=RIGHT -e {sql}",
        "`map-join-mapper`": f"map-join-mapper --right RIGHT {flags} <LEFT",
        "Mapper, `sort`, reducer": f"reduce-join-mapper LEFT RIGHT {flags} | LC_ALL=C sort -S 4g | reduce-join-reducer",
    }
    expected = digest(f"{PEERS} duckdb Wide {scale}")
    for name, command in commands.items():
        few, many = (command.replace("LEFT", str(left)).replace("RIGHT", str(right)) for left, right in (small, large))
        check(name, many, expected)
        row(name, f"{race({name: few}, 21)[name].seconds:.3f}", f"{race({name: many}, repeats)[name].seconds:.2f}")


def parquet(scale: int, repeats: int) -> None:
    tpch.suite("parquet", scale, repeats)
    heading(f"Parquet to Parquet, scale factor {scale}", "Join", "Program", "Wall s", "This / ours", "Peak MiB")
    for chain in "Lookup", "Wide", "Star":
        commands = {"run -e": query(chain, scale, "parquet"), **libraries(chain, scale, "parquet")}
        file = FOLDER / "joined.parquet"
        if len({output_of(f"{command} >{file} && {PEERS} digest {file}") for command in commands.values()}) > 1:
            raise SystemExit(f"the programs give different rows for {chain}")
        report(chain, race(commands, repeats))


# Each with its usual scale factor and number of runs.
SUITES: dict[str, tuple[Callable[[int, int], None], int, int]] = {
    "shapes": (headline.suite, 1, 3),
    "local": (one_machine, 1, 3),
    "routes": (routes, 1, 3),
    "tpch": (partial(tpch.suite, "text"), 1, 3),
    "parquet": (parquet, 1, 3),
    "orc": (partial(tpch.suite, "orc"), 1, 1),
    "tpcds": (partial(tpcds.suite, "parquet"), 10, 1),
    "tpcds-text": (partial(tpcds.suite, "text"), 1, 1),
    "ranges": (ranges.suite, 1, 3),
    "nested": (nested.suite, 1, 3),
    "growth": (growth, 10, 3),
    "cluster": (cluster.against_java, 4, 1),
    "script": (cluster.script, 4, 1),
    "spark": (partial(spark.suite, "text", False), 4, 1),
    "spark-parquet": (partial(spark.suite, "parquet", False), 4, 1),
    "shuffles": (partial(spark.suite, "text", True), 4, 1),
    "nightly": (partial(nightly.suite, nightly.BESIDE_SPARK), 4, 1),
    "hive": (partial(nightly.suite, nightly.BESIDE_HIVE), 1, 1),
    "partitions": (nightly.partitions, 4, 3),
    "locality": (locality.suite, 4, 1),
    "floors": (cluster.floors, 4, 1),
    "skew": (cluster.skew, 1, 1),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/bench.sh", description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES, default="shapes")
    parser.add_argument("--scale", type=int, help="TPC-H scale factor")
    parser.add_argument(
        "--repeats", type=int, help="runs of each command, of which the median counts, or in `shapes` the best"
    )
    arguments = parser.parse_args()
    suite, scale, repeats = SUITES[arguments.suite]
    suite(arguments.scale or scale, arguments.repeats or repeats)
