-- A layered nightly job, in the SQL that Hive and Spark share. It loads one day, and may be run again for any.
SET hive.exec.dynamic.partition.mode=nonstrict;
SET spark.sql.ansi.enabled=false;
SET spark.sql.parquet.writeLegacyFormat=true;
SET spark.sql.hive.convertMetastoreOrc=false;

CREATE DATABASE IF NOT EXISTS ${db};
USE ${db};

CREATE EXTERNAL TABLE IF NOT EXISTS raw_orders (id INT, buyer STRING, amount STRING, placed STRING, items STRING)
PARTITIONED BY (day STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ','
LOCATION '/raw/orders';
MSCK REPAIR TABLE raw_orders;

CREATE TABLE IF NOT EXISTS orders (id INT, buyer STRING, amount DECIMAL(9,2), placed TIMESTAMP, items ARRAY<STRING>)
PARTITIONED BY (day STRING, size STRING)
STORED AS PARQUET;

CREATE TABLE IF NOT EXISTS buyers (buyer STRING, first_day DATE, latest TIMESTAMP, mean DOUBLE)
STORED AS ORC TBLPROPERTIES ('orc.compress' = 'ZLIB');
CREATE TABLE IF NOT EXISTS runs (day STRING, orders BIGINT) STORED AS TEXTFILE;

${create_temporary} clean AS
SELECT id, lower(trim(buyer)) AS buyer, cast(amount AS DECIMAL(9,2)) AS amount, cast(placed AS TIMESTAMP) AS placed,
  split(items, '\\|') AS items, day
FROM raw_orders WHERE day = '${day}' AND id IS NOT NULL;

INSERT OVERWRITE TABLE orders PARTITION (day, size)
SELECT id, buyer, amount, placed, items, day, CASE WHEN amount >= 10 THEN 'large/heavy' WHEN amount < 10 THEN 'small' END FROM clean;

INSERT OVERWRITE TABLE buyers
SELECT buyer, min(first_day), max(latest), max(mean) FROM (
  SELECT buyer, first_day, latest, mean FROM buyers
  UNION ALL
  SELECT buyer, cast(day AS DATE) AS first_day, placed AS latest, id / 4 AS mean FROM clean
) both_kinds GROUP BY buyer;

INSERT INTO TABLE runs SELECT '${day}', count(*) FROM clean;

DROP TABLE IF EXISTS items_new;
CREATE TABLE items_new STORED AS ORC TBLPROPERTIES ('orc.compress' = 'SNAPPY') AS
SELECT item, count(*) AS sold, sum(amount) AS total FROM orders LATERAL VIEW explode(items) i AS item GROUP BY item;
DROP TABLE IF EXISTS items;
ALTER TABLE items_new RENAME TO items;

DROP VIEW IF EXISTS dear;
CREATE VIEW dear AS SELECT id, buyer FROM orders WHERE amount > 10;
ALTER TABLE orders DROP IF EXISTS PARTITION (day = '2027-01-01', size = 'small');
${drop_temporary} clean;
