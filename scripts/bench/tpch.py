"""The 22 TPC-H queries, beside DuckDB. Their text is the TPC's, so it is fetched and not kept here."""

import json
import math
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path

import data
from measure import PEERS, Run, heading, race, row, timed

TABLES = ("customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier")
OUT = data.FOLDER / "out"


def queries() -> list[str]:
    """From DuckDB's tpch extension, which is packaged only for an older DuckDB than the peer."""
    kept, packages = data.FOLDER / "queries.json", data.FOLDER / "query-packages"
    if not kept.exists():
        script = (
            "import duckdb, glob, json, sys;"
            "db = duckdb.connect(); db.load_extension(glob.glob(sys.argv[1] + '/**/tpch.duckdb_extension', recursive=True)[0]);"
            "print(json.dumps([text for text, in db.execute('select query from tpch_queries() order by query_nr').fetchall()]))"
        )
        environment = os.environ | {"PYTHONPATH": str(packages)}
        kept.write_bytes(subprocess.check_output([sys.executable, "-c", script, packages], env=environment))
    return list(json.loads(kept.read_text()))


def declaration(name: str, form: str, location: object) -> str:
    storage = "row format delimited fields terminated by '\\t'" if form == "text" else f"stored as {form}"

    columns = ", ".join(f"{column} {kind.replace('VARCHAR', 'string')}" for column, kind in data.columns(name).items())
    return f"create external table {name} ({columns}) {storage} location '{location}';\n"


def declarations(scale: int, form: str) -> str:
    """Every table, for mrjoin."""
    return "".join(declaration(name, form, data.stored(name, scale, form)) for name in TABLES)


def views(scale: int, form: str) -> str:
    """Every table, for DuckDB, which reads no ORC."""

    def view(name: str) -> str:
        text = f"read_csv('{data.table(name, scale)}', delim='\t', quote='', header=false, auto_detect=false, columns={data.columns(name)})"
        return f"create view {name} as from {text if form == 'text' else repr(str(data.stored(name, scale, 'parquet')))};\n"

    return "".join(map(view, TABLES))


def commands(query: str, scale: int, form: str, flags: str = "") -> dict[str, str]:
    return commands_for(declarations(scale, form) + query, views(scale, form), query, flags)


def commands_for(script: str, duckdbs_views: str, duckdbs_query: str, flags: str = "") -> dict[str, str]:
    OUT.mkdir(parents=True, exist_ok=True)
    (OUT / "ours.sql").write_text(script)
    (OUT / "views.sql").write_text(duckdbs_views)
    (OUT / "query.sql").write_text(duckdbs_query.strip().rstrip(";"))
    return {
        "mrjoin": f"mrjoin run --threads 2 -f {OUT}/ours.sql -o {OUT}/ours.tsv {flags}",
        "DuckDB": f"{PEERS} sql {OUT}/views.sql {OUT}/query.sql {OUT}/theirs.tsv",
    }


def agree(ours: str, theirs: str) -> bool:
    """Spark's types give a quotient six places, where DuckDB has a double."""
    try:
        return ours == theirs or math.isclose(float(ours), float(theirs), rel_tol=1e-12, abs_tol=1e-6)
    except ValueError:
        return False


def have_same_rows(ours: Path, theirs: Path) -> bool:
    """Each query ends with an ORDER BY, but some leave ties."""

    def rounded(value: str) -> str:
        return f"{float(value):.3f}" if re.fullmatch(r"-?\d+\.\d+([eE]-?\d+)?", value) else value

    def rows(path: Path) -> list[list[str]]:
        return sorted(
            (line.split("\t") for line in path.read_text().splitlines()), key=lambda row: list(map(rounded, row))
        )

    a, b = rows(ours), rows(theirs)
    return len(a) == len(b) and all(len(x) == len(y) and all(map(agree, x, y)) for x, y in zip(a, b))


def check_rows(name: str, ours: Path, theirs: Path) -> None:
    if not have_same_rows(ours, theirs):
        raise SystemExit(f"{name} gives other rows than DuckDB: compare {ours} with {theirs}")


def suite(form: str, scale: int, repeats: int) -> None:
    columns = ("Query", "mrjoin s", "DuckDB s", "DuckDB / mrjoin", "With `--memory 256m`: s", "Peak MiB")
    heading(f"TPC-H from {form}, scale factor {scale}", *columns)
    ratios = []
    for number, query in enumerate(queries(), 1):
        ours, theirs = race(commands(query, scale, form), repeats).values()
        check_rows(f"query {number}", OUT / "ours.tsv", OUT / "theirs.tsv")
        bounded: Run = timed(commands(query, scale, form, "--memory 256m")["mrjoin"])
        check_rows(f"query {number} with --memory 256m", OUT / "ours.tsv", OUT / "theirs.tsv")
        ratios.append(theirs.seconds / ours.seconds)
        figures = (ours.seconds, theirs.seconds, ratios[-1], bounded.seconds)
        row(number, *(f"{figure:.2f}" for figure in figures), f"{bounded.peak_mib:.0f}")
    row("Geometric mean", "", "", f"{statistics.geometric_mean(ratios):.2f}", "", "")
