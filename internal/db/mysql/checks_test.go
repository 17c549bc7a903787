package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/schemas"
)

// TestEveryCharacterArrivesOrStops stores every code of up to three bytes. A read for each would
// take minutes, so it asks the server which rows fail the read's check, and reads all the others and a sample of those.
func TestEveryCharacterArrivesOrStops(t *testing.T) {
	onBothServers(t, func(t *testing.T, server testenv.Database) {
		server.Exec(t, `CREATE TABLE b (n int); INSERT INTO b WITH RECURSIVE s(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM s WHERE n < 255) SELECT n FROM s`)
		f := connect(t, server)
		const oneByte, twoBytes = "SELECT CHAR(n) AS code FROM b", " UNION ALL SELECT CHAR(x.n, y.n) FROM b x, b y WHERE x.n > 128 AND y.n > 63"
		const threeBytes = " UNION ALL SELECT CHAR(143, x.n, y.n) FROM b x, b y WHERE x.n > 160 AND y.n > 160"
		for charset, longer := range map[string]string{
			"gbk": twoBytes, "gb18030": twoBytes, "big5": twoBytes, "sjis": twoBytes, "cp932": twoBytes, "euckr": twoBytes,
			"ujis": twoBytes + threeBytes, "cp1250": "", "tis620": "", "latin1": "",
		} {
			if charset == "gb18030" && server.Kind == "mariadb" {
				continue
			}
			t.Run(charset, func(t *testing.T) {
				server.Exec(t, fmt.Sprintf(`SET sql_mode = ''; CREATE TABLE %[1]s (code varbinary(4), s varchar(4) CHARACTER SET %[1]s);
					INSERT IGNORE INTO %[1]s SELECT code, code FROM (%[2]s) codes; DELETE FROM %[1]s WHERE s IS NULL OR HEX(s) <> HEX(code) OR CHAR_LENGTH(s) <> 1`,
					charset, oneByte+longer))
				checkEveryCharacter(t, f, server, charset)
			})
		}
	})
}

