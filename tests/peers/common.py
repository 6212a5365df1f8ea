"""Running mrjoin and real Spark, for the scripts beside this one."""

import os
import subprocess
import sys


def mrjoin(sql, *flags, how="run"):
    """The rows as lists of text, or the error as text."""
    command = ["mrjoin", how, "-q", "-f", "-", "--fill", "NULL", "--output-delimiter", "tab", *flags]
    ran = subprocess.run(command, input=sql, capture_output=True, text=True, check=False)
    assert ran.returncode != 101, f"{sql}\n{ran.stderr}"
    return ran.stderr if ran.returncode else [line.split("\t") for line in ran.stdout.split("\n")[:-1]]


def spark(**settings):
    from pyspark.sql import SparkSession

    os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    usual = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.shuffle.partitions": "1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    return SparkSession.builder.master("local[1]").config(map=usual | settings).getOrCreate()


def printed_for(session, statement):
    """What spark-sql would print, by the code that it prints with."""
    plan = session.sql(statement)._jdf.queryExecution().executedPlan()
    lines = session._jvm.org.apache.spark.sql.execution.HiveResult.hiveResultString(plan)
    return lines.mkString("", "\n", "\n") if lines.nonEmpty() else ""


def printed_by(session, script):
    return "".join(printed_for(session, statement) for statement in filter(str.strip, script.split(";")))


def conclude(differences, checked):
    print(*differences[:60], sep="\n")
    print(f"{len(differences)} of {checked} differ")
    sys.exit(1 if differences or not checked else 0)
