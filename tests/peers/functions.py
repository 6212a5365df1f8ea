"""Each line of functions.txt, with every choice of its arguments, in mrjoin and in a real engine: functions.py spark|hive.

mrjoin is given the arguments as constants, and as columns. All must give the same text. If the engine fails, mrjoin
must too, and the expression must say with a `!` that it expects this. What Hive does not know at all is left out.
"""

import itertools
import logging
import math
import os
import re
import subprocess
import sys
from pathlib import Path

from common import conclude, printed_for, spark

CHOICES = {
    "s": ["''", "'a'", "' Ab c  '", "'åß€😀a'", "'a,b,,c'", "cast(null as string)"],
    "p": ["''", "'a'", "','", "'€'", "cast(null as string)"],
    "i": ["-9", "-1", "0", "1", "2", "9", "cast(null as int)"],
    "n": ["0", "-7", "2147483647", "9000000000", "2.5", "-0.125", "1e10", "-2.5e0", "cast(null as int)"],
    "f": ["cast('NaN' as double)", "cast('Infinity' as double)", "0e0", "-0e0", "1e-4", "123456789.5e0"],
    "d": ["date '2024-02-29'", "date '2027-01-03'", "date '1969-12-31'", "'2026-01-31'", "cast(null as date)"],
    "t": ["timestamp '2024-02-29 23:59:58.5'", "timestamp '1969-12-31 00:00:01'", "'2026-10-25 02:30:00'"],
    "x": ["''", "' 12 '", "'1.5'", "'1e2'", "'12x'", "'+7'", "'n'", "'2026-2-3'", "'2026-02-03 04:05'", "'2026'"],
    "u": ["'http://u@h.org:80/a/b?j=1&k=%20#r'", "'h.org'", "cast(null as string)"],
    "j": ["""'{"a": 1, "b": [1, 2], "c": {"d": "x"}}'""", "'[1, 2]'", "'{'", "cast(null as string)"],
    "a": ["array(3, 1, 1, 2)", "array(1, cast(null as int))"],
}
ROWS = [
    "1 as k, 1 as o, 1.50 as m, 2e0 as x, 'b' as s, true as b",
    "1, 2, 2.25, 4e0, 'a', false",
    "1, 3, null, 4e0, null, null",
    "2, 4, -1.00, null, 'å', true",
    "null, 5, 0.10, 1e0, '', true",
    "3, 6, null, null, null, null",
]
TABLE = "(" + " union all ".join(f"select {row}" for row in ROWS) + ") t"
RESTS = {
    "": "",
    "group": f" from {TABLE} group by k",
    "none": f" from {TABLE} where length(s) > 9",
    "rows": f" from {TABLE}",
    "rollup": f" from {TABLE} group by k, b with rollup",
    "sets": f" from {TABLE} group by k, b grouping sets ((k), (b))",
}
END = "end of a query"
QUERIES_OF_A_SHELL = 200


class Check:
    """One expression, with some choices of its arguments."""

    def __init__(self, kind, template, choices=None):
        self.kind, self.template, self.may_fail = kind, template.lstrip("!"), template.startswith("!")
        letters = re.findall(r"\{(\w)\}", template)
        self.choices = choices or list(itertools.product(*(CHOICES[letter] for letter in letters)))

    def one_by_one(self):
        return [Check(self.kind, "!" * self.may_fail + self.template, [choice]) for choice in self.choices]

    def sql(self, as_columns=False):
        if self.kind == "from":
            return f"select v from {self.template}"
        values = sorted({value for choice in self.choices for value in choice})
        names = {value: f"c{number}" if as_columns else value for number, value in enumerate(values)}
        form = re.sub(r"\{\w\}", "%s", self.template.replace("%", "%%"))
        items = ", ".join(form % tuple(names[value] for value in choice) for choice in self.choices)
        if as_columns and values:
            return f"select {items} from (select {', '.join(f'{value} as {names[value]}' for value in values)}) t"
        return f"select {items}{RESTS[self.kind]}"


