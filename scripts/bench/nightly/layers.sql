-- Three dimensions, a fact table in 32 partitions, two aggregates and two small reports.
set hive.exec.dynamic.partition.mode=nonstrict;

create external table dim_customer (customer bigint, name string, segment string, nation string, region string)
stored as parquet location '/out/dim_customer';
create external table dim_part (part bigint, brand string, kind string, size int)
stored as parquet location '/out/dim_part';
create external table dim_supplier (supplier bigint, name string, nation string)
stored as parquet location '/out/dim_supplier';
create external table sales (
  order_id bigint, customer bigint, part bigint, supplier bigint, ordered date, mode string,
  quantity decimal(15, 2), revenue decimal(18, 4), is_late boolean)
partitioned by (period int) stored as parquet location '/out/sales';
create external table by_nation (period int, region string, nation string, segment string, items bigint, revenue decimal(28, 4))
stored as parquet location '/out/by_nation';
create external table by_brand (brand string, nation string, mode string, items bigint, late bigint, quantity decimal(25, 2))
stored as parquet location '/out/by_brand';
create external table top_nations (period int, nation string, revenue decimal(38, 4), place int)
stored as parquet location '/out/top_nations';
create external table late_brands (brand string, items bigint, late bigint)
stored as parquet location '/out/late_brands';

insert overwrite table dim_customer
select c_custkey, c_name, lower(c_mktsegment), n_name, r_name
from customer join nation on c_nationkey = n_nationkey join region on n_regionkey = r_regionkey;

insert overwrite table dim_part
select p_partkey, p_brand, lower(p_type), p_size from part;

insert overwrite table dim_supplier
select s_suppkey, s_name, n_name from supplier join nation on s_nationkey = n_nationkey;

insert overwrite table sales partition (period)
select l_orderkey, o_custkey, l_partkey, l_suppkey, o_orderdate, l_shipmode, l_quantity,
  cast(l_extendedprice * (1 - l_discount) as decimal(18, 4)), l_receiptdate > l_commitdate,
  cast(floor(datediff(o_orderdate, '1992-01-01') / 76) as int) as period
from lineitem join orders on l_orderkey = o_orderkey;

insert overwrite table by_nation
select s.period, c.region, c.nation, c.segment, count(*), sum(s.revenue)
from sales s join dim_customer c on s.customer = c.customer
group by s.period, c.region, c.nation, c.segment;

insert overwrite table by_brand
select p.brand, u.nation, s.mode, count(*), sum(if(s.is_late, 1, 0)), sum(s.quantity)
from sales s join dim_part p on s.part = p.part join dim_supplier u on s.supplier = u.supplier
group by p.brand, u.nation, s.mode;

insert overwrite table top_nations
select * from (
  select period, nation, sum(revenue) as revenue, rank() over (partition by period order by sum(revenue) desc) as place
  from by_nation group by period, nation) ranked
where place <= 3;

insert overwrite table late_brands
select brand, sum(items), sum(late) from by_brand group by brand;