func checkEveryCharacter(t *testing.T, f dbtest.Fixture, server testenv.Database, charset string) {
	fails, q := charsetCheck(1, "s", charset).fails, f.All(f.Describe(t, charset))
	q.Where = "NOT (" + fails + ")"
	arrived, codes := map[string]string{}, map[string]string{}
	for _, row := range dbtest.ReadText(t, f.DB, q) {
		code, text := row[0], row[1]
		if other, taken := codes[text]; taken || text == "?" && code != "3f" || text == "\uFFFD" && charset != "gb18030" {
			t.Errorf("%s arrived as %q, as did %q", code, text, other)
		}
		arrived[code], codes[text] = text, code
	}
	// The driver is another reader. A character may stop only if it has no Unicode, or another code has the same.
	var stopped []string
	for _, row := range server.Strings(t, "SELECT LOWER(HEX(code)), s FROM "+charset+" ORDER BY code") {
		code, want := row[0], row[1]
		got, ok := arrived[code]
		if ok && got != want || !ok && want != "\uFFFD" && codes[want] == "" {
			t.Errorf("%s: got %q, want %q", code, got, want)
		}
		if !ok {
			stopped = append(stopped, code)
		}
	}
	t.Logf("%d characters arrive, and %d stop", len(arrived), len(stopped))
	if len(arrived) < 200 || arrived["5c"] != `\` {
		t.Errorf("only %d characters arrived, and the backslash as %q", len(arrived), arrived["5c"])
	}
	for i := 0; i < len(stopped); i += len(stopped)/4 + 1 {
		q.Where = "code = X'" + stopped[i] + "'"
		dbtest.Mentions(t, f.DB.Read(t.Context(), q, dbtest.Discard), "table "+charset+", column s", strings.ToUpper(stopped[i]))
	}
}

func TestTextIsCheckedInAnyRelation(t *testing.T) {
	onBothServers(t, func(t *testing.T, server testenv.Database) {
		server.Exec(t, `CREATE TABLE t (id int PRIMARY KEY, l char(3) CHARACTER SET latin1, j varchar(9) CHARACTER SET sjis, e enum('中') CHARACTER SET gbk,
				u varchar(9) CHARACTER SET utf8mb4, g text CHARACTER SET gbk);
			INSERT INTO t VALUES (1, 'é?', X'82A05C955C', '中', '😀', '数据? '), (2, NULL, NULL, NULL, NULL, ''), (3, '', '', '中', '', X'41FE50');
			CREATE VIEW v AS SELECT * FROM t`)
		for _, mode := range []string{"", "ANSI,TRADITIONAL,HIGH_NOT_PRECEDENCE"} {
			f := connect(t, server, "sessionVariables", "sql_mode='"+mode+"'")
			for _, r := range []*db.Relation{f.Describe(t, "t"), f.Describe(t, "v"), describeQuery(t, f, "SELECT * FROM v LIMIT 9"),
				describeQuery(t, f, "SELECT id, l, j, e, u, MAX(g) AS g FROM t GROUP BY id, l, j, e, u")} {
				q := sortedBy(r, "id")
				dbtest.Mentions(t, f.DB.Read(t.Context(), q, dbtest.Discard), "column g", "id=3", "gbk", "41FE50", "HEX(`g`)")
				q.Where = "id < 3"
				dbtest.Equal(t, r.From, dbtest.ReadText(t, f.DB, q), [][]string{{"1", "é?", `あ\表`, "中", "😀", "数据? "}, {"2", null, null, null, null, ""}})
			}
		}
		f := connect(t, server)
		converting := map[string]string{"mysql": "SELECT g FROM t UNION ALL SELECT u FROM t", "mariadb": "SELECT CONCAT(g, u) AS g FROM t"}[server.Kind]
		dbtest.Mentions(t, f.DB.Read(t.Context(), f.All(describeQuery(t, f, converting)), dbtest.Discard), "replaced a character")
	})
}

func TestFullWidthBackslashOfSJISStops(t *testing.T) {
	onBothServers(t, func(t *testing.T, server testenv.Database) {
		server.Exec(t, `CREATE TABLE t (id int PRIMARY KEY, s varchar(5)) COLLATE sjis_bin;
			INSERT INTO t VALUES (1, X'5C82815F3F'), (2, X'41815F')`)
		f := connect(t, server)
		q := sortedBy(f.Describe(t, "t"), "id")
		const advised = "CONVERT(`s` USING utf8mb4) AS `s`"
		dbtest.Mentions(t, f.DB.Read(t.Context(), q, dbtest.Discard), "column s", "id=2", "41815F", advised)
		q.Where = "id = 1"
		dbtest.Equal(t, "rows", dbtest.ReadText(t, f.DB, q), [][]string{{"1", `\ａ_?`}})
		q = sortedBy(describeQuery(t, f, "SELECT id, "+advised+" FROM t"), "id")
		dbtest.Equal(t, "as advised", dbtest.ReadText(t, f.DB, q), [][]string{{"1", `\ａ_?`}, {"2", `A\`}})
	})
}

func TestCharacterSetThatChangesIsChecked(t *testing.T) {
	onBothServers(t, func(t *testing.T, server testenv.Database) {
		server.Exec(t, "CREATE TABLE t (s varchar(5) CHARACTER SET utf8mb4)")
		f := connect(t, server)
		q := f.All(f.Describe(t, "t"))
		server.Exec(t, "ALTER TABLE t CONVERT TO CHARACTER SET gbk; INSERT INTO t VALUES (X'41FE50')")
		dbtest.Mentions(t, f.DB.Read(t.Context(), q, dbtest.Discard), "41FE50")
		q = f.All(f.Describe(t, "t"))
		server.Exec(t, "DELETE FROM t; ALTER TABLE t CONVERT TO CHARACTER SET utf8mb4; INSERT INTO t VALUES ('😀')")
		dbtest.Equal(t, "rows", dbtest.ReadText(t, f.DB, q), [][]string{{"😀"}})
	})
}

func TestComputedTimestampIsExactOrStops(t *testing.T) {
	onBothServers(t, func(t *testing.T, server testenv.Database) {
		// In Berlin, the hour from 02:00 comes at 00:00 and again at 01:00.
		times := []string{"2024-03-31 01:00:00", "2024-10-26 23:59:59", "2024-10-27 02:00:00", "2024-10-27 01:00:00", "2024-10-27 01:59:59"}
		const unambiguous = 3
		server.Exec(t, `CREATE TABLE t (id int PRIMARY KEY, a timestamp NULL, b timestamp NULL);
			CREATE VIEW merged AS SELECT id, COALESCE(b, a) AS c FROM t; CREATE VIEW grouped AS SELECT id, MAX(a) AS c FROM t GROUP BY id;
			CREATE VIEW nested AS SELECT * FROM grouped; CREATE VIEW joined AS SELECT t.id, t.a AS c FROM t LEFT JOIN t u ON u.id = t.id`)
		var want [][]string
		for i, text := range times {
			server.Exec(t, "INSERT INTO t VALUES (?, ?, NULL)", i, text)
			want = append(want, []string{fmt.Sprint(i), text + "+00:00"})
		}
		local := connect(t, server, "sessionVariables", berlin)
		advised := connect(t, server, "sessionVariables", berlin, "connectionTimeZone", "UTC", "forceConnectionTimeZoneToSession", "true")
		stored := []string{"SELECT id, a AS c FROM t", "SELECT * FROM joined", "SELECT t.id, u.a FROM t JOIN t u USING (id) ORDER BY 1"}
		for _, query := range append([]string{
			"SELECT * FROM merged", "SELECT * FROM grouped", "SELECT * FROM nested", "SELECT id, c AS d FROM grouped LIMIT 9",
			"SELECT id, GREATEST(a, a) AS c FROM t", "SELECT id, MAX(a) AS c FROM t GROUP BY id", "SELECT id, MAX(a) OVER (PARTITION BY id) AS c FROM t",
			"SELECT id, (SELECT a FROM t u WHERE u.id = t.id) AS c FROM t", "SELECT * FROM (SELECT * FROM (SELECT * FROM merged LIMIT 9) x LIMIT 9) y",
			"SELECT * FROM (SELECT id, a FROM t WHERE id < 1 UNION ALL SELECT id, IFNULL(a, b) FROM t WHERE id > 0) x",
			"WITH x AS (SELECT * FROM grouped) SELECT * FROM x",
		}, stored...) {
			server.Exec(t, "CREATE OR REPLACE VIEW v AS "+query)
			dbtest.Equal(t, query+" in UTC", dbtest.ReadText(t, advised.DB, sortedBy(describeQuery(t, advised, query), "id")), want)
			for _, r := range []*db.Relation{describeQuery(t, local, query), local.Describe(t, "v")} {
				q := sortedBy(r, "id")
				err := local.DB.Read(t.Context(), q, dbtest.Discard)
				if _, stops := errors.AsType[*schemas.ValueError](err); stops && !slices.Contains(stored, query) {
					dbtest.Mentions(t, err, "id=3", "2024-10-27 02:00:00", "forceConnectionTimeZoneToSession=true")
					q.Limit = unambiguous
					dbtest.Equal(t, query, dbtest.ReadText(t, local.DB, q), want[:unambiguous])
				} else {
					dbtest.Equal(t, query+" from "+r.From, dbtest.ReadText(t, local.DB, q), want)
				}
			}
		}
	})
}

func TestOnlyAllZerosIsNullByDefault(t *testing.T) {
	onBothServers(t, func(t *testing.T, server testenv.Database) {
		server.Exec(t, `SET sql_mode = 'ALLOW_INVALID_DATES'; CREATE TABLE t (id int PRIMARY KEY, d date, dt datetime, ts timestamp NULL);
			INSERT INTO t VALUES (0, 0, 0, 0), (1, '2024-00-15', 0, 0), (2, '2023-02-31', 0, 0), (3, 0, '2024-05-00', 0), (4, 0, '0000-00-00 01:02:03', 0)`)
		f := connect(t, server)
		q := f.All(f.Describe(t, "t"))
		q.Where = "id = 0"
		dbtest.Equal(t, "all zeros", dbtest.ReadText(t, f.DB, q), [][]string{{"0", null, null, null}})
		for i, date := range []string{"2024-00-15", "2023-02-31", "2024-05-00", "0000-00-00"} {
			q.Where = fmt.Sprint("id = ", i+1)
			dbtest.Mentions(t, f.DB.Read(t.Context(), q, dbtest.Discard), fmt.Sprint("key id=", i+1), date, "=String", "convertToNull")
		}
	})
}
