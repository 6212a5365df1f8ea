"""Parquet and ORC from pyarrow and DuckDB: columnar.py NAME runs one of these functions."""

import datetime
import json
import random
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as arrow
from common import mrjoin
from pyarrow import orc, parquet

WRITERS = {"parquet": parquet.write_table, "orc": orc.write_table}


def write(path, columns, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    WRITERS[path.rsplit(".")[-1]](arrow.table(columns), path, **options)


def gives(sql, expected, *flags):
    rows = mrjoin(sql, "--no-output-header", *flags)
    assert sorted(map(" ".join, rows)) == sorted(expected), f"{sql}\n{rows}"


def refused(sql, *words):
    said = mrjoin(sql)
    assert isinstance(said, str) and all(word in said for word in words), f"{sql}\n{said}"


def flags(*arguments):
    return subprocess.check_output(["mrjoin", "run", "-q", *arguments], text=True).splitlines()


def types():
    early = datetime.datetime(1, 1, 1, 0, 0, 1)
    for codec in "snappy", "gzip", "brotli", "zstd", "lz4", "none":
        write("c.parquet", {"n": [1, None], "s": ["å" * 20, ""]}, compression=codec, data_page_version="2.0")
        gives("select * from 'c.parquet'", ["1 " + "å" * 20, "NULL "])
    write("large.parquet", {"n": range(5_000_000)}, compression="none", use_dictionary=False, row_group_size=5_000_000)
    gives("select max(n) from 'large.parquet'", ["4999999"])
    unsigned = {str(bits): arrow.array([2**bits - 1], f"uint{bits}") for bits in (8, 16, 32, 64)}
    write(
        "u.parquet",
        unsigned
        | {"b": arrow.array([b"ab"], arrow.binary(2)), "none": [None], "ns": arrow.array([-1], arrow.timestamp("ns"))},
    )
    gives(
        "select * from 'u.parquet' where `32` > 5",
        ["255 65535 4294967295 18446744073709551615 ab NULL 1969-12-31 23:59:59.999999"],
    )
    write("96.parquet", {"t": [early]}, use_deprecated_int96_timestamps=True)
    gives("select * from '96.parquet'", ["0001-01-01 00:00:01"])
    write("ns.orc", {"t": arrow.array([1_000_000_001], arrow.timestamp("ns")), "d": [early.date()]})
    gives("select * from 'ns.orc'", ["1970-01-01 00:00:01 0001-01-01"])
    write("born.orc", {"t": [early.replace(year=1965, microsecond=250000)]})
    gives("select * from 'born.orc'", ["1965-01-01 00:00:01.25"])
    write("big.orc", {"n": [-(2**63), 2**63 - 1, 0, 2**62] * 5 + list(range(2**63 - 50, 2**63, 7))})
    gives("select min(n), max(n), count(*) from 'big.orc'", [f"{-(2**63)} {2**63 - 1} 28"])
    duckdb.sql(
        "copy (select 1 as n, 1.5::decimal(4,1) as m, [1] as l, {'a': 1} as s, time '01:00' as t, 'z' as z) to 'duck.parquet'"
    )
    gives("select n, m, z from 'duck.parquet'", ["1 1.5 z"])
    gives("select l[0], s.a from 'duck.parquet'", ["1 1"])
    refused("select t from 'duck.parquet'", "duck.parquet", "time")
    write("bytes.parquet", {"s": [b"old hive"]})
    gives("create table t (s string) stored as parquet location 'bytes.parquet'; select upper(s) from t", ["OLD HIVE"])


def rare_forms():
    identifier = "123e4567-e89b-12d3-a456-426614174000"
    duckdb.sql(f"copy (select '{identifier}'::uuid as u) to 'u.parquet'")
    gives(f"select u from 'u.parquet' where u = '{identifier}'", [identifier])

    table = {
        "n": range(-5, 3000),
        "s": [f"v{n % 7}" for n in range(3005)],
        "m": [Decimal("1.5"), Decimal("-22.25")] * 1502 + [None],
    }
    write("old.orc", table, file_version="0.11", dictionary_key_size_threshold=1, compression="uncompressed")
    sql, expected = "select sum(n), max(s), sum(m) from '{}' where n > -2", ["4498499 v6 -31125.00"]
    gives(sql.format("old.orc"), expected)
    # The postscript says how long the stripes' statistics are, in its fifth field. A tag that is unknown hides it.
    whole = Path("old.orc").read_bytes()
    start = len(whole) - 1 - whole[-1]
    Path("bare.orc").write_bytes(whole[:start] + replaced_once(whole[start:], b"\x0b\x28", b"\x0b\x78"))
    gives(sql.format("bare.orc"), expected)
    # Hive 0.11 gave a decimal neither precision nor scale.
    Path("unbounded.orc").write_bytes(replaced_once(whole, b"\x28\x04\x30\x02", b"\x78\x04\x78\x02"))
    gives("select cast(sum(m) as decimal(9,2)) from 'unbounded.orc'", ["-31166.50"])

    # parquet-cpp ordered decimals as unsigned or signed bytes, and so its bounds are wrong.
    write(
        "m.parquet",
        {"m": [Decimal(m) for m in ("1.00", "2.00", "0.50", "1.20")]},
        use_dictionary=False,
        compression="none",
    )
    whole, footer = Path("m.parquet").read_bytes(), parquet.read_metadata("m.parquet").serialized_size + 8
    Path("m.parquet").write_bytes(whole[:-footer] + whole[-footer:].replace(b"\x02\x00\x32", b"\x02\x00\x78"))
    assert parquet.read_metadata("m.parquet").row_group(0).column(0).statistics.min == Decimal("1.20")
    gives("select count(*) from 'm.parquet' where m = 0.50", ["1"])


def replaced_once(whole, old, new):
    assert whole.count(old) == 1
    return whole.replace(old, new)


def grown_schemas():
    for form in WRITERS:
        write(f"{form}/a.{form}", {"K": arrow.array([1], "int32"), "nested": [[1]], "m": [Decimal("1.5")]})
        write(f"{form}/b.{form}", {"added": ["x"], "m": [Decimal("22.25")], "k": [2**40]})
        gives(f"select k, m, added from '{form}'", ["1 1.50 NULL", f"{2**40} 22.25 x"])
        declare = f"create table t ({{}}) stored as {form} location '{form}'; select * from t"
        refused(declare.format("k string"), f".{form}", "the table as string")
        refused(declare.format("m decimal(9,1)"), f"b.{form}", "decimal(9,1)")
        refused(declare.format("k int"), f"b.{form}")
        refused(declare.format("other int"), "none of the columns")
    write("old/a.orc", {"_col0": [1], "_col1": ["x"]})
    gives(
        "create table t (k int, v string, later int) stored as orc location 'old'; select v, k, later from t",
        ["x 1 NULL"],
    )
    write("old/b.orc", {"k": [2], "v": ["y"]})
    gives("select * from 'old'", ["1 x", "2 y"])
    write("lossy/a.parquet", {"n": [2**53 + 1]})
    write("lossy/b.parquet", {"n": [0.5]})
    refused("select * from 'lossy'", "the file has it as")
    write("days/day=1/a.parquet", {"n": [1], "day": ["1"]})
    write("days/day=2/a.parquet", {"n": [2], "added": ["x"]})
    gives("select n, added, day from 'days' where day >= '1'", ["1 NULL 1", "2 x 2"])
    Path("orc/c.txt").write_text("1\n")
    refused("select k from 'orc'", "c.txt", "neither")


def statistics():
    def unread(sql, expected):
        gives(sql, expected, "--report", "report.json")
        return sum(table["not_read"] for table in json.loads(Path("report.json").read_text())["account"]["tables"])

    rows = range(50_000)
    table = {
        "n": rows,
        "m": [Decimal(n) / 100 for n in rows],
        "x": [float("nan") if n == 5 else 1.0 for n in rows],
        "o": [n or None for n in rows],
    }
    write("t.parquet", table, row_group_size=1000)
    write("t.orc", table, stripe_size=1024, batch_size=1000)
    Path("keys.csv").write_text("k,wanted\n7,1\n40000,0\n")
    for file in "t.parquet", "t.orc":
        assert unread(f"select n from '{file}' where n = 12345", ["12345"]) > 40_000
        assert unread(f"select n from '{file}' t join 'keys.csv' on n = k where wanted = 1", ["7"]) > 40_000
        assert unread(f"select count(*) from '{file}' t left join 'keys.csv' on n = k and wanted = 1", ["50000"]) == 0
        # As text, 100.00 is less than 99.00.
        unread(f"select count(*) from '{file}' where m >= 99 and m < 101", ["200"])
        unread(f"select n from '{file}' where x > 2", ["5"])
        unread(f"select n from '{file}' where o is null", ["0"])


def written_bounds():
    words = ["", "a", "a\0", "ab", "abcd", "abcd\0", "abcda longer value", "abcdb longer value", "é", "zzzzé", None]
    rng = random.Random(1)
    columns = {f"c{n}": rng.choices(rng.sample(words, 4), k=20_000) for n in range(40)}
    write("t.parquet", columns)
    gives("select * from 't.parquet'", [], "--threads", "1", "-o", "out.parquet")
    group = parquet.read_metadata("out.parquet").row_group(0)
    for index, values in enumerate(columns.values()):
        told, known = group.column(index).statistics, [value for value in values if value is not None]
        assert (told.min, told.max, told.null_count) == (min(known), max(known), len(values) - len(known))


def by_flags():
    write("people.parquet", {"id": [1, 2, None], "name": ["Ann", "Bo", "Cy"]})
    write("pets/kind=cat/0.orc", {"owner": [2, 3], "name": ["Tom", "Kit"]})
    Path("cars.csv").write_text("id,car\n1,Saab\n02,Fiat\n")
    joined = flags("people.parquet", "pets", "--on", "id=owner", "--how", "full")
    assert joined[0] == "id\tname\tname_right\tkind"
    assert sorted(joined[1:]) == ["\tCy\t\t", "1\tAnn\t\t", "2\tBo\tTom\tcat", "3\t\tKit\tcat"]
    assert flags("cars.csv", "people.parquet", "--on", "id") == ["id,car,name", "1,Saab,Ann"]
    assert flags("cars.csv", "people.parquet", "--on", "id", "--ignore", "zeros", "--select", "name") == [
        "name",
        "Ann",
        "Bo",
    ]
    assert flags("cars.csv", "people.parquet", "--on", "id", "--how", "anti") == ["id,car", "02,Fiat"]
    write("blank.parquet", {"k": [" ", "", "na", "x"]})
    assert flags("blank.parquet", "blank.parquet", "--on", "k", "--ignore", "spaces,case", "--null", "NA") == ["k", "x"]
    write("doubles.parquet", {"id": [1.0, 2.0]})
    refused("select * from 'doubles.parquet' d join 'cars.csv' c on cast(d.id as string) = c.id", "--ignore zeros")
    flags("people.parquet", "pets", "--on", "1", "-o", "out.parquet")
    assert parquet.read_table("out.parquet").to_pylist() == [
        {"id": 2, "name": "Bo", "name_right": "Tom", "kind": "cat"}
    ]
    flags(
        "people.parquet", "cars.csv", "--on", "id", "-o", "parts", "--output-format", "parquet", "--partition-by", "car"
    )
    assert duckdb.sql("from 'parts/*/*.parquet'").fetchall() == [(1, "Ann", "Saab")]


def damaged():
    """Whatever is broken, mrjoin ends with rows or with an error that names the file."""
    rng, rows = random.Random(1), range(300)
    table = {
        "n": rows,
        "s": [f"value {n % 9}" for n in rows],
        "m": [Decimal(n) / 4 for n in rows],
        "t": arrow.array(rows, arrow.timestamp("ms")),
        "l": [[{"a": n, "b": [str(n)] * (n % 3)}] * (n % 4) for n in rows],
        "p": arrow.array([[("k", n)] for n in rows], arrow.map_(arrow.string(), arrow.int64())),
    }
    columns = "n bigint, s string, m decimal(9,2), t timestamp, l array<struct<a:bigint,b:array<string>>>, p map<string,bigint>"
    write("circle.orc", {"n": [1]})
    Path("circle.orc").write_bytes(
        Path("circle.orc").read_bytes().replace(b"\x08\x0c\x12\x01\x01", b"\x08\x0c\x12\x01\x00")
    )
    refused("select * from 'circle.orc'", "circle.orc", "no tree")
    errors = 0
    for form, codec in [("parquet", "none"), ("parquet", "snappy"), ("orc", "uncompressed"), ("orc", "zlib")]:
        write(f"whole.{form}", table, compression=codec)
        whole = Path(f"whole.{form}").read_bytes()
        for attempt in range(int(sys.argv[2])):
            data, is_cut = bytearray(whole), attempt % 8 == 0
            for _ in range(3):
                data[rng.choice([rng.randrange(4, len(data)), -rng.randrange(1, 400)])] = rng.choice(
                    [0, 255, rng.randrange(256)]
                )
            Path("broken").write_bytes(whole[: rng.randrange(8, len(whole) - 1)] if is_cut else data)
            sql = f"create table t ({columns}) stored as {form} location 'broken'; select * from t where n <> 7"
            ran = subprocess.run(["mrjoin", "run", "-q", "-e", sql], capture_output=True, timeout=60, check=False)
            is_named = ran.returncode == 4 and (b"broken" in ran.stderr or b"unquoted" in ran.stderr)
            assert b"panicked" not in ran.stderr and (is_named or (ran.returncode == 0 and not is_cut)), (
                form,
                codec,
                attempt,
                ran.returncode,
                ran.stderr,
            )
            errors += is_named
    assert errors > int(sys.argv[2])


globals()[sys.argv[1]]()
