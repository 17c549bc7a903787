package hive

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/metastore"
	"github.com/ladle-cdc/ladle/internal/metastore/metastoretest"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// heldSwitch is a proxy that holds back the first request to move a table or partition, as a pause just before it would.
type heldSwitch struct {
	uri                      string
	held, released, answered chan struct{}
	once                     sync.Once
}

func holdSwitch(t *testing.T, metastore string) *heldSwitch {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	kafkatest.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	p := &heldSwitch{uri: "thrift://" + listener.Addr().String(), held: make(chan struct{}), released: make(chan struct{}), answered: make(chan struct{})}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.relay(t, client, strings.TrimPrefix(metastore, "thrift://"))
		}
	}()
	return p
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func (p *heldSwitch) relay(t *testing.T, client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return // the job reports it
	}
	answered := sync.OnceFunc(func() { close(p.answered) })
	isLate := make(chan struct{})
	go func() {
		defer server.Close()
		_, _ = io.Copy(writerFunc(func(answer []byte) (int, error) {
			select {
			case <-isLate:
				answered()
			default:
			}
			return client.Write(answer)
		}), server)
	}()
	_, _ = io.Copy(writerFunc(func(request []byte) (int, error) {
		if bytes.Contains(request, []byte("alter_")) && bytes.Contains(request, []byte("_ladle-data/v-")) {
			p.once.Do(func() {
				close(p.held)
				select {
				case <-p.released:
				case <-t.Context().Done():
				}
				close(isLate)
			})
		}
		return server.Write(request)
	}), client)
	_ = server.(*net.TCPConn).CloseWrite()
}

func (p *heldSwitch) pauseAtSwitch(t *testing.T, args []string) *rig.Process {
	job := rig.Start(t, args...)
	select {
	case <-p.held:
	case <-job.Done():
		t.Fatal("it ended before its switch: ", job.Wait())
	}
	job.Signal(syscall.SIGSTOP)
	return job
}

// release returns when the metastore has carried the request out.
func (p *heldSwitch) release() {
	close(p.released)
	<-p.answered
}

// rowsInHive reads the text files that the metastore points to, as "id,qty".
func rowsInHive(t *testing.T, database *metastoretest.Database, table string) (rows []string) {
	client, err := metastore.Dial(t.Context(), metastore.Config{URIs: database.URI})
	kafkatest.Must(t, err)
	defer client.Close()
	found, err := client.Table(t.Context(), metastore.Name{Database: database.Name, Table: table})
	kafkatest.Must(t, err)
	kafkatest.Must(t, client.EachPartition(t.Context(), found, func([]string) bool { return true }, func(p metastore.Partition) error {
		fsys, dir, err := fs.Hadoop{}.Open(t.Context(), p.Location)
		kafkatest.Must(t, err)
		defer fsys.Close()
		entries, err := fsys.List(dir)
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name, "part-") {
				data, err := fs.ReadFile(fsys, dir+"/"+entry.Name)
				kafkatest.Must(t, err)
				for line := range strings.Lines(string(data)) {
					rows = append(rows, strings.Join(strings.Split(strings.TrimSpace(line), "\x01")[:2], ","))
				}
			}
		}
		return err
	}))
	return rows
}

func TestPausedImportUndoesNoMerge(t *testing.T) {
	t.Parallel()
	withEachPause(t, testPausedImport)
}

func TestSlowPausedSinkUndoesNoMerge(t *testing.T) {
	rig.Slow(t)
	withEachPause(t, testPausedSink)
}

// withEachPause tests both metastores and layouts, with a job that goes on after its late switch, and one that is killed.
func withEachPause(t *testing.T, test func(t *testing.T, uri string, flags []string, signal syscall.Signal)) {
	var cases sync.WaitGroup // they mostly wait, so they do not take turns as parallel tests would
	defer cases.Wait()
	for version, uri := range metastoretest.Servers(t) {
		for layout, flags := range map[string][]string{"whole": nil, "partitioned": {"--partition-by", "region"}} {
			for _, signal := range []syscall.Signal{syscall.SIGCONT, syscall.SIGKILL} {
				cases.Go(func() {
					t.Run(fmt.Sprint(version, "/", layout, "/", signal), func(t *testing.T) { test(t, uri, flags, signal) })
				})
			}
		}
	}
}

func testPausedImport(t *testing.T, uri string, flags []string, signal syscall.Signal) {
	database, source, proxy := metastoretest.NewDatabase(t, uri), testenv.Postgres(t), holdSwitch(t, uri)
	load := func(metastore string, more ...string) []string {
		return slices.Concat([]string{"import", "--connect", source.URL, "--table", "t", "-m", "1",
			"--hive-import", "--hive-table", database.Name + ".t", "--hive-metastore", metastore}, flags, more)
	}
	merge := func(metastore, where string) []string { return load(metastore, "--merge-key", "id", "--where", where) }
	source.Exec(t, "CREATE TABLE t (id int PRIMARY KEY, qty int, region text); INSERT INTO t VALUES (1, 0, 'eu'), (2, 0, 'us')")
	rig.Must(t, load(uri)...)
	source.Exec(t, "UPDATE t SET qty = 1")

	paused := proxy.pauseAtSwitch(t, merge(proxy.uri, "id = 1"))
	rig.Must(t, merge(uri, "id = 2")...)
	proxy.release()
	result := paused.Stop(signal)
	if signal == syscall.SIGKILL {
		rig.Must(t, load(uri, "--where", "false")...)
	}
	same(t, "after the late switch", rowsInHive(t, database, "t"), []string{"1,0", "2,1"})
	if signal == syscall.SIGCONT && (result.Exit != 1 || !strings.Contains(result.Stderr, "run this one again")) {
		t.Fatal(result)
	}
	rig.Must(t, merge(uri, "id = 1")...)
	same(t, "after it ran again", rowsInHive(t, database, "t"), []string{"1,1", "2,1"})
}

func testPausedSink(t *testing.T, uri string, flags []string, signal syscall.Signal) {
	database, proxy := metastoretest.NewDatabase(t, uri), holdSwitch(t, uri)
	s := newShop(t, `CREATE TABLE orders (id int PRIMARY KEY, qty int, region text, updated_at timestamp NOT NULL);
		INSERT INTO orders VALUES (1, 0, 'eu', '2024-01-01'), (2, 0, 'us', '2024-01-01')`)
	sink := func(metastore string, more ...string) []string {
		return s.command("sink", flags, append(more, "--hive-import", "--hive-table", database.Name+".t", "--hive-metastore", metastore)...)
	}
	update := func() {
		s.Exec(t, "UPDATE orders SET qty = qty + 1, updated_at = localtimestamp")
		s.publish(t)
	}
	merged := func() error { return difference(rowsInHive(t, database, "t"), []string{"1,2", "2,2"}) }
	s.publish(t)
	rig.Must(t, sink(uri, "--once")...)
	update()
	paused := proxy.pauseAtSwitch(t, sink(proxy.uri, "--once"))
	update()
	successor := rig.Start(t, sink(uri, "--commit-interval", "200ms")...)
	rig.Await(t, merged)
	proxy.release()
	paused.Stop(signal)
	if signal == syscall.SIGCONT {
		kafkatest.Must(t, merged())
	}
	rig.Await(t, merged)
	stop(t, successor)
}
