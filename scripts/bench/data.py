"""The tables and the joins of the benchmark."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path("target/bench").resolve()
WIDTHS = {"lineitem": 16, "skewed": 16, "orders": 9, "part": 9}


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


def table(name: str, scale: int) -> Path:
    """A TPC-H table as tab-separated text, shuffled. `skewed` is lineitem with half its rows in order 1."""
    path = FOLDER / f"sf{scale}" / f"{name}.tsv"
    if path.exists():
        return path
    import duckdb  # Not at the top, where Polars would pay for it.

    path.parent.mkdir(parents=True, exist_ok=True)
    source, columns = name, "*"
    if name == "skewed":
        source = "lineitem"
        columns = "* replace (if(hash(l_partkey, l_orderkey) % 2 = 0, 1, l_orderkey) as l_orderkey)"
    with tempfile.TemporaryDirectory(dir=FOLDER) as work:
        subprocess.run(["tpchgen-cli", "parquet", "-q", "-s", str(scale), "-T", source, "-o", work], check=True)
        duckdb.connect(config={"temp_directory": work, "memory_limit": "12GB"}).execute(
            f"set enable_progress_bar = false;"
            f"copy (select {columns} from '{work}/{source}.parquet' order by hash(row_number() over ()))"
            f" to '{work}/text' (format csv, delimiter '\t', header false, quote '')"
        )
        Path(work, "text").rename(path)
    return path
