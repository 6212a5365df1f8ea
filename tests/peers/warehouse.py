"""Real Spark and mrjoin take turns on tables in a real metastore, on HDFS."""

import os
import re
import subprocess
import traceback
from pathlib import Path

from common import conclude, mrjoin, spark

site = Path(os.environ["HADOOP_CONF_DIR"], "hive-site.xml").read_text()
session = spark(
    **{
        "spark.sql.catalogImplementation": "hive",
        "spark.hadoop.hive.metastore.uris": re.search(r"thrift://[^<]*", site)[0],
        "spark.hadoop.hive.exec.dynamic.partition.mode": "nonstrict",
        "spark.sql.warehouse.dir": "/user/hive/warehouse",
    }
)


def run(script):
    for statement in script.split(";"):
        result = session.sql(statement)
    return result


def in_spark(sql):
    result = run(sql)
    rows = result.toDF(*(f"c{n}" for n in range(len(result.columns))))
    return sorted(
        [value or "NULL" * (value is None) for value in row]
        for row in rows.select(*(rows[c].cast("string") for c in rows.columns)).collect()
    )


def ours(sql, *flags):
    rows = mrjoin(sql, "--no-output-header", *flags)
    assert isinstance(rows, list), f"{sql}\n{rows}"
    return sorted(rows)


def agree(sql):
    assert ours(sql) == in_spark(sql) != [], f"{sql}\n{ours(sql)}\n{in_spark(sql)}"


def refused(sql, *words):
    said = mrjoin(sql)
    assert isinstance(said, str) and all(word in said for word in words), f"{sql}\n{said}"


def a_nightly_script_overwrites_one_partition():
    run("""create database shop; use shop;
        create table sales (product int, customer bigint, amount decimal(9,2), at timestamp) partitioned by (day string) stored as orc;
        insert into sales select id % 7, id % 5, id * 1.25, timestamp_seconds(1798761600 + id), concat('2027-01-0', 1 + id % 3) from range(300);
        create table products (id int, name string, tags array<string>) stored as parquet;
        insert into products select id, concat('p', id), array('x') from range(6);
        create table customers (id bigint, city string) stored as textfile;
        insert into customers values (0, 'Oslo'), (1, ''), (2, null), (3, 'Lund');
        create table report (name string, city string, total decimal(12,2), latest timestamp) partitioned by (day string) stored as parquet;
        insert into report values ('old', 'old', 1, null, '2027-01-01'), ('old', 'old', 1, null, '2027-01-02');
        create table expected like report; insert into expected select * from report""")
    script = """use shop; set hive.exec.parallel=true;
        insert overwrite table ${target} partition (day = '${day}')
        select p.name, c.city, sum(amount), max(at) from sales s join products p on s.product = p.id
        left join shop.customers c on s.customer = c.id where s.day = '${day}' group by p.name, c.city"""
    for day in "2027-01-02", "2027-01-03":
        assert ours(script, "--hivevar", f"day={day}", "--hivevar", "target=report") == []
        run(script.replace("${day}", day).replace("${target}", "expected"))
        assert in_spark("refresh table report; select * from report") == in_spark("select * from expected")
    # Hive's own reader, which cannot read the decimals in the partition that Spark wrote.
    expected = in_spark("select * from expected where day > '2027-01-01'")
    run("set spark.sql.hive.convertMetastoreParquet=false")
    assert in_spark("select * from report where day > '2027-01-01'") == expected
    run("reset spark.sql.hive.convertMetastoreParquet")
    agree("select * from shop.report")


def dynamic_partitions_are_escaped_and_registered():
    run("create external table shop.odd (n int) partitioned by (kind string, m int) stored as parquet location '/odd'")
    rows = "(values (1, '../x', 1), (2, 'a/b', 1), (3, 'a b=%:', 2), (4, '', null), (5, null, null), (6, 'a+b', 3)) t"
    for _ in range(2):
        assert ours(f"insert overwrite table shop.odd partition (kind, m) select * from {rows}") == []
    assert len(in_spark("show partitions shop.odd")) == 5
    assert in_spark("select n from shop.odd where kind in ('../x', 'a/b', 'a b=%:', 'a+b')") == [
        ["1"],
        ["2"],
        ["3"],
        ["6"],
    ]
    agree("select * from shop.odd")
    agree("select * from shop.odd where kind = 'a/b'")
    # As after a crash between the files and the metastore.
    run("alter table shop.odd drop partition (kind='a+b', m=3)")
    assert ours("insert overwrite table shop.odd partition (kind='a+b', m='03') select 7") == []
    assert in_spark("refresh table shop.odd; select n from shop.odd where m = 3") == [["7"]]


