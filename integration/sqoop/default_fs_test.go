package sqoop

import (
	"net/url"
	"testing"

	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestFSOptionPlacesEveryBarePath(t *testing.T) {
	s := newShell(t, testenv.Postgres, "CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2); CREATE TABLE copy (LIKE t)")
	root := testenv.HDFS(t)
	hdfs, err := url.Parse(root)
	check(t, err)
	database, err := url.Parse(s.db.URL)
	check(t, err)
	password, _ := database.User.Password()
	database.User = url.User(database.User.Username())
	s.write(root+"/password", password)
	s.env = append(s.env, "FS=-fs hdfs://"+hdfs.Host, "DIR="+hdfs.Path, "DB=--connect "+database.String()+" --password-file "+hdfs.Path+"/password")

	s.run("import $FS $DB --table t --as-avrodatafile --target-dir $DIR/old", "2 rows")
	s.run("job --create new -- import -fs file:/// $DB --table t --as-avrodatafile --target-dir $DIR/new")
	s.run("job $FS --exec new", "2 rows")
	s.run("merge $FS --new-data $DIR/new --onto $DIR/old --target-dir $DIR/merged --merge-key id")
	s.run("compact $FS --target-dir $DIR/merged")
	s.run("verify $FS $DB --table t --target-dir $DIR/merged")
	s.run("export $FS $DB --table copy --export-dir $DIR/merged", "2 rows")
	if len(s.parts(root+"/merged")) == 0 {
		t.Error("the merged files are not on HDFS")
	}
}
