package mysql

import (
	"encoding/hex"
	"strings"
	"testing"

	"golang.org/x/text/encoding/simplifiedchinese"

	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestQuestionMarkThatSQLMakesStops(t *testing.T) {
	onBothServers(t, func(t *testing.T, server testenv.Database) {
		server.Exec(t, `CREATE TABLE t (id int PRIMARY KEY, g varchar(9) CHARACTER SET gbk, f varchar(9) CHARACTER SET big5, u varchar(9) CHARACTER SET utf8mb4);
			INSERT INTO t VALUES (1, '中?', '中?', 'a?');
			CREATE VIEW inner_view AS SELECT id, CONCAT(g, u) AS c FROM t; CREATE VIEW outer_view AS SELECT * FROM inner_view;
			CREATE TABLE narrow (g varchar(9) CHARACTER SET gbk); CREATE TABLE wide (g varchar(9) CHARACTER SET utf8mb4); INSERT INTO narrow VALUES ('?')`)
		f := connect(t, server)
		queries := []string{"SELECT * FROM outer_view", "SELECT * FROM narrow UNION ALL SELECT * FROM wide", "SELECT * FROM (SELECT CONCAT(g, u) AS c FROM t LIMIT 9) x"}
		for _, expression := range []string{
			"CONVERT(g USING utf8mb4)", "CAST(x.G AS char)", "COALESCE(`g`, u)", "CONVERT(f USING utf8mb4)", "CONVERT(u USING latin1)",
			"CAST(u AS char CHARACTER SET gbk)", "CONVERT(u USING utf8)", "CONCAT('using no_set', g, u)",
			map[string]string{"mysql": "JSON_OBJECT('k', g)", "mariadb": "REGEXP_REPLACE(g, 'z', '')"}[server.Kind],
		} {
			queries = append(queries, "SELECT "+expression+" AS c FROM t x")
		}
		run := func(query string) (read, eval error) {
			_, eval = f.DB.Eval(t.Context(), query, dbtest.Discard)
			return f.DB.Read(t.Context(), f.All(describeQuery(t, f, query)), dbtest.Discard), eval
		}
		passes := func(query string) {
			if read, eval := run(query); read != nil || eval != nil {
				t.Errorf("%s has only real question marks, but got %v and %v", query, read, eval)
			}
		}
		queries = append(queries, "SELECT g FROM t", "SELECT f FROM t", "SELECT * FROM narrow")
		for _, query := range queries {
			passes(query)
		}
		server.Exec(t, "INSERT INTO t VALUES (2, X'41FE50', X'41A15A', '😀'); INSERT INTO narrow VALUES (X'41FE50')")
		for _, query := range queries {
			t.Run(query, func(t *testing.T) {
				read, eval := run(query)
				dbtest.Mentions(t, read, "a character")
				dbtest.Mentions(t, eval, "replaced a character")
			})
		}
		dbtest.Mentions(t, f.DB.Read(t.Context(), f.All(f.Describe(t, "outer_view")), dbtest.Discard), "column g of table t", "41FE50")
		passes("SELECT HEX(g) AS g, CONCAT(u, '?') AS c FROM t")
		passes("SELECT u FROM t WHERE g IS NOT NULL")
		passes("SELECT CONCAT(u, '?') AS c FROM t ORDER BY CONVERT(u USING gbk)")
		read, eval := run("SELECT CONVERT(UNHEX(HEX(g)) USING utf8mb4) AS c FROM t WHERE id = 2")
		if read == nil || eval == nil {
			t.Errorf("bytes that are no UTF-8 gave %v and %v", read, eval)
		}
	})
}

// TestEveryFourByteCodeOfGB18030 has the server apply the read's check to each of the 1,587,600 codes.
// Those with one verdict and one start share a row, since a row for each would take minutes.
func TestEveryFourByteCodeOfGB18030(t *testing.T) {
	t.Parallel()
	server := testenv.MySQL(t)
	server.Exec(t, `SET group_concat_max_len = 9999, cte_max_recursion_depth = 9999; CREATE TABLE half (h binary(2));
		INSERT INTO half WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 1259) SELECT CHAR(129 + n DIV 10, 48 + n % 10) FROM s;
		CREATE TABLE t (stops int, codes blob, s text CHARACTER SET gb18030);
		INSERT INTO t (stops, codes) SELECT `+charsetCheck(0, "s", "gb18030").fails+` AS stops, GROUP_CONCAT(CAST(s AS BINARY) SEPARATOR '')
			FROM (SELECT x.h, CONVERT(CONCAT(x.h, y.h) USING gb18030) AS s FROM half x, half y) codes GROUP BY h, stops;
		UPDATE t SET s = codes`)
	f := connect(t, server)
	q := f.All(f.Describe(t, "t"))
	q.Where = "NOT stops"
	decoder, arrived := simplifiedchinese.GB18030.NewDecoder(), 0
	decode := func(hexCodes string) []rune {
		codes, err := hex.DecodeString(hexCodes)
		if err == nil {
			arrived += len(codes) / 4
			codes, err = decoder.Bytes(codes)
		}
		if err != nil {
			t.Fatal(err)
		}
		// The decoder has the mapping of 2000, and MySQL that of 2005, which moved one character.
		return []rune(strings.ReplaceAll(string(codes), "\u1E3F", "\uE7C7"))
	}
	for _, row := range dbtest.ReadText(t, f.DB, q) {
		if row[2] != string(decode(row[1])) {
			t.Errorf("the codes from %.8s arrived as other characters", row[1])
		}
	}
	stopped := 0
	for i, row := range server.Strings(t, "SELECT HEX(codes) FROM t WHERE stops") {
		stopped += len(row[0]) / 8
		if i%50 == 0 {
			q.Where = "stops AND LEFT(codes, 4) = X'" + row[0][:8] + "'"
			dbtest.Mentions(t, f.DB.Read(t.Context(), q, dbtest.Discard), "column s", row[0][:8])
		}
	}
	const assigned = 39_420 + 1<<20 // in the basic plane, and beyond it
	if arrived != assigned || arrived+stopped != 1260*1260 {
		t.Errorf("%d of %d codes arrived, want %d of %d", arrived, arrived+stopped, assigned, 1260*1260)
	}
}