def partitions_have_their_own_places_and_formats():
    run("""create table shop.mixed (n int, s string) partitioned by (p int) row format delimited fields terminated by ',';
        alter table shop.mixed add partition (p=2) location '/elsewhere';
        insert into shop.mixed values (1, 'a', 1), (2, 'b', 2);
        insert overwrite directory '/as-orc' stored as orc select 3 as n, 'c' as s""")
    assert ours("insert overwrite table shop.mixed partition (p=2) select 4, 'd'") == []
    assert subprocess.check_output(["hadoop", "fs", "-cat", "/elsewhere/part-*"]) == b"4,d\n"
    # A partition keeps the format that its table had when it was added.
    run("alter table shop.mixed set serdeproperties ('field.delim'='|'); insert into shop.mixed values (5, 'e', 5)")
    assert ours("select * from shop.mixed") == [["1", "a", "1"], ["4", "d", "2"], ["5", "e", "5"]]
    refused("insert into table shop.mixed partition (p=1) select 1, 'x'", "another format")
    assert ours("insert overwrite table shop.mixed partition (p=1) select 1, 'x'") == []
    assert in_spark("refresh table shop.mixed; select * from shop.mixed where p = 1") == [["1", "x", "1"]]
    assert ours("select * from 'hdfs:///as-orc'") == [["3", "c"]]


def views_and_printed_declarations():
    run("use shop; create view dear as select product, sum(amount) as total from sales group by product; use default")
    agree("select * from shop.dear where total > 100")
    for table in "sales", "customers":
        printed = run(f"show create table shop.{table} as serde").first()[0]
        place = f"--table=shop.{table}=hdfs:///user/hive/warehouse/shop.db/{table}"
        assert ours(f"{printed}; select * from shop.{table}", place, "--metastore=thrift://127.0.0.1:1") == in_spark(
            f"select * from shop.{table}"
        )


def what_cannot_be_done_is_refused_by_name():
    run("""create table shop.buckets (n int) clustered by (n) into 2 buckets stored as parquet;
        create table shop.acid (n int) clustered by (n) into 2 buckets stored as orc tblproperties ('transactional'='true');
        create table shop.seq (n int) stored as sequencefile""")
    refused("insert overwrite table shop.buckets select 1", "bucketed")
    refused("select * from shop.acid", "transactional")
    refused("select * from shop.seq", "SequenceFile")
    refused("select * from shop.produts", "nearest is products")


def run_changes_no_definition():
    run("create external table shop.logs (n int) partitioned by (day string) stored as textfile location '/logs'")
    subprocess.run("hadoop fs -mkdir /logs/day=2 && echo 7 | hadoop fs -put - /logs/day=2/f", shell=True, check=True)
    assert ours("select * from shop.logs") == []
    assert ours("msck repair table shop.logs; select * from shop.logs") == [["7", "2"]]
    assert in_spark("show partitions shop.logs") == []
    anew = "create table shop.customers (s string) stored as parquet location 'hdfs:///user/hive/warehouse/shop.db/customers'"
    refused(f"drop table shop.customers; {anew}; insert overwrite table shop.customers select 'x'", "mrjoin hive")
    agree("select * from shop.customers")


def what_spark_keeps_in_properties_counts():
    run("""use shop; create table base (buyer string, seller string) using parquet; create view deal as select * from base;
        drop table base; create table base (seller string, buyer string) using parquet; insert into base values ('s', 'b');
        create table padded (c char(4)) using parquet partitioned by (p char(3)); insert into padded values ('ab', 'x');
        create table defaulted (n int, status string default 'new') using parquet; use default""")
    agree("select buyer, seller from shop.deal")
    agree("select length(c), c = 'ab ', c like 'ab', p from shop.padded where p = 'x'")
    refused("select * from shop.defaulted", "DEFAULT")


def statistics_do_not_outlive_the_rows():
    run(
        "create table shop.counted (n int) stored as parquet; insert into shop.counted values (1); analyze table shop.counted compute statistics"
    )
    assert "1 rows" in str(in_spark("describe extended shop.counted"))
    assert ours("insert overwrite table shop.counted select 1 union all select 2") == []
    assert "1 rows" not in str(in_spark("describe extended shop.counted"))


