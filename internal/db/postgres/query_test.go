package postgres

import (
	"io"
	"net"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/dbtest"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// likeAPooler passes one connection on, with another process id at its login.
func likeAPooler(t *testing.T, address string) (port int) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	dbtest.Check(t, err)
	server, err := net.Dial("tcp", address)
	dbtest.Check(t, err)
	t.Cleanup(func() { _, _ = listener.Close(), server.Close() })
	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()
		go func() { _, _ = io.Copy(server, client) }()
		from := pgproto3.NewFrontend(server, nil)
		for message, err := from.Receive(); err == nil; message, err = from.Receive() {
			if key, ok := message.(*pgproto3.BackendKeyData); ok {
				key.ProcessID++
			}
			encoded, _ := message.Encode(nil)
			_, _ = client.Write(encoded)
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func TestStatementsArePreparedUnlessAPoolerIsBetween(t *testing.T) {
	server := testenv.Postgres(t)
	server.Exec(t, "CREATE TABLE t (id int)")
	for pooled, prepared := range map[bool]string{false: "t", true: "f"} {
		config, err := db.ParseURL(server.URL)
		if dbtest.Check(t, err); pooled {
			config.Port = likeAPooler(t, config.Address())
		}
		d, err := Open(t.Context(), config)
		dbtest.Check(t, err)
		defer d.Close()
		_, err = d.Describe(t.Context(), "t")
		dbtest.Check(t, err)
		rows, err := d.query(t.Context(), "SELECT count(*) > 0 FROM pg_prepared_statements")
		dbtest.Check(t, err)
		dbtest.Equal(t, "prepared", rows[0][0], prepared)
	}
}

func TestQueryWorksAfterItHasFailed(t *testing.T) {
	server := testenv.Postgres(t)
	config, err := db.ParseURL(server.URL)
	dbtest.Check(t, err)
	d, err := Open(t.Context(), config)
	dbtest.Check(t, err)
	defer d.Close()
	// It fails as it is prepared, then as it is run, and then after it was prepared well.
	for _, step := range []struct{ change, want string }{
		{"SELECT 1", ""}, {"CREATE TABLE t AS SELECT 0 AS n", ""}, {"UPDATE t SET n = 2", "3"},
		{"DROP TABLE t", ""}, {"CREATE TABLE t AS SELECT 3 AS n", "2"},
	} {
		server.Exec(t, step.change)
		rows, err := d.query(t.Context(), "SELECT 6 / n FROM t")
		if step.want == "" && err == nil || step.want != "" && (err != nil || rows[0][0] != step.want) {
			t.Errorf("after %s: %v, %v", step.change, rows, err)
		}
	}
}
