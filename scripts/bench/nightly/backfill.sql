-- 1,000 partitions of a few dozen rows each.
set hive.exec.dynamic.partition.mode=nonstrict;
set hive.exec.max.dynamic.partitions=2000;
set hive.exec.max.dynamic.partitions.pernode=2000;

create external table suppliers (supplier bigint, name string, balance decimal(15, 2))
partitioned by (day string) stored as parquet location '/out/suppliers';

insert overwrite table suppliers partition (day)
select s_suppkey, s_name, s_acctbal, cast(date_add('2024-01-01', cast(s_suppkey % 1000 as int)) as string) as day from supplier;
