package secure

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/lineitem"
	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestHadoop(t *testing.T) {
	h := startHadoop(t)
	t.Run("main job", h.testMainJob)
	t.Run("refusals", h.testRefusals)
	t.Run("encryption zone", h.testZone)
	t.Run("failover and renewal", h.testFailover) // last, since it kills a NameNode
}

// testMainJob logs in in each way, under each layer of protection.
func (h *hadoop) testMainJob(t *testing.T) {
	database := testenv.Postgres(t)
	from := lineitem.Server{Kind: database.Kind, URL: database.URL}
	kafkatest.Must(t, from.Generate(5000))
	topic := []string{"--brokers", testenv.Brokers(t), "--topic", testenv.Name(t), "--once"}
	cache := filepath.Join(t.TempDir(), "cache")
	h.Kinit(t, cache, "ladle", h.Keytab("ladle"))
	stopped, err := net.Listen("tcp", "127.0.0.1:0")
	kafkatest.Must(t, err)
	defer stopped.Close()
	go func() {
		for conn, err := stopped.Accept(); err == nil; conn, err = stopped.Accept() {
			_ = conn.Close()
		}
	}()
	ways := []struct{ env, flags []string }{
		{h.client(t, "hadoop.rpc.protection", "privacy"), []string{"--keytab", h.Keytab("ladle"), "--principal", "ladle"}},
		{append(h.client(t, "hadoop.rpc.protection", "integrity",
			"hive.metastore.uris", "thrift://localhost:"+strconv.Itoa(stopped.Addr().(*net.TCPAddr).Port)+","+h.metastore),
			"KRB5CCNAME=FILE:"+cache), nil},
		{append(h.client(t, "hadoop.rpc.protection", "authentication", "hive.metastore.sasl.enabled", "", "metastore.sasl.enabled", "true",
			"hive.metastore.kerberos.principal", "", "metastore.kerberos.principal", "hive/localhost"),
			"KRB5_CLIENT_KTNAME="+h.Keytab("ladle")), nil},
	}
	tables := []string{testenv.Name(t), testenv.Name(t), testenv.Name(t)}
	// The second round reads the files back, to merge the changes in.
	for _, change := range []string{"SELECT 1", "UPDATE lineitem SET remark = '東', updated_at = '2026-12-31' WHERE id % 100 = 7"} {
		database.Exec(t, change)
		rig.Must(t, append([]string{"source", "--connect", from.URL, "--table", "lineitem",
			"--incremental", "lastmodified", "--check-column", "updated_at"}, topic...)...)
		for i, way := range ways {
			h.must(t, way.env, slices.Concat([]string{"sink", "--as-parquetfile", "--hive-import", "--hive-table", tables[i]}, topic, way.flags)...)
		}
	}

	dir, owners := h.copyTables(t, tables...)
	want, err := from.DigestTable("lineitem", dir+"/source.tsv")
	kafkatest.Must(t, err)
	for i, table := range tables {
		if got, err := lineitem.Digest("parquet", filepath.Join(dir, table, "*")); got != want || owners[i] != "ladle ladle" {
			t.Errorf("way %d: rows and digest %s (%v), owned by %s; want %s, and ladle", i, got, err, owners[i], want)
		}
	}
}

func (h *hadoop) importCommand(t *testing.T) []string {
	database := testenv.SQLite(t)
	database.Exec(t, "CREATE TABLE notes (id integer PRIMARY KEY, note text); INSERT INTO notes VALUES (1, 'plain')")
	return []string{"import", "--connect", database.URL, "--table", "notes"}
}

