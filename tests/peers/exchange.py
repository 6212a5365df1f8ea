"""A peer reads our ORC and Parquet, with every type, and we read its copy: exchange.py pyarrow|spark|hive [VERSION].

What the rows should be is what mrjoin prints of the query that made them, before any file is involved.
"""

import os
import subprocess
import sys
from pathlib import Path

from common import conclude, printed_by, spark

# Each column is NULL in some rows. There are enough rows for several groups of ORC's index.
COLUMNS = {
    "n int": "id",
    "b boolean": "id % 3 = 0",
    "tiny tinyint": "id % 256 - 128",
    "small smallint": "id - 20000",
    "big bigint": "cast(id as bigint) * id * id * if(id % 2 = 0, 1, -99)",
    "f float": "id / 4",
    "x double": "id / -8",
    "m decimal(9,2)": "id / 100 - 50",
    "wide decimal(38,10)": "cast(id as decimal(20,0)) * 123456789012345.0000000001",
    "s string": "concat('å', id)",
    "few string": "repeat('ab', id % 4)",
    "v varchar(9)": "concat('v', id % 500)",
    "bytes binary": "cast(concat('b', id) as binary)",
    "d date": "date_add('1960-01-01', id)",
    "t timestamp": "cast(concat(date_add('1960-01-01', id), ' 01:02:03.001', id % 1000) as timestamp)",
    "l array<int>": "slice(array(id, null, 3), 1, id % 4)",
    "p map<string,array<string>>": "map(concat('k', id % 5), array('x', null))",
    "r struct<a:int,l:array<struct<s:string>>>": "named_struct('a', nullif(id % 9, 0), 'l', array(named_struct('s', 'y')))",
}
VALUES = ", ".join(
    f"if(id % 29 = {number + 1}, null, cast({value} as {column.split()[1].replace('varchar(9)', 'string')})) as {column.split()[0]}"
    for number, (column, value) in enumerate(COLUMNS.items())
)
SOURCE = f"(select {VALUES} from (select cast(id as int) as id from range(25000)) ids) source"
FILTERS = [
    "n % 7 = 0",
    "n = 24001",
    "big < -1500000000000000",
    "m between -50 and -49.90",
    "wide > 3086000000000000000",
    "s = 'å12345'",
    "x < -3124",
    "d >= date '2028-06-01'",
    "t < timestamp '1960-01-09 01:02:03'",
    "few is null and n < 99",
]
FORMS = {"orc_zlib": "orc", "orc_snappy": "orc", "parquet_snappy": "parquet"}
END = "end of a query"


def declared(table, folder):
    form, codec = table.split("_")
    codec_property = "orc.compress" if form == "orc" else "parquet.compression"
    return (
        f"drop table if exists {folder}_{table}; create external table {folder}_{table} ({', '.join(COLUMNS)}) stored as {form} "
        f"location 'file:{Path.cwd() / folder / table}' tblproperties ('{codec_property}' = '{codec.upper()}');"
    )


def looks(relation):
    return "".join(f"select * from {relation} where {condition}; select '{END}';" for condition in FILTERS)


def results(printed):
    return [sorted(result.splitlines()) for result in printed.split(END + "\n")[:-1]]


def run(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def in_mrjoin(script):
    return run("mrjoin", "hive" if peer == "hive" else "spark-sql", "-S", "-e", script)


def in_hive(script):
    os.environ["HIVE_SETTINGS"] = "hive.optimize.index.filter=true"
    Path("script.hql").write_bytes(os.fsencode(script))
    return run(Path(os.environ["PROJECT"], "scripts/hive.sh"), sys.argv[2], "cli", "-S", "-f", "script.hql")


def in_spark(script):
    return printed_by(spark(**{"spark.sql.catalogImplementation": "hive"}), script)


def copy_by_pyarrow(table):
    """It has no SQL, so its copy shows what it read. A filter must find what it finds in the whole table."""
    from pyarrow import compute, dataset, orc, parquet

    files = dataset.dataset(f"ours/{table}", format=FORMS[table])
    whole = files.to_table()
    for condition in compute.field("n") == 24001, compute.field("s") == "å12345", compute.field("x") < -3124:
        assert files.to_table(filter=condition).to_pylist() == whole.filter(condition).to_pylist() != []
    Path("theirs", table).mkdir(parents=True)
    (orc if FORMS[table] == "orc" else parquet).write_table(whole, f"theirs/{table}/0")


def compare(reader, found):
    assert len(found) == len(FORMS) * len(FILTERS)
    names = [f"{reader}, {table} where {condition}" for table in FORMS for condition in FILTERS]
    for name, rows, wanted in zip(names, found, expected * len(FORMS)):
        if rows != wanted or not rows:
            yield f"{name}: {sorted(set(rows) - set(wanted))[:1]} for {sorted(set(wanted) - set(rows))[:1]}"


peer, os.environ["TZ"] = sys.argv[1], "UTC"
expected, differences = results(in_mrjoin(looks(SOURCE))), []
in_mrjoin("".join(f"{declared(table, 'ours')} insert into ours_{table} select * from {SOURCE};" for table in FORMS))
if peer == "pyarrow":
    for table in FORMS:
        copy_by_pyarrow(table)
else:
    script = "".join(
        f"{declared(table, 'ours')} {declared(table, 'theirs')} {looks(f'ours_{table}')}"
        f"insert overwrite table theirs_{table} select * from ours_{table};"
        for table in FORMS
    )
    differences += compare(peer, results((in_hive if peer == "hive" else in_spark)(script)))
of_theirs = "".join(declared(table, "theirs") + looks(f"theirs_{table}") for table in FORMS)
differences += compare("mrjoin", results(in_mrjoin(of_theirs)))
conclude(differences, len(FORMS) * len(FILTERS))
