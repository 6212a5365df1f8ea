"""Joins on ranges, beside DuckDB, at two sizes."""

import duckdb
from measure import heading, race, row
from tpch import OUT, check_rows, commands_for

# Each has its two tables of N rows, and its query.
JOINS = {
    "A band": (
        "select range as id, (hash(range) % (100 * N))::bigint as at_ from range(N)",
        "select range as id, (hash(range, 1) % (100 * N))::bigint as at_ from range(N)",
        "select a.id, b.id from a join b on b.at_ between a.at_ - 100 and a.at_ + 100",
    ),
    "A key with 10,000 date ranges": (
        "select range as id, range % (N // 10000) as key, date '1900-01-01' + (hash(range) % 30000)::int as day from range(N)",
        """select range as id, range // 10000 as key, date '1900-01-01' + (3 * (range % 10000))::int as since,
            since + 3 as until from range(N) order by hash(range)""",
        "select a.id, b.id from a join b on a.key = b.key and a.day >= b.since and a.day < b.until",
    ),
}


def suite(scale: int, repeats: int) -> None:
    heading("Joins on ranges", "Join", "Rows of each table", "mrjoin s", "DuckDB s", "DuckDB / mrjoin")
    OUT.mkdir(parents=True, exist_ok=True)
    for name, (*tables, query) in JOINS.items():
        for rows in 100_000 * scale, 400_000 * scale:
            views = ""
            for table, source in zip("ab", tables):
                duckdb.execute(f"copy ({source.replace('N', str(rows))}) to '{OUT}/{table}.parquet'")
                views += f"create temporary view {table} as select * from '{OUT}/{table}.parquet';"
            commands = commands_for(views + query, views, query, "--no-output-header")
            ours, theirs = (run.seconds for run in race(commands, repeats).values())
            check_rows(name, OUT / "ours.tsv", OUT / "theirs.tsv")
            row(name, rows, f"{ours:.3f}", f"{theirs:.3f}", f"{theirs / ours:.2f}")
