package sqoop

import (
	"testing"

	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestMerge(t *testing.T) {
	t.Parallel()
	const tabs = `--fields-terminated-by '\t' --null-string '\\N'`
	for name, flags := range map[string]struct{ write, merge, read string }{
		"columns":      {"", "--columns id,name,at", ""},
		"tabs":         {tabs, "--columns id,name,at " + tabs, tabs},
		"jar":          {tabs + " -z --bindir bin", "--jar-file bin/t.jar --class-name t", tabs},
		"class":        {"--bindir bin --class-name shop.Fruit", "--jar-file bin/shop.Fruit.jar --class-name shop.Fruit", ""},
		"sequence":     {"--as-sequencefile --bindir bin", "--jar-file bin/t.jar --class-name t", ""},
		"avro, no jar": {"--as-avrodatafile", "--jar-file gone.jar --class-name t", ""},
		"parquet":      {"--as-parquetfile", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t, testenv.SQLite, fruit+"; CREATE TABLE back (id integer, name text, at timestamp)")
			s.run("import $DB --table t --target-dir old " + flags.write)
			s.db.Exec(t, "UPDATE t SET name = 'a,b' WHERE id = 2; INSERT INTO t VALUES (10, 'null', NULL), (11, NULL, NULL)")
			s.run("import $DB --table t --target-dir new --where 'id > 1' " + flags.write)
			merge := "merge --new-data new --onto old --target-dir merged --merge-key id " + flags.merge
			s.run(merge)
			equal(t, "the first part", s.parts("merged")[0][:12], "part-r-00000")
			s.run("export $DB --table back --export-dir merged " + flags.read)
			equal(t, "rows", s.tsv("back"), s.tsv("t"))
			s.exits(1, merge, "already exists")
		})
	}
}

func TestMergeOfTextNeedsItsFields(t *testing.T) {
	s := newShell(t, testenv.SQLite, fruit)
	s.write("bin", "a file, so nothing can be left there")
	s.run("import $DB --table t --bindir bin", "--columns")
	const merge = "merge --new-data t --onto t --target-dir merged --merge-key id "
	s.exits(1, merge+"--jar-file t.jar --class-name t", "--columns", "--bindir")
	s.exits(1, merge+"--columns id,name", "fields")
	s.exits(1, merge+"--columns id,name,at,more", "fields")
	s.write("t.ladle.json", `{"version": 2}`)
	s.exits(1, merge+"--jar-file t.jar", "format version 2", "upgrade Ladle")
	s.lacks("merged")
}
