SET hive.exec.dynamic.partition.mode=nonstrict;

CREATE EXTERNAL TABLE IF NOT EXISTS sales (id INT, product STRING, store STRING, quantity INT)
PARTITIONED BY (day STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ','
LOCATION '${hivevar:input}/sales'
TBLPROPERTIES ('skip.header.line.count'='1');

MSCK REPAIR TABLE sales;

CREATE EXTERNAL TABLE IF NOT EXISTS sold (store STRING, quantity BIGINT)
PARTITIONED BY (day STRING)
STORED AS PARQUET
LOCATION '${hivevar:output}/sold';

INSERT OVERWRITE TABLE sold PARTITION (day = '${hivevar:day}')
SELECT store, sum(quantity)
FROM sales
WHERE day = '${hivevar:day}'
GROUP BY store;
