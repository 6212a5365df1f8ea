-- Windows, distinct counts and an anti join, in ORC.
create external table visits (customer bigint, order_id bigint, ordered date, price decimal(15, 2), number int, days_since int)
stored as orc location '/out/visits';
create external table baskets (order_id bigint, items bigint, suppliers bigint, returned bigint)
stored as orc location '/out/baskets';
create external table profiles (customer bigint, segment string, visits bigint, longest_gap int, spent decimal(25, 2), returned bigint)
stored as orc location '/out/profiles';
create external table sleepers (customer bigint, name string, phone string)
stored as orc location '/out/sleepers';
create external table segments (segment string, class string, customers bigint, spent decimal(35, 2))
stored as orc location '/out/segments';

insert overwrite table visits
select o_custkey, o_orderkey, o_orderdate, o_totalprice,
  row_number() over (partition by o_custkey order by o_orderdate, o_orderkey),
  datediff(o_orderdate, lag(o_orderdate) over (partition by o_custkey order by o_orderdate, o_orderkey))
from orders;

insert overwrite table baskets
select l_orderkey, count(*), count(distinct l_suppkey), sum(case when l_returnflag = 'R' then 1 else 0 end)
from lineitem where l_shipdate >= '1994-01-01' group by l_orderkey;

insert overwrite table profiles
select v.customer, c_mktsegment, count(*), max(v.days_since), sum(v.price), sum(coalesce(b.returned, 0))
from visits v left join baskets b on v.order_id = b.order_id join customer on v.customer = c_custkey
group by v.customer, c_mktsegment;

insert overwrite table sleepers
select c_custkey, c_name, regexp_replace(c_phone, '-', '') from customer c
where not exists (select 1 from visits v where v.customer = c.c_custkey and v.ordered >= '1997-01-01');

insert overwrite table segments
select segment, class, count(*), sum(spent)
from (select segment, spent, case when visits > 20 then 'loyal' when longest_gap > 700 then 'rare' else 'usual' end as class
  from profiles) p
group by segment, class with rollup;
