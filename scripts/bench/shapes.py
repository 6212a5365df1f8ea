"""Joins of many shapes over CSV files with headers: what each asks for, and its input files."""

import shlex
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb
from data import FOLDER, columns, generated


@dataclass(frozen=True)
class Table:
    name: str
    keys: tuple[str, ...]
    saved_as: str = ".csv"

    def columns(self) -> list[str]:
        return MADE_UP[self.name][0] if self.name in MADE_UP else list(columns(self.name))

    def is_integer(self, column: str) -> bool:
        """The peers read these as integers, and all else as text, which they then write unchanged."""
        return "numbers" in self.name or (column in self.keys and self.name not in MADE_UP)

    def path(self, scale: int) -> Path:
        path = FOLDER / f"sf{scale}" / f"{self.name}{self.saved_as}"
        if not path.exists():
            save(self, scale, path)
        return path

    def glob(self, scale: int) -> str:
        return f"{self.path(scale)}{'/*.csv' if self.saved_as == '-files' else ''}"


@dataclass(frozen=True)
class Shape:
    left: Table
    right: Table
    selected: tuple[str, ...] = ()
    how: str = "inner"
    output: str = ".csv"
    ignores_case: bool = False

    def columns(self) -> list[str]:
        rest = [name for name in self.right.columns() if name not in self.right.keys and self.how != "anti"]
        return list(self.selected) or self.left.columns() + rest

    def flags(self) -> str:
        flags = ["--on", f"{','.join(self.left.keys)}={','.join(self.right.keys)}", "--how", self.how]
        flags += ["--select", ",".join(self.selected)] * bool(self.selected) + ["--ignore", "case"] * self.ignores_case
        return shlex.join(flags)

    def sql(self, left: str, right: str) -> str:
        folded = "lower({})" if self.ignores_case else "{}"
        pairs = zip(self.left.keys, self.right.keys, strict=True)
        condition = " and ".join(f"{folded.format(ours)} = {folded.format(theirs)}" for ours, theirs in pairs)
        return f"select {', '.join(self.columns())} from {left} l {self.how} join {right} r on {condition}"

    def reading(self, saved_as: str) -> "Shape":
        return replace(self, left=replace(self.left, saved_as=saved_as), right=replace(self.right, saved_as=saved_as))


# Each has its columns, and the query that makes it, in which `{scale}` and TPC-H's tables may stand.
NUMBERS = "select i, hash(i, {salt}) % 1000000000 from range(20000000 * {{scale}}) t(i)"
EMAIL = "format('Jürgen.Müller.{{:09d}}@Mail.Example.org', {key})"
MADE_UP = {
    "numbers": (["a_id", "a_value"], NUMBERS.format(salt=1)),
    "more_numbers": (["b_id", "b_value"], NUMBERS.format(salt=2)),
    "mails": (["m_to", "m_date"], f"select {EMAIL.replace('{key}', 'l_partkey')}, l_shipdate from '{{lineitem}}'"),
    "people": (["p_mail", "p_name"], f"select upper({EMAIL.replace('{key}', 'p_partkey')}), p_name from '{{part}}'"),
}
FILES = 5000


def save(table: Table, scale: int, path: Path) -> None:
    """The rows are shuffled."""
    if table.name in MADE_UP:
        known = {name: generated(name, scale) for name in ("lineitem", "part")}
        rows = f"({MADE_UP[table.name][1].format(scale=scale, **known)}) t({', '.join(table.columns())})"
    else:
        rows = f"'{generated(table.name, scale)}'"
    with tempfile.TemporaryDirectory(dir=FOLDER) as work:
        made = Path(work, path.name)
        if table.saved_as == "-files":
            deal(replace(table, saved_as=".csv").path(scale), made)
        else:
            quoting = ", force_quote *" if table.saved_as == "-quoted.csv" else ""
            duckdb.connect(config={"temp_directory": work, "memory_limit": "12GB"}).execute(
                f"set enable_progress_bar = false; copy (from {rows} order by hash(row_number() over (), '{table.name}'))"
                f" to '{made}' (format csv{quoting})"
            )
        made.rename(path)


def deal(file: Path, folder: Path) -> None:
    folder.mkdir()
    header, *lines = file.read_bytes().splitlines(keepends=True)
    for number in range(FILES):
        (folder / f"part-{number:05}.csv").write_bytes(b"".join([header, *lines[number::FILES]]))


LINEITEM, ORDERS = Table("lineitem", ("l_orderkey",)), Table("orders", ("o_orderkey",))
WIDE = Shape(LINEITEM, ORDERS)
IN_TURN = "l_orderkey o_orderdate l_partkey o_custkey l_extendedprice o_orderpriority l_shipmode o_totalprice"
EIGHT = replace(WIDE, selected=tuple(IN_TURN.split()))
SHAPES = {
    "Wide": WIDE,
    "Wide, CSV to TSV": replace(WIDE, output=".tsv"),
    "Wide, every value quoted": WIDE.reading("-quoted.csv"),
    "Eight columns": EIGHT,
    "Eight columns from 5,000 files": replace(EIGHT, left=replace(LINEITEM, saved_as="-files")),
    "Eight columns from gzip": EIGHT.reading(".csv.gz"),
    "Eight columns from zstd": EIGHT.reading(".csv.zst"),
    "Eight columns to gzip": replace(EIGHT, output=".csv.gz"),
    "Full join, two columns": replace(WIDE, how="full", selected=("l_partkey", "o_custkey")),
    "20 million integers": Shape(Table("numbers", ("a_id",)), Table("more_numbers", ("b_id",))),
    "Ignoring case": Shape(Table("mails", ("m_to",)), Table("people", ("p_mail",)), ignores_case=True),
    "Eight columns to zstd": replace(EIGHT, output=".csv.zst"),
    "Key of two columns": Shape(
        Table("lineitem", ("l_partkey", "l_suppkey")),
        Table("partsupp", ("ps_partkey", "ps_suppkey")),
        ("l_orderkey", "l_quantity", "ps_availqty", "ps_supplycost"),
    ),
    "Left join to a small table": Shape(
        Table("lineitem", ("l_suppkey",)), Table("supplier", ("s_suppkey",)), how="left"
    ),
    "Anti join": Shape(Table("customer", ("c_custkey",)), Table("orders", ("o_custkey",)), how="anti"),
}
