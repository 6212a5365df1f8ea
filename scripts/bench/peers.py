"""The peers that are libraries, each as a command. Each says how long it took once it was loaded.

peers.py duckdb|polars CHAIN SCALE [parquet]
peers.py sql VIEWS QUERY OUTPUT
peers.py orc PARQUET ORC
peers.py digest [PARQUET]
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import data
import duckdb
import polars
import pyarrow.orc  # type: ignore[import-untyped]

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
            print(*connect().execute(f"select count(*), sum(hash(t)) from '{file}' t").fetchall()[0])
        case ["orc", source, target]:
            pyarrow.orc.write_table(connect().sql(f"from '{source}'").to_arrow_table(), target, compression="zstd")
        case ["sql", views, query, output]:
            clock(duckdb_query(views, query, output))
        case [peer, chain, scale, *form]:
            prepare = {"duckdb": duckdb_join, "polars": polars_join}[peer]
            clock(prepare(data.CHAINS[chain], int(scale), form[0] if form else "text"))
