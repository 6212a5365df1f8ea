"""Each line of functions.txt, with every choice of its arguments, in mrjoin and in real Spark.

Both must give the same text, or both must fail.
"""

import itertools
import logging
import math
import re
from pathlib import Path

from common import conclude, mrjoin, spark

CHOICES = {
    "s": ["''", "'a'", "' Ab c  '", "'åß€😀a'", "'a,b,,c'", "cast(null as string)"],
    "p": ["''", "'a'", "','", "'€'", "cast(null as string)"],
    "i": ["-9", "-1", "0", "1", "2", "9", "cast(null as int)"],
    "n": ["0", "-7", "2147483647", "9000000000", "2.5", "-0.125", "1e10", "-2.5e0", "cast(null as int)"],
    "f": ["cast('NaN' as double)", "cast('Infinity' as double)", "0e0", "-0e0", "1e-4", "123456789.5e0"],
    "d": ["date '2024-02-29'", "date '2027-01-03'", "date '1969-12-31'", "'2026-01-31'", "cast(null as date)"],
    "t": ["timestamp '2024-02-29 23:59:58.5'", "timestamp '1969-12-31 00:00:01'", "'2026-10-25 02:30:00'"],
}
ROWS = """(values (1, 1, 1.50, 2e0, 'b', true), (1, 2, 2.25, 4e0, 'a', false), (1, 3, null, 4e0, null, null),
(2, 4, -1.00, null, 'å', true), (null, 5, 0.10, 1e0, '', true), (3, 6, null, null, null, null)) t(k, o, m, x, s, b)"""


def spelt(template):
    kinds = re.findall(r"\{(\w)\}", template)
    form = re.sub(r"\{\w\}", "%s", template.replace("%", "%%"))
    return [form % choice for choice in itertools.product(*(CHOICES[kind] for kind in kinds))]


def in_spark(sql):
    try:
        return [["NULL" if value is None else value for value in row] for row in session.sql(sql).collect()]
    except Exception as error:  # noqa: BLE001
        return str(error)[:100]


def same(ours, theirs):
    """Logarithms and variances may differ in a double's last digits."""
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    try:
        return ours == theirs or (
            len(ours + theirs) > 18 and "." in ours and math.isclose(float(ours), float(theirs), rel_tol=1e-14)
        )
    except (TypeError, ValueError):
        return False


def compare(expressions, rest):
    """All at once, and in halves if that fails."""
    sql = "select " + ", ".join(f"cast({expression} as string)" for expression in expressions) + rest
    ours = mrjoin(sql)
    if len(expressions) == 1 or isinstance(ours, list):
        theirs = in_spark(sql)
        both_fail = isinstance(ours, str) and isinstance(theirs, str)
        if both_fail or (type(ours) is type(theirs) and same(sorted(ours), sorted(theirs))):
            return []
        if len(expressions) == 1:
            return [f"{expressions[0]}{rest[-12:]}: mrjoin {ours!r:.150}, Spark {theirs!r:.150}"]
    half = len(expressions) // 2
    return compare(expressions[:half], rest) + compare(expressions[half:], rest)


session, differences, checked = spark(), [], 0
logging.disable()
for line in Path(__file__).with_suffix(".txt").read_text().splitlines():
    if line and not line.startswith("#"):
        kind, _, template = line.rpartition(" :: ")
        expressions = [expression for part in template.split(" ; ") for expression in spelt(part)]
        rest = {
            "": "",
            "group": f" from {ROWS} group by k",
            "none": f" from {ROWS} where o < 0",
            "rows": f" from {ROWS}",
            "rollup": f" from {ROWS} group by k, b with rollup",
            "sets": f" from {ROWS} group by k, b grouping sets ((k), (b))",
        }
        differences += compare(expressions, rest[kind])
        checked += len(expressions)
conclude(differences, checked)
