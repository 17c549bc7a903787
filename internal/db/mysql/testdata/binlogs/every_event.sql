CREATE TABLE t (id int PRIMARY KEY, a mediumint unsigned, b decimal(30,10), c decimal(9,2), d double, e bit(9), f year, g date, h datetime(6),
  i timestamp(3) NULL, j time(2), k char(4) CHARSET latin1, l varchar(9) CHARSET utf16, m binary(3), n blob, o enum('x','y'), p set('x','y'), q json, r point);
INSERT INTO t VALUES (1, 2, -3.5, 4.25, 5e0, 6, 2007, '2008-01-02', '2009-01-02 03:04:05.6', '2010-01-02', '-11:12:13.14', 'k', 'l', 'm', 'n', 'y', 'x,y',
  JSON_OBJECT('a', JSON_ARRAY(1, 2.5, 1e20, 'text', NULL, 70000), 'b', TRUE), POINT(1, 2));
/*!80020 SET binlog_row_value_options = PARTIAL_JSON */;
UPDATE t SET q = JSON_SET(q, '$.b', FALSE);
BEGIN; INSERT INTO t (id) VALUES (2); SAVEPOINT s; CREATE TEMPORARY TABLE u (id int); DELETE FROM t; ROLLBACK TO s; COMMIT;
XA START 'x'; INSERT INTO t (id) VALUES (3); XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x';
/*!80020 SET binlog_transaction_compression = ON */;
/*M! SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10 */;
UPDATE t SET n = REPEAT('n', 300);
DELETE FROM t;
TRUNCATE t;