func (h *hadoop) testRefusals(t *testing.T) {
	command, table := h.importCommand(t), testenv.Name(t)
	good := []string{"--keytab", h.Keytab("ladle")}
	user, outdated := h.NewUser(t)
	h.Admin(t, "cpw", "-randkey", user)
	intoHDFS, intoHive := []string{"--target-dir", "/tmp/" + table}, []string{"--hive-import", "--hive-table", table}
	hdfs, nameNode := h.client(t), h.settings(t)["dfs.namenode.rpc-address.ns1.nn1"]

	for name, c := range map[string]struct {
		env           []string
		target, login []string
		want          string
	}{
		"no ticket for HDFS":      {hdfs, intoHDFS, nil, "run kinit"},
		"no ticket for Hive":      {hdfs, intoHive, nil, "run kinit"},
		"an outdated keytab":      {hdfs, intoHive, []string{"--keytab", outdated}, "the keytab is wrong or out of date"},
		"another's principal":     {hdfs, intoHDFS, append(good, "--principal", "hive"), "has no key for hive"},
		"no permission":           {hdfs, []string{"--target-dir", "/" + table}, good, "permission denied for ladle@"},
		"not the NameNode's name": {h.client(t, "dfs.namenode.kerberos.principal", "kafka/_HOST"), intoHDFS, good, "refused the Kerberos ticket for kafka/localhost"},
		"not the metastore's name": {
			h.client(t, "hive.metastore.kerberos.principal", "kafka/_HOST"), intoHive, good, "refused the Kerberos ticket for kafka/localhost",
		},
		"an unknown service":    {h.client(t, "dfs.namenode.kerberos.principal", "nn/_HOST"), intoHDFS, good, "does not know this service"},
		"HDFS is secured":       {nil, []string{"--target-dir", "hdfs://" + nameNode + "/tmp/" + table}, nil, "needs Kerberos; set HADOOP_CONF_DIR"},
		"Hive is secured":       {h.client(t, "hive.metastore.sasl.enabled", "false"), intoHive, good, "needs Kerberos; set HIVE_CONF_DIR"},
		"this HDFS has no KDC":  {hdfs, []string{"--target-dir", testenv.HDFS(t) + "/notes"}, good, "does not use Kerberos"},
		"a misspelt protection": {h.client(t, "hadoop.rpc.protection", "private"), intoHDFS, good, "hadoop.rpc.protection"},
	} {
		t.Run(name, func(t *testing.T) { h.refuses(t, c.want, c.env, slices.Concat(command, c.target, c.login)...) })
	}
}

func (h *hadoop) testZone(t *testing.T) {
	env := append(h.client(t), "KRB5_CLIENT_KTNAME="+h.Keytab("ladle"))
	command, name := h.importCommand(t), testenv.Name(t)
	local := filepath.Join(t.TempDir(), name)
	kafkatest.Must(t, os.WriteFile(local, []byte("2,secret\n"), 0o600))
	h.admin(t, "dfs", "-put", local, "/zone")

	const want = "is in the HDFS encryption zone /zone"
	h.refuses(t, want, env, append(command, "--target-dir", "/zone/"+name+"_new/notes")...)
	h.refuses(t, want, env, append(command, "--hive-import", "--hive-table", name, "--external-table-dir", "/zone/"+name+"_hive")...)
	h.refuses(t, want, env, "export", "--connect", command[2], "--table", "notes", "--export-dir", "/zone/"+name)

	// A zone may also lie below the directory that a command names.
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	var cluster fs.FS
	rig.Await(t, func() (err error) {
		cluster, _, err = fs.Hadoop{}.Open(t.Context(), "hdfs://ns1/")
		return err
	})
	defer cluster.Close()
	_, reading := cluster.Open("/zone/" + name)
	_, writing := cluster.Create("/zone/" + name + "_file")
	for _, err := range []error{reading, writing} {
		if err == nil || fault.IsTransient(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v", err)
		}
	}
	if held := h.admin(t, "dfs", "-ls", "-R", "/zone"); strings.Count(held, name) != 1 {
		t.Errorf("something was written into the zone:\n%s", held)
	}
}

