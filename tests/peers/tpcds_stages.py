"""TPC-DS queries as stages, which must give the rows of `mrjoin run`: tpcds_stages.py in-process|yarn SCALE [NAME...].

Every join is shuffled. On YARN every other query has a job for each stage, and the others share one.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from common import conclude

sys.path.append(f"{os.environ['PROJECT']}/scripts/bench")
import tpcds
import tpch

place, scale, *names = sys.argv[1:]
declarations, queries = tpcds.tables(float(scale), "parquet")[0], tpcds.queries()
flags = [["--in-process", "--fs", "file:///", "--reducers", "3"]]
if place == "yarn":
    folder, copy = re.search(r"location '(.*)/", declarations)[1], f"hdfs:///tests/tpcds-{os.getpid()}"
    subprocess.run(f"hadoop fs -mkdir -p {copy} && hadoop fs -put {folder}/*.parquet {copy}", shell=True, check=True)
    declarations = declarations.replace(folder, copy)
    flags = [[], ["--reducers", "2", "-D", "mapreduce.job.ubertask.enable=false"]]


def rows(query, file, *command):
    """Returns the log."""
    with open(file, "w") as output:
        arguments = ["mrjoin", *command, "-e", declarations + query, "--output-delimiter", "tab"]
        ran = subprocess.run(arguments, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
    # At a small scale a count may be 0.
    if "division by zero" in ran.stderr:
        Path(file).write_text("division by zero")
    assert ran.returncode == 0 or "division by zero" in ran.stderr, f"{query}\n{ran.stderr}"
    return ran.stderr


def agree(query, flags):
    rows(query, "here", "run")
    log = rows(query, "there", "submit", "--strategy", "reduce", *flags)
    return "stage 1" in log and tpch.have_same_rows(Path("here"), Path("there"))


differences, with_rows = [], 0
for number, name in enumerate(names or queries):
    query, own = queries[name], flags[number % len(flags)]
    # A LIMIT may cut through ties.
    if not agree(query, own) and not agree(re.sub(r"(?i)limit\s+100\s*$", "", query), own):
        differences.append(f"query {name} {own}")
    with_rows += Path("here").stat().st_size > 0
print(f"{with_rows} have rows")
conclude(differences + ["most have no rows"] * (2 * with_rows < len(names or queries)), len(names or queries))