def every_flat_type_from_every_writer():
    """With dates and times from before the Gregorian calendar, and beyond nanoseconds' reach."""
    run("""create or replace temporary view flat as select id % 2 = 0 as b, cast(id as tinyint) as t, cast(id * 99 as smallint) as s, cast(id as int) as i,
        id * 9000000000 as l, cast(id / 4 as float) as f, id / 3e0 as d, cast(id / -8 as decimal(5,3)) as m, cast(id * 1e20 as decimal(38,4)) as w,
        concat('å', id) as x, cast(moment as date) as day, cast(moment as timestamp) as moment from values (1, '0001-01-01 00:00:00'),
        (2, '1582-10-04 12:00:00.5'), (3, '1500-03-01 01:02:03'), (4, '9999-12-31 23:59:59.999999'), (5, '1969-12-31 23:59:58.25'),
        (6, '2026-07-01 12:00:00'), (null, null) t(id, moment)""")
    expected, legacy = (
        in_spark("select * from flat"),
        ["datetimeRebaseModeInWrite=LEGACY", "int96RebaseModeInWrite=LEGACY"],
    )
    writers = [
        (f"using parquet options (compression '{codec}')", [])
        for codec in ("snappy", "gzip", "zstd", "lz4", "lz4_raw", "none")
    ]
    writers += [
        (f"using orc options (compression '{codec}')", []) for codec in ("snappy", "zlib", "zstd", "lz4", "lzo", "none")
    ]
    writers += [
        ("using parquet", legacy),
        ("using parquet", ["outputTimestampType=TIMESTAMP_MICROS", "writeLegacyFormat=true"]),
    ]
    writers += [("stored as parquet", []), ("stored as orc", [])]
    run("set spark.sql.hive.convertMetastoreInsertDir=false")
    for number, (writer, settings) in enumerate(writers):
        run(
            "".join(f"set spark.sql.parquet.{setting};" for setting in settings)
            + f"insert overwrite directory '/flat/{number}' {writer} select * from flat"
        )
        assert ours(f"select * from 'hdfs:///flat/{number}'") == expected, (
            writer,
            settings,
            ours(f"select * from 'hdfs:///flat/{number}'"),
            expected,
        )
        assert ours(f"select i from 'hdfs:///flat/{number}' where day = date '0001-01-01'") == [["1"]]
        for setting in settings:
            run(f"reset spark.sql.parquet.{setting.split('=')[0]}")
    assert ours("insert overwrite directory 'hdfs:///flat/ours' stored as parquet select * from 'hdfs:///flat/0'") == []
    assert (
        in_spark("set spark.sql.parquet.datetimeRebaseModeInRead=CORRECTED; select * from parquet.`/flat/ours`")
        == expected
    )
    agree_in_zone = "set time zone 'Europe/Oslo'; select moment from {} where i = 6"
    assert (
        ours(agree_in_zone.format("'hdfs:///flat/0'"))
        == in_spark(agree_in_zone.format("parquet.`/flat/0`"))
        == [["2026-07-01 14:00:00"]]
    )
    run("set time zone 'UTC'")


def orc_from_other_time_zones():
    zones = session._jvm.java.util.TimeZone
    for zone in "Asia/Shanghai", "GMT+08:00", "America/Los_Angeles", "CTT":
        zones.setDefault(zones.getTimeZone(zone))
        folder = f"/zones/{re.sub(r'[^a-zA-Z]', '', zone)}"
        times = ["0001-01-01 00:00:00", "2026-01-01 01:02:03", "2026-07-01 01:02:03"]
        run(f"""set time zone '{zone}'; insert overwrite directory '{folder}' using orc
            select 1 as n, cast(t as timestamp) as t from values ('{"'), ('".join(times)}') v(t)""")
        assert ours(f"select sum(n) from 'hdfs://{folder}'") == [["3"]]
        found = ours(f"select t from 'hdfs://{folder}'")
        assert found == [[time] for time in times], (zone, found)


CHECKS = [
    a_nightly_script_overwrites_one_partition,
    dynamic_partitions_are_escaped_and_registered,
    partitions_have_their_own_places_and_formats,
    views_and_printed_declarations,
    what_cannot_be_done_is_refused_by_name,
    run_changes_no_definition,
    what_spark_keeps_in_properties_counts,
    statistics_do_not_outlive_the_rows,
    every_flat_type_from_every_writer,
    orc_from_other_time_zones,
]
failures = []
for check in CHECKS:
    try:
        check()
    except Exception:  # noqa: BLE001
        failures.append(traceback.format_exc()[:2500])
conclude(failures, len(CHECKS))
