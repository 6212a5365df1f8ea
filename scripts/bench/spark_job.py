"""What spark-submit runs: spark_job.py SCRIPT text|parquet OUTPUT. The script's last statement gives the rows."""

import sys
from pathlib import Path

from pyspark.sql import SparkSession

script, form, output = sys.argv[1:]
session = SparkSession.builder.getOrCreate()
rows = [session.sql(statement) for statement in Path(script).read_text().split(";") if statement.strip()][-1]
if form == "parquet":
    rows.write.parquet(output)
else:
    rows.write.csv(output, sep="\t", quote="", ignoreLeadingWhiteSpace=False, ignoreTrailingWhiteSpace=False)
session.stop()
