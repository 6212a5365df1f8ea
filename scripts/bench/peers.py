"""The peers that are libraries, each as a command: peers.py duckdb|polars JOIN SCALE, or peers.py digest."""

import sys

import data


def duckdb_join(join: data.Join, scale: int) -> None:
    import duckdb

    def scan(name: str, key: int) -> str:
        types = {f"c{n}": "BIGINT" if n == key else "VARCHAR" for n in range(1, data.WIDTHS[name] + 1)}
        return f"read_csv('{data.table(name, scale)}', delim='\t', quote='', header=false, auto_detect=false, columns={types})"

    appended = ", ".join(f"r.c{n}" for n in join.appended)
    duckdb.connect(config={"threads": 2, "preserve_insertion_order": False}).execute(
        f"set enable_progress_bar = false;"
        f"copy (select l.*, {appended} from {scan(join.left, join.key)} l join {scan(join.right, 1)} r on l.c{join.key} = r.c1)"
        " to '/dev/stdout' (format csv, delimiter '\t', header false, quote '')"
    )


def polars_join(join: data.Join, scale: int) -> None:
    import polars

    def scan(name: str, key: int, prefix: str) -> polars.LazyFrame:
        schema = {f"{prefix}{n}": polars.Int64 if n == key else polars.String for n in range(1, data.WIDTHS[name] + 1)}
        return polars.scan_csv(
            data.table(name, scale), separator="\t", quote_char=None, has_header=False, schema=schema
        )

    right = scan(join.right, 1, "r").select("r1", *(f"r{n}" for n in join.appended))
    joined = scan(join.left, join.key, "l").join(right, left_on=f"l{join.key}", right_on="r1")
    joined.sink_csv(sys.stdout.buffer, separator="\t", include_header=False, quote_style="never", maintain_order=False)


def digest() -> None:
    """The number of lines on standard input and the sum of their hashes, which ignores their order."""
    import duckdb

    lines = (
        "read_csv('/dev/stdin', delim='\x01', quote='', header=false, auto_detect=false, columns={'line': 'VARCHAR'})"
    )
    print(
        *duckdb.connect()
        .execute(f"set enable_progress_bar = false; select count(*), sum(hash(line)) from {lines}")
        .fetchall()[0]
    )


if __name__ == "__main__":
    if sys.argv[1] == "digest":
        digest()
    else:
        joins = {join.name: join for join in (data.LOOKUP, data.WIDE, data.SKEWED)}
        {"duckdb": duckdb_join, "polars": polars_join}[sys.argv[1]](joins[sys.argv[2]], int(sys.argv[3]))
