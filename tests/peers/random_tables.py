"""Seeded random tables, each in files for mrjoin and in a DuckDB database."""

from pathlib import Path

TYPES = {"k": "int", "g": "bigint", "s": "string", "m": "decimal(8,2)", "d": "date"}
WORDS = ["", "a", "b", "ab", "B", "å", "a longer value than a view holds"]
# The last takes several batches.
SIZES = [0, 1, 7, 12, 12, 30, 30, 30, 30, 400, 400, 400, 400, 2000, 20000]
TABS = "row format delimited fields terminated by '\\t'"


def random_rows(rng, count, words):
    """The larger a table, the more keys it has, and one of them is hot."""
    keys = max(4, count // 3)
    values = [
        lambda: rng.randrange(keys),
        lambda: 1 if rng.random() < 0.01 else rng.randrange(keys),
        lambda: rng.choice(words) + (str(rng.randrange(keys // 4)) if count > 100 else ""),
        lambda: f"{rng.randrange(-keys, keys) / 4:.2f}",
        lambda: f"{2026 + rng.randrange(keys // 4)}-0{rng.randrange(1, 4)}-01",
    ]
    return [[r"\N" if rng.random() < 0.1 else str(value()) for value in values] for _ in range(count)]


def write(path, rows):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join("\t".join(row) + "\n" for row in rows))


def make_table(rng, name, count, database):
    """Returns the statement that gives mrjoin the table."""
    kind = rng.choice(["declared", "declared", "parquet", "undeclared"] if count > 1 else ["declared"])
    # An empty value of a file that is not declared is NULL.
    rows = random_rows(rng, count, WORDS[1:] if kind == "undeclared" else WORDS)
    columns = ", ".join(f"{column} {ty}" for column, ty in TYPES.items())
    write(name, rows)
    database.execute(f"create or replace table {name} ({columns})")
    if rows:
        options = "delimiter '\t', null '\\N', quote '', header false, auto_detect false"
        database.execute(f"copy {name} from '{name}' ({options})")
    if kind == "parquet":
        order = rng.choice(["", "order by k", "order by d"])
        database.execute(f"copy (from {name} {order}) to '{name}.parquet' (row_group_size {rng.choice([2048, 99999])})")
        return f"create view {name} as select * from '{name}.parquet';"
    if kind == "undeclared":
        write(f"{name}.tsv", [list(TYPES), *rows])
        return f"create view {name} as select k + 0 as k, g, s, cast(m as decimal(8,2)) as m, d from '{name}.tsv';"
    return f"create external table {name} ({columns}) {TABS} location '{name}';"
