"""Tables USING csv, json and text, with and without a list of columns, in real Spark and in `mrjoin spark-sql`."""

import os
import subprocess
from pathlib import Path

from common import conclude, printed_by, spark

FILES = {
    "plain.csv": '1,a\n\n2,\n3,""\n4,NA\n5,"NA"\n6," x, y "\n7\n',
    "typed.csv": "n,big,huge,x,day,at,flag,zip,word,none\n"
    "1,1,1,1,2026-01-02,2026-01-02,true,02134,1,\n"
    "-2,9000000000,123456789012345678901234,2.5,2026-03-04,2026-01-02T03:04:05.500Z,FALSE,10001,x,\n",
    "semi.csv": 'a b;"c;d"\n1;"say \\"hi\\""\n',
    "lines.json": '{"b": 1, "a": {"y": [1, 2.5], "x": null}, "mixed": 1, "empty": {}}\n\n{"c": [{"p": true}, {"q": "s"}], "mixed": "x", "b": 2}\n',
}
VIEWS = [
    "(n int, s string) using csv options (path 'HERE/plain.csv')",
    "(n int, s string) using csv options (path 'HERE/plain.csv', nullValue 'NA')",
    "using csv options (path 'HERE/plain.csv')",
    "using csv options (path 'HERE/typed.csv', header 'true')",
    "using csv options (path 'HERE/typed.csv', header 'true', inferSchema 'true')",
    "using csv options (path 'HERE/semi.csv', header 'true', sep '\\073')",
    "using json options (path 'HERE/lines.json')",
    "using text options (path 'HERE/plain.csv')",
]
ROW = "select 1 as n, ' x ' as padded, '' as empty, string(null) as none, 'a,\"b' as quoted, 1.50 as m, date '2026-01-02' as day, timestamp '2026-01-02 03:04:05.5' as at"
FORMATS = ["csv", "csv options (header 'true', sep '|', nullValue 'NA')", "json"]


def in_mrjoin(script):
    ran = subprocess.run(["mrjoin", "spark-sql", "-S", "-e", script], capture_output=True, text=True, check=False)
    return ran.stdout + ran.stderr


def written(run, folder, form):
    run(f"insert overwrite directory '{Path.cwd() / folder}' using {form} {ROW}")
    return "".join(path.read_text() for path in sorted(Path(folder).glob("part-*")))


os.environ["TZ"] = "UTC"
for name, text in FILES.items():
    Path(name).write_text(text)
session, pairs = spark(), []
for view in VIEWS:
    script = f"create or replace temporary view v {view}; describe v; select * from v".replace("HERE", str(Path.cwd()))
    pairs.append(
        (
            view,
            *(
                [line.split() for line in text.splitlines()]
                for text in (in_mrjoin(script), printed_by(session, script))
            ),
        )
    )
for form in FORMATS:
    pairs.append(
        (form, written(in_mrjoin, "ours", form), written(lambda sql: printed_by(session, sql), "theirs", form))
    )
conclude(
    [f"{name}:\n  mrjoin {ours!r}\n  Spark  {theirs!r}" for name, ours, theirs in pairs if ours != theirs], len(pairs)
)
