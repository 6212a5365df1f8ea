"""Seeded random queries, in mrjoin and in DuckDB: queries.py FIRST_SEED COUNT run|submit."""

import random
import sys
from pathlib import Path

import duckdb
from common import conclude, mrjoin

TYPES = {"k": "int", "g": "bigint", "s": "string", "m": "decimal(8,2)", "d": "date"}
WORDS = ["", "a", "b", "ab", "B", "å", "a longer value than a view holds"]
SIZES = [0, 1, 7, 12, 30, 30, 400, 6000]
JOINS = ["join", "join", "left join", "right join", "full join", "left semi join", "left anti join", "cross join"]


def make_table(name, rows, database):
    """The larger a table, the more keys it has, and one of them is hot."""
    keys = max(4, rows // 3)
    values = {
        "k": lambda: rng.randrange(keys),
        "g": lambda: 1 if rng.random() < 0.02 else rng.randrange(keys),
        "s": lambda: rng.choice(WORDS) + (str(rng.randrange(keys // 4)) if rows > 100 else ""),
        "m": lambda: f"{rng.randrange(-keys, keys) / 4:.2f}",
        "d": lambda: f"{2026 + rng.randrange(keys // 4)}-0{rng.randrange(1, 4)}-01",
    }
    lines = ("\t".join(r"\N" if rng.random() < 0.1 else str(value()) for value in values.values()) for _ in range(rows))
    Path(name).write_text("".join(line + "\n" for line in lines))
    columns = ", ".join(f"{column} {kind}" for column, kind in TYPES.items())
    database.execute(f"create or replace table {name} ({columns})")
    if rows:
        database.execute(
            f"copy {name} from '{name}' (delimiter '\t', null '\\N', quote '', header false, auto_detect false)"
        )
    return (
        f"create external table {name} ({columns}) row format delimited fields terminated by '\\t' location '{name}';"
    )


def simple_condition(table):
    return rng.choice(
        [
            f"{table}.k > {rng.randrange(3)}",
            f"{table}.g % 3 <> 1",
            f"{table}.s like 'a%'",
            f"{table}.m * 2 between -1 and 90",
            f"{table}.d < date '2026-03-01'",
            f"{table}.{rng.choice('kgsmd')} is {rng.choice(['', 'not '])}null",
            f"{table}.k {rng.choice(['', 'not '])}in (1, 2, 5)",
            f"coalesce({table}.g, 0) < 2",
        ]
    )


def equality(left, right, sign="="):
    ours, theirs = rng.choice(["kk", "kk", "kg", "gk", "gg", "ss", "mm", "dd", "km"])
    return f"{left}.{ours}{rng.choice(['', '', '', ' + 1']) if ours in 'kg' else ''} {sign} {right}.{theirs}"


def subquery(outer):
    table, inner = rng.choice(tables), f"q{rng.randrange(10**6)}"
    rows = f"from {table} {inner} where {simple_condition(inner)}"
    linked = f"{rows} and {equality(inner, outer)}" + rng.choice(["", "", f" and {inner}.m <> {outer}.m"])
    negation = rng.choice(["", "not "])
    return rng.choice(
        [
            f"{negation}exists (select 1 {linked})",
            f"{negation}exists (select 1 {rows})",
            f"{outer}.k {negation}in (select {inner}.g {rows})",
            f"{outer}.s {negation}in (select {inner}.s {rows} and {inner}.k = {outer}.k)",
            f"{outer}.m < (select max({inner}.m) {rows})",
            f"{outer}.g >= (select {rng.choice(['count', 'sum', 'min'])}({inner}.k) {rows} and {inner}.g = {outer}.k)",
        ]
    )


def condition(names):
    one = [rng.choice([simple_condition, simple_condition, subquery])(rng.choice(names)) for _ in range(2)]
    return rng.choice([one[0], f"{one[0]} and {one[1]}", f"({one[0]} or {one[1]})", f"not ({one[0]})"])


def relation(table):
    derived = [
        f"(select * from {table} x where {simple_condition('x')})",
        f"(select k, count(*) as g, min(s) as s, max(m) as m, max(d) as d from {table} group by k)",
        f"(select * from {table} union all select * from {rng.choice(tables)})",
        f"(select distinct k, g, s, m, d from {table})",
    ]
    return rng.choice([table] * 8 + derived)


def query():
    names, source, small = ["a0"], f"{relation(rng.choice(tables))} a0", [t for t in tables if sizes[t] < 13]
    for name in (f"a{n}" for n in range(1, rng.randrange(1, 6))):
        kind, other, table = rng.choice(JOINS), rng.choice(names), rng.choice(tables)
        tests = [equality(other, name)]
        if rng.random() < 0.25 or kind == "cross join":
            table = rng.choice(small)
            tests = [rng.choice([f"{other}.k < {name}.g", equality(other, name, "<=>")])]
        more = [
            equality(rng.choice(names), name),
            simple_condition(rng.choice([other, name])),
            f"{other}.m <= {name}.m",
        ]
        tests += rng.sample(more, rng.choice([0, 0, 1, 2]))
        source += f" {kind} {relation(table)} {name}" + ("" if kind == "cross join" else " on " + " and ".join(tests))
        names += [] if "semi" in kind or "anti" in kind else [name]
    source += rng.choice(["", f" where {condition(names)}"])
    a, b, c = (f"{rng.choice(names)}.{column}" for column in (rng.choice("kgsmd"), rng.choice("kgm"), rng.choice("sd")))
    return source, rng.choice(
        [
            f"select {a}, {b}, {c} from {source}",
            f"select {rng.choice(names)}.* from {source}",
            f"select distinct {a}, {c} from {source}",
            f"select count(*), sum({b}), min({c}), count(distinct {a}) from {source}",
            f"select {a}, count({c}), sum({b}) from {source} group by {a} having count(*) > {rng.randrange(2)}",
            f"select {a} as x, {b} as y from {source} order by x desc nulls last, y nulls first limit 9",
            f"select {b} as x, {c} as y, count(*), max({a}) from {source} group by rollup({b}, {c})",
            f"select {b} as y from {source} union all select g from {rng.choice(tables)} order by y nulls first limit 5 offset 3",
            f"select {b}, rank() over (partition by {c} order by {b} nulls first) from {source}",
            f"select {c} from {source} {rng.choice(['union', 'except', 'intersect'])} select {c[-1]} from {rng.choice(tables)}",
        ]
    )


def in_duckdb(sql):
    sql = sql.replace("left semi", "semi").replace("left anti", "anti").replace("<=>", "is not distinct from")
    return [["NULL" if value is None else str(value) for value in row] for row in database.execute(sql).fetchall()]


first, count, how = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
database, differences, checked = duckdb.connect(config={"threads": 1}), [], 0
for seed in range(first, first + count):
    rng = random.Random(seed)
    sizes = {f"t{n}": rng.choice(SIZES[: 4 if n == 0 else None]) for n in range(4)}
    tables, declarations = list(sizes), "".join(make_table(name, rows, database) for name, rows in sizes.items())
    for source, sql in (query() for _ in range(5)):
        if int(in_duckdb(f"select count(*) from (select 1 from {source} limit 50001)")[0][0]) > 50000:
            continue
        flags = ["--threads", rng.choice("123"), "--memory", rng.choice(["16k", "200k", "1g"])]
        if how == "submit":
            split = max(Path(name).stat().st_size for name in tables) // rng.choice([1, 2, 3]) + 50
            flags[:2] = ["--local", "--strategy", rng.choice(["auto", "reduce"]), "--reducers", rng.choice("1239")]
            flags += ["--fs", "file:///", "-D", f"mapreduce.input.fileinputformat.split.minsize={split}"]
        ours, theirs, checked = mrjoin(declarations + sql, *flags, how=how), in_duckdb(sql), checked + 1
        # DuckDB 2.0.1 now and then goes on past the limit.
        theirs = theirs[: 9 if "limit 9" in sql else None]
        if isinstance(ours, str) or (ours != theirs if "limit" in sql else sorted(ours) != sorted(theirs)):
            differences.append(
                f"seed {seed} {flags}: {sql}\n  mrjoin {len(ours)}: {ours!r:.200}\n  DuckDB {len(theirs)}: {theirs!r:.200}"
            )
conclude(differences, checked)
