package postgres

import (
	"io"
	"testing"

	"github.com/ladle-cdc/ladle/internal/db/dbtest"
)

const createLineitem = `CREATE TABLE lineitem AS SELECT g::bigint AS id, g / 4::bigint AS orderkey, g % 200000 AS partkey, g % 10000 AS suppkey,
	(g % 7)::smallint AS linenumber, (g % 50)::numeric(12,2) AS quantity, (g * 0.37)::numeric(12,2) AS extendedprice,
	(g % 10 * 0.01)::numeric(4,2) AS discount, g / 1e7::float8 AS tax, 'A'::char AS returnflag, 'F'::char AS linestatus,
	date '2020-01-01' + g % 2000 AS shipdate, date '2020-02-01' + nullif(g % 10, 0) AS receiptdate,
	'COLLECT COD'::varchar(25) AS shipinstruct, 'RAIL'::varchar(10) AS shipmode, md5(g::text)::varchar(80) AS remark,
	timestamp '2026-01-01' + g * interval '1.000001 second' AS updated_at FROM generate_series(1, $1::int) g`

// BenchmarkRead sets Read beside its floor, a binary COPY that is thrown away.
func BenchmarkRead(b *testing.B) {
	const rows = 200_000
	server, f := prepared(b, "")
	server.Exec(b, createLineitem, rows)
	server.Exec(b, "VACUUM FREEZE lineitem")
	q := f.All(f.Describe(b, "lineitem"))
	conn, err := f.DB.(*Database).acquire(b.Context())
	dbtest.Check(b, err)
	defer conn.Release()
	measure := func(name string, read func() error) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				dbtest.Check(b, read())
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*rows), "ns/row")
		})
	}
	measure("floor", func() error {
		_, err := conn.Conn().PgConn().CopyTo(b.Context(), io.Discard, "COPY (TABLE lineitem) TO STDOUT (FORMAT binary)")
		return err
	})
	measure("Read", func() error { return f.DB.Read(b.Context(), q, dbtest.Discard) })
}
