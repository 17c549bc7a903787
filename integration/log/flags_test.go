package log

import "testing"

func TestFlagsThatChangeWhatTheLogIsAskedFor(t *testing.T) {
	postgres.play(t, []scenario{
		{
			name: "a merge key that is wider than the key", flags: []string{"--merge-key", "id,code"}, snapshot: records("1|x"),
			setup: "CREATE TABLE t (id int PRIMARY KEY, code text); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 'x')",
			steps: []step{{sql: "UPDATE t SET code = 'y'", want: records("1|x|deleted", "1|y")}, {sql: "DELETE FROM t", want: records("1|y|deleted")}},
		},
		{
			name: "a bad value outside the filter", flags: []string{"--where", "id < 5"},
			setup: "CREATE TABLE t (id int PRIMARY KEY, n numeric(9, 2)); INSERT INTO t VALUES (1, NULL), (2, NULL); DELETE FROM t",
			steps: []step{{sql: "INSERT INTO t VALUES (9, 'NaN'), (1, NULL)", want: records("1|<NULL>")}},
		},
	})
}

func TestOnlyTableLeavesThePublicationWhenItHasLostItsKey(t *testing.T) {
	postgres.each(t, func(t *testing.T, f *fixture) {
		f.exec("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')")
		f.once()
		f.exec("ALTER TABLE t DROP CONSTRAINT t_pkey")
		f.refuses(f.source("--once"))
		f.exec("UPDATE t SET v = 'b'")
	})
}
