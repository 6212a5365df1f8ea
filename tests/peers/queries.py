"""Random queries in DuckDB, and in mrjoin as planned, as bound and as stages: queries.py FIRST_SEED COUNT run|submit.

Each seed has its own tables, and 20 queries. With `submit` the stages are jobs of Hadoop's local mode.
"""

import random
import re
import sys
from pathlib import Path

import duckdb
from common import conclude, mrjoin
from random_queries import Queries
from random_tables import SIZES, make_table

QUERIES_OF_A_SEED = 20
MOST_ROWS = 30000
MOST_REFUSED = 0.03


def in_words_of(peer, sql):
    return re.sub("«(.*?)¦(.*?)»", r"\2" if peer == "DuckDB" else r"\1", sql)


def in_duckdb(sql):
    sql = in_words_of("DuckDB", sql)
    sql = sql.replace("left semi", "semi").replace("left anti", "anti").replace("<=>", "is not distinct from")
    return [["NULL" if value is None else str(value) for value in row] for row in database.execute(sql).fetchall()]


def ways(rng, largest_file):
    """Each is a command, and its flags."""
    here = ["--threads", rng.choice("123"), "--memory", rng.choice(["16k", "1g"])]
    split = largest_file // rng.choice([1, 2, 3]) + 50
    stages = ["--strategy", rng.choice(["auto", "reduce"]), "--reducers", rng.choice("123"), "--fs", "file:///"]
    stages += ["-D", f"mapreduce.input.fileinputformat.split.minsize={split}"]
    if how == "submit":
        return [["submit", "--local", *stages]]
    return [["run", *here], ["run", "--unoptimised"], ["submit", "--in-process", *stages]]


def fault(sql, ours, theirs):
    if isinstance(ours, str):
        return ours
    is_ordered = sql.endswith(("limit 90", "offset 3", "x desc nulls first"))
    if (ours == theirs) if is_ordered else (sorted(ours) == sorted(theirs)):
        return None
    return f"mrjoin {len(ours)}: {sorted(ours)!r:.200}\n  DuckDB {len(theirs)}: {sorted(theirs)!r:.200}"


first, count, how = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
database, differences, checked, refused = duckdb.connect(config={"threads": 1}), [], 0, 0
for seed in range(first, first + count):
    rng = random.Random(seed)
    sizes = {f"t{n}": rng.choice(SIZES[: 5 if n == 0 else None]) for n in range(4)}
    declarations = "".join(make_table(rng, name, rows, database) for name, rows in sizes.items())
    queries, wanted = Queries(rng, sizes), checked + (QUERIES_OF_A_SEED if how == "run" else 2)
    while checked < wanted:
        counting, sql = queries.query()
        try:
            if int(in_duckdb(counting)[0][0]) > MOST_ROWS:
                continue
            theirs = in_duckdb(sql)
        except duckdb.NotImplementedException:
            continue
        checked, sql = checked + 1, in_words_of("Spark", sql)
        for command, *flags in ways(rng, max(Path(name).stat().st_size for name in sizes)):
            ours = mrjoin(declarations + sql, "--no-output-header", "--as-is", *flags, how=command)
            if isinstance(ours, str) and "is not supported" in ours:
                refused += 1
                break
            if found := fault(sql, ours, theirs):
                differences.append(f"seed {seed}, {command} {' '.join(flags)}: {sql}\n  {found}")
                break
print(f"{refused} were refused")
conclude(differences + ["too many were refused"] * (refused > MOST_REFUSED * checked), checked)