// testFailover keeps every record, so that no merge can hide a repeated one.
func (h *hadoop) testFailover(t *testing.T) {
	const lifetime = 15 * time.Second
	database, table := testenv.Postgres(t), testenv.Name(t)
	database.Exec(t, "CREATE TABLE events (id bigint PRIMARY KEY)")
	topic := []string{"--brokers", testenv.Brokers(t), "--topic", table}
	publish := append([]string{"source", "--connect", database.URL, "--table", "events", "--incremental", "append", "--check-column", "id"}, topic...)
	rows := 0
	insert := func() {
		database.Exec(t, fmt.Sprintf("INSERT INTO events SELECT generate_series(%d, %d)", rows+1, rows+10))
		rows += 10
	}
	insert()
	rig.Must(t, append(publish, "--once")...)
	source := rig.Start(t, append(publish, "--poll-interval", "100ms")...)

	user, keytab := h.NewUser(t, "-maxlife", fmt.Sprint(lifetime.Seconds(), " seconds"))
	env := h.client(t)
	consume := append([]string{"sink", "--hive-import", "--hive-table", table, "--keep-history", "--as-textfile",
		"--fields-terminated-by", ",", "--keytab", keytab}, topic...)
	sink := rig.Command{Args: append(consume, "--commit-interval", "200ms", "--verbose"), Env: env}.Start(t)
	// during feeds the sink while something happens, and until it has committed twice since.
	during := func(event func()) {
		t.Helper()
		over := make(chan struct{})
		go func() { defer close(over); event() }()
		defer func() { <-over }()
		enough := -1
		rig.Await(t, func() error {
			insert()
			commits := strings.Count(sink.Log(), "committed")
			select {
			case <-sink.Done():
				t.Fatal(sink.Wait())
			case <-over:
				if enough < 0 {
					enough = commits + 2
				} else if commits >= enough {
					return nil
				}
			default:
			}
			return fmt.Errorf("the sink does not commit:\n%s", sink.Log())
		})
	}
	during(func() {})
	expired := time.Now().Add(lifetime)
	during(func() {
		h.admin(t, "haadmin", "-transitionToStandby", "nn1")
		h.admin(t, "haadmin", "-transitionToActive", "nn2")
	})
	during(func() { time.Sleep(time.Until(expired)) })
	during(func() {
		h.killNameNode(t, "nn2")
		h.admin(t, "haadmin", "-transitionToActive", "--forceactive", "nn1")
	})
	if logins := h.Logins(t, user); logins < 2 {
		t.Errorf("the sink logged in %d times", logins)
	}
	for _, process := range []*rig.Process{source, sink} {
		if result := process.Stop(syscall.SIGTERM); result.Exit != 0 {
			t.Fatal(result)
		}
	}
	rig.Must(t, append(publish, "--once")...)
	h.must(t, env, append(consume, "--once")...)

	dir, _ := h.copyTables(t, table)
	files, err := filepath.Glob(filepath.Join(dir, table, "*"))
	kafkatest.Must(t, err)
	seen := map[string]int{}
	for _, file := range files {
		content, err := os.ReadFile(file)
		kafkatest.Must(t, err)
		for line := range strings.Lines(string(content)) {
			id, _, _ := strings.Cut(strings.TrimSpace(line), ",")
			seen[id]++
		}
	}
	for id := 1; id <= rows; id++ {
		if count := seen[strconv.Itoa(id)]; count != 1 || len(seen) != rows {
			t.Fatalf("row %d is there %d times, among %d of %d\n%s", id, count, len(seen), rows, sink.Log())
		}
	}
	t.Logf("%d rows, each once, after %d logins", rows, h.Logins(t, user))
}

func (h *hadoop) killNameNode(t *testing.T, name string) {
	saved, err := os.ReadFile(filepath.Join(h.conf, "..", name+".pid"))
	kafkatest.Must(t, err)
	pid, err := strconv.Atoi(strings.Fields(string(saved))[0])
	kafkatest.Must(t, err)
	kafkatest.Must(t, syscall.Kill(pid, syscall.SIGKILL))
}
