"""Writing ORC beside pyarrow, and arrays and JSON beside DuckDB."""

import duckdb
from data import FOLDER, generated
from measure import PEERS, heading, output_of, race, row
from tpch import OUT, check_rows, commands_for, declaration

ARRAYS = "select l_orderkey, list(l_partkey) as parts from '{lineitem}' group by l_orderkey"
FIELDS = ["o_custkey", "o_orderstatus", "o_totalprice", "o_orderdate", "o_clerk"]


def write_orc(scale: int, repeats: int) -> None:
    """Both read Parquet on two threads, and that time counts."""
    columns = "Codec", "mrjoin s", "pyarrow s", "pyarrow / mrjoin", "Size, ours / pyarrow's"
    heading(f"`lineitem` from Parquet to ORC, scale factor {scale}", *columns)
    OUT.mkdir(parents=True, exist_ok=True)
    source, folder, file = generated("lineitem", scale), OUT / "orc", OUT / "pyarrow.orc"
    for codec in "zlib", "snappy", "zstd":
        target = declaration("lineitem", "orc", folder).replace("table lineitem", "table written").rstrip(";\n")
        script = f"{target} tblproperties ('orc.compress' = '{codec}'); insert overwrite table written select * from '{source}'"
        (OUT / "orc.sql").write_text(script)
        commands = {
            "mrjoin": f"mrjoin run --threads 2 -f {OUT}/orc.sql",
            "pyarrow": f"{PEERS} write-orc {source} {file} {codec}",
        }
        ours, theirs = race(commands, repeats).values()
        if len({output_of(f"{PEERS} digest-orc {path}") for path in (folder, file)}) > 1:
            raise SystemExit(f"{folder} and {file} have different rows")
        size = sum(part.stat().st_size for part in folder.glob("part-*")) / file.stat().st_size
        row(codec, *(f"{figure:.2f}" for figure in (ours.seconds, theirs.seconds, theirs.seconds / ours.seconds, size)))


def suite(scale: int, repeats: int) -> None:
    write_orc(scale, repeats)
    arrays, lines = FOLDER / f"sf{scale}" / "arrays.parquet", FOLDER / f"sf{scale}" / "orders.json"
    if not lines.exists():
        duckdb.execute(f"copy ({ARRAYS.format(lineitem=generated('lineitem', scale))}) to '{arrays}'")
        duckdb.execute(f"copy (from '{generated('orders', scale)}') to '{lines}' (format json)")
    as_text = f"create external table lines (line string) location '{lines}';"
    as_columns = (
        f"create table objects ({', '.join(f'{name} string' for name in FIELDS)}) using json location '{lines}';"
    )
    typed = f"from read_json('{lines}', format='newline_delimited', columns={dict.fromkeys(FIELDS, 'VARCHAR')})"
    paths = [f"$.{name}" for name in FIELDS]
    extracted = (
        f"select json_extract_string(json, {paths}) as f from read_json_objects('{lines}', format='newline_delimited')"
    )
    extracted = f"select f[1], f[2], f[3], f[4], f[5] from ({extracted})"
    works = {
        "Explode and group": (
            f"select part, count(*) from '{arrays}' lateral view explode(parts) p as part group by part",
            f"select part, count(*) from (select unnest(parts) as part from '{arrays}') group by part",
        ),
        "Five fields of a JSON table": (f"{as_columns} select * from objects", typed),
        "Five fields by `json_tuple`": (
            f"{as_text} select json_tuple(line, {repr(FIELDS)[1:-1]}) from lines",
            extracted,
        ),
        "Five fields by `get_json_object`": (
            f"{as_text} select {', '.join(f'get_json_object(line, {path!r})' for path in paths)} from lines",
            extracted,
        ),
    }
    heading(f"Arrays and JSON, scale factor {scale}", "Work", "mrjoin s", "DuckDB s", "DuckDB / mrjoin")
    for name, (script, query) in works.items():
        ours, theirs = race(commands_for(script, "select 1", query, "--no-output-header"), repeats).values()
        check_rows(name, OUT / "ours.tsv", OUT / "theirs.tsv")
        row(name, *(f"{figure:.2f}" for figure in (ours.seconds, theirs.seconds, theirs.seconds / ours.seconds)))
