"""pipeline.hql under a real engine and under mrjoin, on HDFS with a metastore: pipeline.py hive|spark-sql 2|3|4 ZONE.

Each has a database of its own. Hive and Spark must then find the same in both.
"""

import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

from common import conclude, printed_by, spark

RAW = {
    "2027-01-01": "1,Ann,12.50,2027-01-01 10:00:00,tea|jam\n2, ann ,n/a,2027-01-01 23:59:59.5,tea\nx,Bo,1,,\n3,Bo,2\n",
    "2027-01-02": "4,Bo,7.255,1950-01-01 00:00:00,\\N\n5,\\N,30,yesterday,jam\n6,Åsa,1e1,2027-07-01 00:30:00,a|b|a,more\n",
    "2027-01-03": "7,Cy,0.10,2027-01-03 04:05:06.789,tea\n8,ANN,99999999,2027-01-03 00:00:00,|\n",
}
# The first day is a backfill, and the last is run again.
DAYS = ["2027-01-03", "2027-01-01", "2027-01-02", "2027-01-02"]
TABLES = ["raw_orders", "orders", "buyers", "runs", "items", "dear"]
LOOKS = [
    "show tables",
    "show partitions orders",
    "show partitions raw_orders",
    *(f"{look} {table}" for table in TABLES for look in ("describe", "select * from")),
    "select count(*) from runs",
    "select id from orders where placed > timestamp '2027-01-01 12:00:00' and amount < 11",
]
END = "end of a look"
HIVE = f"{os.environ['PROJECT']}/scripts/hive.sh"
SCRIPT = Path(__file__).with_suffix(".hql")

engine, version, zone = sys.argv[1:]
port = int(os.environ["FS"].rpartition(":")[2]) + 16
settings = {"hive.metastore.warehouse.dir": f"{os.environ['FS']}/warehouse"}
if version == "4":
    settings["hive.metastore.warehouse.external.dir"] = f"{os.environ['FS']}/external"
if is_secure := "KRB5CCNAME" in os.environ:
    settings["hive.metastore.sasl.enabled"] = "true"
    settings["hive.metastore.kerberos.principal"] = "hadoop/_HOST@MRJOIN.TEST"
    settings["hive.metastore.kerberos.keytab.file"] = str(Path("cluster/hadoop.keytab").resolve())
os.environ |= {"TZ": zone, "HIVE_CONF_DIR": str(Path(f"hive-{version}/cli-conf").resolve())}
time.tzset()
temporary = "TABLE" if engine == "hive" else "VIEW"
variables = {"create_temporary": f"CREATE TEMPORARY {temporary}", "drop_temporary": f"DROP {temporary}"}


def with_settings(more):
    return os.environ | {"HIVE_SETTINGS": " ".join(f"{name}={value}" for name, value in (settings | more).items())}


def output_of(command, **options):
    ran = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert ran.returncode == 0, f"{command}\n{ran.stderr[-3000:]}"
    return ran.stdout


def in_hive(script):
    Path("hive.hql").write_text(script)
    uris = {"hive.metastore.uris": f"thrift://hadoop01:{port}", "hive.exec.scratchdir": "/tmp/hive"}
    return output_of([HIVE, version, "cli", "-S", "-f", "hive.hql"], env=with_settings(uris))


def in_spark(script):
    return printed_by(session, script)


def in_mrjoin(*arguments):
    return output_of(["mrjoin", engine, "-S", *arguments])


def filled(**own):
    return re.sub(r"\$\{(\w+)\}", lambda name: (variables | own)[name[1]], SCRIPT.read_text())


def compare(reader, read, looks=LOOKS, others=None):
    """`read` looks at both databases, unless `others` is to look at theirs."""
    script = "".join(f"{look};\nselect '{END}';\n" for look in looks)
    both = f"use ours; {script}", f"use theirs; {script}"
    parts = (read(both[0]) + others(both[1]) if others else read("".join(both))).split(END + "\n")[:-1]
    seen = [sorted(filter(None, part.splitlines())) for part in parts]
    pairs = zip(looks, seen[: len(looks)], seen[len(looks) :], strict=True)
    return [f"{reader}, {look}:\n  ours   {a}\n  theirs {b}" for look, a, b in pairs if a != b or not a]


metastore = subprocess.Popen([HIVE, version, "metastore", str(port)], env=with_settings({}), stdout=subprocess.DEVNULL)
try:
    for day, rows in RAW.items():
        Path(f"raw/orders/day={day}").mkdir(parents=True)
        Path(f"raw/orders/day={day}/part").write_text(rows)
    output_of(["hadoop", "fs", "-put", "raw", "/"])
    while socket.socket().connect_ex(("127.0.0.1", port)):
        assert metastore.poll() is None, "the metastore has ended"
        time.sleep(0.2)
    # Spark's own client cannot talk to the metastore of Hive 4.0.1.
    has_spark = version != "4"
    if has_spark:
        of_spark = {"spark.sql.catalogImplementation": "hive", "spark.sql.session.timeZone": zone}
        of_spark["spark.sql.warehouse.dir"] = settings["hive.metastore.warehouse.dir"]
        of_spark["spark.sql.parquet.int96RebaseModeInRead"] = "CORRECTED"
        of_spark |= {f"spark.hadoop.{name}": value for name, value in settings.items() if is_secure}
        session = spark(**of_spark, **{"spark.hadoop.hive.metastore.uris": f"thrift://hadoop01:{port}"})
    in_engine = in_hive if engine == "hive" else in_spark
    in_engine("".join(filled(db="theirs", day=day) for day in DAYS))
    if engine != "hive":
        in_hive("show databases;")
    for day in DAYS:
        given = variables | {"db": "ours", "day": day}
        in_mrjoin("-f", SCRIPT, *(f"--hivevar={name}={value}" for name, value in given.items()))

    rows = [look for look in LOOKS if not look.startswith("describe")]
    differences = compare(engine, in_engine)
    differences += compare("mrjoin", lambda script: in_mrjoin("-e", script), rows, in_engine)
    differences += compare(
        "mrjoin, of theirs", lambda script: in_mrjoin("-e", script.replace("use ours", "use theirs")), rows, in_engine
    )
    if engine != "hive":
        # Under Kerberos, Hive's local jobs need Hadoop's native library, which the test cluster lacks.
        differences += compare("hive", in_hive, LOOKS[:-2] if is_secure else LOOKS)
    elif has_spark:
        differences += compare("spark", in_spark)
finally:
    metastore.kill()
conclude(differences, len(LOOKS))
