-- The table is made before the file begins:
-- CREATE TABLE lineitem (orderkey bigint, partkey int, suppkey int, linenumber int, quantity decimal(15,2), price decimal(15,2),
--   discount decimal(15,2), tax decimal(15,2), returnflag char(1), linestatus char(1), shipdate date, commitdate date, receiptdate date,
--   shipinstruct char(25), shipmode char(10), comment varchar(44), PRIMARY KEY (orderkey, linenumber));
INSERT INTO lineitem WITH RECURSIVE s (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 50)
SELECT 1000000 + n, n * 3911, n * 197, n % 7, n, n * 1234.56, n % 10 / 100, n % 8 / 100, 'N', 'O', '1996-03-13' + INTERVAL n DAY, '1996-02-12', '1996-03-22',
  'DELIVER IN PERSON', 'TRUCK', LEFT('slyly final deposits above the regular foxes', 10 + n % 34) FROM s;
