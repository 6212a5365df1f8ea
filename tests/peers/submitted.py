"""TPC-H queries as jobs on YARN, which must give the rows of `mrjoin run`: submitted.py [NUMBER...].

Each runs twice, the second time without map-side joins. One table is Parquet, one ORC and the others text.
"""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import duckdb
import pyarrow.orc
from common import conclude, mrjoin

sys.path.append(f"{os.environ['PROJECT']}/scripts/bench")
import data
import tpch

SCALE = 0.05
FORMS = dict.fromkeys(tpch.TABLES, "text") | {"partsupp": "parquet", "orders": "orc"}
# Two mappers then share lineitem, which is otherwise the work of one task.
WAYS = [("-D", "mapreduce.input.fileinputformat.split.minsize=20000000"), ("--strategy", "reduce")]
folder = f"hdfs:///tests/tpch-{os.getpid()}"

os.mkdir("tables")
for name, form in FORMS.items():
    if form == "orc":
        pyarrow.orc.write_table(duckdb.sql(f"from '{data.generated(name, SCALE)}'").to_arrow_table(), f"tables/{name}")
    else:
        shutil.copy(data.stored(name, SCALE, form), f"tables/{name}")
subprocess.run(f"hadoop fs -mkdir -p /tests && hadoop fs -put tables {folder}", shell=True, check=True)
declarations = "".join(tpch.declaration(name, form, f"{folder}/{name}") for name, form in FORMS.items())


def compare(case):
    number, flags = case
    sql = declarations + tpch.queries()[number - 1]
    here, there = mrjoin(sql), mrjoin(sql, "--report", f"{number}{flags[0]}.json", *flags, how="submit")
    with open(f"{number}{flags[0]}.json") as report:
        has_jobs = '"mappers"' in report.read()
    is_right = isinstance(there, list) and here == there != [] and has_jobs
    return [] if is_right else [f"query {number} {flags}:\n  run {here!r:.300}\n  submit {there!r:.300}"]


cases = list(product(map(int, sys.argv[1:] or range(1, 23)), WAYS))
tpch.queries()
with ThreadPoolExecutor(2) as pool:
    conclude([difference for found in pool.map(compare, cases) for difference in found], len(cases))
