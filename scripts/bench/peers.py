"""The peers that are libraries, each as a command. Each says how long it took once it was loaded.

peers.py duckdb|polars CHAIN SCALE [parquet]
peers.py shape duckdb|polars SHAPE SCALE OUTPUT
peers.py sql VIEWS QUERY OUTPUT
peers.py orc PARQUET ORC
peers.py write-orc PARQUET ORC CODEC
peers.py digest-orc PATH
peers.py digest [FILE]
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import data
import duckdb
import polars
import pyarrow.dataset  # type: ignore[import-untyped]
import pyarrow.orc  # type: ignore[import-untyped]
import pyarrow.parquet  # type: ignore[import-untyped]
from shapes import SHAPES, Shape, Table

TEXT = "format csv, delimiter '\t', header false, quote ''"


def connect() -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 2, "preserve_insertion_order": False}).execute(
        "set enable_progress_bar = false"
    )


def duckdb_join(chain: list[data.Join], scale: int, form: str) -> Callable[[], object]:
    def scan(name: str, keys: list[int]) -> str:
        if form == "parquet":
            return f"'{data.generated(name, scale)}' {data.numbered(name)}"
        types = {f"c{n}": "BIGINT" if n in keys else "VARCHAR" for n in range(1, data.WIDTHS[name] + 1)}
        return f"read_csv('{data.table(name, scale)}', delim='\t', quote='', header=false, auto_detect=false, columns={types}) {name}"

    database, options = connect(), TEXT if form == "text" else "format parquet"
    return lambda: database.execute(f"copy ({data.sql_of(chain, scan)}) to '/dev/stdout' ({options})")


def polars_join(chain: list[data.Join], scale: int, form: str) -> Callable[[], object]:
    def scan(name: str, keys: list[int]) -> polars.LazyFrame:
        schema = {f"{name}{n}": polars.Int64 if n in keys else polars.String for n in range(1, data.WIDTHS[name] + 1)}
        if form == "parquet":
            return polars.scan_parquet(data.generated(name, scale)).rename(dict(zip(data.columns(name), schema)))
        return polars.scan_csv(
            data.table(name, scale), separator="\t", quote_char=None, has_header=False, schema=schema
        )

    joined = scan(chain[0].left, [join.key for join in chain])
    for join in chain:
        right = scan(join.right, [1]).select(f"{join.right}{n}" for n in (1, *join.appended))
        joined = joined.join(right, left_on=f"{join.left}{join.key}", right_on=f"{join.right}1")
    if form == "parquet":
        return lambda: joined.sink_parquet(sys.stdout.buffer, compression="snappy", maintain_order=False)
    return lambda: joined.sink_csv(
        sys.stdout.buffer, separator="\t", include_header=False, quote_style="never", maintain_order=False
    )


def duckdb_shape(shape: Shape, scale: int, output: str) -> Callable[[], object]:
    def scan(table: Table) -> str:
        types = {name: "BIGINT" if table.is_integer(name) else "VARCHAR" for name in table.columns()}
        return f"read_csv('{table.glob(scale)}', header=true, auto_detect=false, columns={types})"

    database, sql = connect(), shape.sql(scan(shape.left), scan(shape.right))
    return lambda: database.execute(f"copy ({sql}) to '{output}' (format csv, delimiter '{delimiter_of(output)}')")


def polars_shape(shape: Shape, scale: int, output: str) -> Callable[[], object]:
    def scan(table: Table) -> polars.LazyFrame:
        schema = {name: polars.Int64 if table.is_integer(name) else polars.String for name in table.columns()}
        return polars.scan_csv(table.glob(scale), schema=schema)

    def keys(table: Table) -> list[polars.Expr]:
        return [polars.col(key).str.to_lowercase() if shape.ignores_case else polars.col(key) for key in table.keys]

    how: Any = shape.how
    codec: Any = {".gz": "gzip", ".zst": "zstd"}.get(Path(output).suffix, "uncompressed")
    joined = scan(shape.left).join(scan(shape.right), left_on=keys(shape.left), right_on=keys(shape.right), how=how)
    return lambda: joined.select(shape.columns()).sink_csv(
        output,
        separator=delimiter_of(output),
        compression=codec,
        compression_level=None if codec == "uncompressed" else 3,
        maintain_order=False,
    )


def delimiter_of(file: str) -> str:
    return "\t" if file.endswith(".tsv") else ","


def duckdb_query(views: str, query: str, output: str) -> Callable[[], object]:
    database = connect().execute(Path(views).read_text())
    return lambda: database.execute(f"copy ({Path(query).read_text()}) to '{output}' ({TEXT})")


def digest() -> None:
    """The number of lines on standard input and the sum of their hashes, which ignores their order."""
    lines = (
        "read_csv('/dev/stdin', delim='\x01', quote='', header=false, auto_detect=false, columns={'line': 'VARCHAR'})"
    )
    print(
        *duckdb.connect()
        .execute(f"set enable_progress_bar = false; select count(*), sum(hash(line)) from {lines}")
        .fetchall()[0]
    )


def clock(work: Callable[[], object]) -> None:
    start = time.perf_counter()
    work()
    print(f"seconds: {time.perf_counter() - start}", file=sys.stderr)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["digest"]:
            digest()
        case ["digest", file]:
            text = f"read_csv('{file}', all_varchar=true, header=true, quote='\"', delim='{delimiter_of(file)}')"
            rows = f"'{file}'" if file.endswith(".parquet") else text
            print(*connect().execute(f"select count(*), sum(hash(t)) from {rows} t").fetchall()[0])
        case ["shape", peer, name, scale, output]:
            clock({"duckdb": duckdb_shape, "polars": polars_shape}[peer](SHAPES[name], int(scale), output))
        case ["orc", source, target]:
            pyarrow.orc.write_table(connect().sql(f"from '{source}'").to_arrow_table(), target, compression="zstd")
        case ["write-orc", source, target, codec]:
            # Without a threshold it writes no dictionaries. This is the one of Hive and Spark.
            options = {"compression": codec, "dictionary_key_size_threshold": 0.8}
            # Its ORC writer takes no string views, which the file's own schema would give.
            schema = connect().sql(f"from '{source}' limit 0").to_arrow_table().schema
            clock(lambda: pyarrow.orc.write_table(pyarrow.parquet.read_table(source, schema=schema), target, **options))
        case ["digest-orc", path]:
            rows = pyarrow.dataset.dataset(path, format="orc").to_table()
            print(*connect().register("t", rows).execute("select count(*), sum(hash(t)) from t").fetchall()[0])
        case ["sql", views, query, output]:
            clock(duckdb_query(views, query, output))
        case [peer, chain, scale, *form]:
            prepare = {"duckdb": duckdb_join, "polars": polars_join}[peer]
            clock(prepare(data.CHAINS[chain], int(scale), form[0] if form else "text"))
