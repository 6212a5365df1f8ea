"""The tables and the joins of the benchmark."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import duckdb

FOLDER = Path(__file__).resolve().parents[2] / "target/bench"
WIDTHS = {"lineitem": 16, "skewed": 16, "orders": 9, "part": 9, "supplier": 7}


@dataclass(frozen=True)
class Join:
    """An inner join with the right table's first column. Columns are counted from 1."""

    name: str
    left: str
    key: int
    right: str
    appended: range

    def flags(self) -> list[str]:
        return ["--on", f"{self.key}=1", "--select", f"left.1-{WIDTHS[self.left]},right.{self.columns()}"]

    def columns(self) -> str:
        return f"{self.appended[0]}-{self.appended[-1]}"


LOOKUP = Join("Lookup", "lineitem", 2, "part", range(2, 3))
WIDE = Join("Wide", "lineitem", 1, "orders", range(2, 10))
SKEWED = Join("Skewed", "skewed", 1, "orders", range(2, 10))
STAR = [
    Join("Star", "lineitem", 2, "part", range(2, 3)),
    Join("Star", "lineitem", 3, "supplier", range(2, 3)),
    Join("Star", "lineitem", 1, "orders", range(5, 6)),
]
# Each is one left table with all its joins.
CHAINS = {"Lookup": [LOOKUP], "Wide": [WIDE], "Skewed": [SKEWED], "Star": STAR}


def sql_of(chain: list[Join], source: Callable[[str, list[int]], str]) -> str:
    """`source` gives a table with the columns c1, c2 and so on, from its name and its keys."""
    appended = ", ".join(f"{join.right}.c{n} as {join.right}{n}" for join in chain for n in join.appended)
    joins = "".join(f" join {source(join.right, [1])} on {join.left}.c{join.key} = {join.right}.c1" for join in chain)
    return f"select {chain[0].left}.*, {appended} from {source(chain[0].left, [join.key for join in chain])}{joins}"


def numbered(name: str) -> str:
    """An alias that names a table's columns so."""
    return f"{name}({', '.join(f'c{n}' for n in range(1, WIDTHS[name] + 1))})"


def generated(name: str, scale: float) -> Path:
    """A TPC-H table as its generator writes it in Parquet."""
    path = FOLDER / f"sf{scale}" / f"{name}.parquet"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=FOLDER) as work:
            subprocess.run(["tpchgen-cli", "parquet", "-q", "-s", str(scale), "-T", name, "-o", work], check=True)
            Path(work, path.name).rename(path)
    return path


@functools.cache
def columns(name: str) -> dict[str, str]:
    """Each with DuckDB's name for its type."""
    return {column: kind for column, kind, *_ in duckdb.execute(f"describe from '{generated(name, 0.01)}'").fetchall()}


def stored(name: str, scale: float, form: str) -> Path:
    if form != "orc":
        return table(name, scale) if form == "text" else generated(name, scale)
    path = generated(name, scale).with_suffix(".orc")
    if not path.exists():
        part = path.with_suffix(".part")
        subprocess.run([sys.executable, "scripts/bench/peers.py", "orc", generated(name, scale), part], check=True)
        part.rename(path)
    return path


def table(name: str, scale: float) -> Path:
    """A TPC-H table as tab-separated text, shuffled. `skewed` is lineitem with half its rows in order 1."""
    path = FOLDER / f"sf{scale}" / f"{name}.tsv"
    if path.exists():
        return path
    source, selected = generated("lineitem" if name == "skewed" else name, scale), "*"
    if name == "skewed":
        selected = "* replace (if(hash(l_partkey, l_orderkey) % 2 = 0, 1, l_orderkey) as l_orderkey)"
    with tempfile.TemporaryDirectory(dir=FOLDER) as work:
        duckdb.connect(config={"temp_directory": work, "memory_limit": "12GB"}).execute(
            f"set enable_progress_bar = false;"
            f"copy (select {selected} from '{source}' order by hash(row_number() over ()))"
            f" to '{work}/text' (format csv, delimiter '\t', header false, quote '')"
        )
        Path(work, "text").rename(path)
    return path