def rows_of(text):
    return sorted(line.split("\t") for line in text.split("\n")[:-1])


def in_mrjoin(sql):
    """Its rows, or its error as text."""
    command = ["mrjoin", "hive" if engine == "hive" else "spark-sql", "-S"]
    ran = subprocess.run(
        command, input=sql, capture_output=True, text=True, check=False, env=os.environ | {"TZ": "UTC"}
    )
    assert ran.returncode != 101, f"{sql}\n{ran.stderr}"
    return ran.stderr if ran.returncode else rows_of(ran.stdout)


def in_spark(queries):
    def printed(sql):
        try:
            return rows_of(printed_for(session, sql))
        except Exception:  # noqa: BLE001
            return None

    return [printed(sql) for sql in queries]


def in_hive(queries):
    """Every query has a row, so one that printed nothing has failed."""
    if len(queries) > QUERIES_OF_A_SHELL:
        return in_hive(queries[:QUERIES_OF_A_SHELL]) + in_hive(queries[QUERIES_OF_A_SHELL:])
    # The shell would end a statement at a semicolon in a string.
    queries = (sql.replace(";", r"\073") for sql in queries)
    Path("queries.hql").write_text("".join(f"{sql};\nselect '{END}';\n" for sql in queries))
    command = [Path(os.environ["PROJECT"], "scripts/hive.sh"), "3", "cli", "-S", "-f", "queries.hql"]
    settings = os.environ | {"TZ": "UTC", "HIVE_SETTINGS": "hive.cli.errors.ignore=true"}
    with open("hive.log", "a") as log:
        ran = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=log, text=True, check=False, env=settings, timeout=600
        )
    printed = ran.stdout
    return [rows_of(text) or None for text in printed.split(END + "\n")[:-1]]


def same(ours, theirs):
    """Logarithms and variances may differ in a double's last digits. Hive prints a constant without zeros at its end."""
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    if ours == theirs:
        return True
    try:
        is_long = len(ours + theirs) > 18 and "." in ours
        is_shortened = engine == "hive" and re.fullmatch(rf"-?{re.escape(theirs)}\.?0*", ours) and "." in ours
        if is_shortened and float(ours) == float(theirs):
            return True
        return is_long and math.isclose(float(ours), float(theirs), rel_tol=1e-14)
    except (TypeError, ValueError):
        return False


def fault(check, theirs):
    for ours in (in_mrjoin(check.sql(as_columns)) for as_columns in (False, True)):
        has_failed = isinstance(ours, str)
        if theirs is None and engine == "spark" and not (has_failed and check.may_fail):
            return f"{check.sql():.170}: Spark fails, and mrjoin gives {ours!r:.150}"
        # Hive wraps around.
        is_an_overflow = engine == "hive" and has_failed and "overflow" in ours
        if theirs is not None and not same(ours, theirs) and not is_an_overflow:
            return f"{check.sql():.170}: mrjoin {ours!r:.150}, {engine} {theirs!r:.150}"
    return None


engine, differences, checked = sys.argv[1], [], 0
session, in_engine = (spark(), in_spark) if engine == "spark" else (None, in_hive)
logging.disable()
checks = []
for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
    kind, _, templates = line.rpartition(" :: ")
    for template in templates.split(" ; ") if line and not line.startswith("#") else []:
        # After ~, Hive 3.1 has another result, which the manual lists. After ^, Spark lacks the function.
        if not template.startswith("~" if engine == "hive" else "^"):
            checks.append(Check(kind, template.lstrip("~^")))
while checks:
    results, again = in_engine([check.sql() for check in checks]), []
    for check, theirs in zip(checks, results, strict=True):
        is_unknown_to_hive = engine == "hive" and theirs is None
        found = None if is_unknown_to_hive else fault(check, theirs)
        if len(check.choices) > 1 and (found or theirs is None) and (not is_unknown_to_hive or check.may_fail):
            again += check.one_by_one()
        elif not is_unknown_to_hive:
            differences += [found] if found else []
            checked += len(check.choices)
    checks = again
conclude(differences, checked)
