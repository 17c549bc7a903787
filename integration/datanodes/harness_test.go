package datanodes

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/kafka/kafkatest"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

func TestMain(m *testing.M) { rig.Main(m) }

type cluster struct {
	rig.Stack
	client string // Hadoop's own
}

// fetch copies a directory to the local disk with Hadoop's client.
func (c cluster) fetch(t *testing.T, url string) string {
	local := filepath.Join(t.TempDir(), "copy")
	testenv.Output(t, c.client, "dfs", "-get", url, local)
	return local
}

// fail kills or pauses a DataNode, and returns a function that brings it back.
func (c cluster) fail(t *testing.T, how, node string) (mend func()) {
	c.Must(t, how, node)
	mend = sync.OnceFunc(func() { c.Must(t, map[string]string{"kill": "start", "pause": "resume"}[how], node) })
	t.Cleanup(mend)
	return mend
}

func randomBytes(seed, n int) []byte {
	data := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
	return data
}

func open(t *testing.T, url string) (fs.FS, string) {
	fsys, dir, err := fs.Hadoop{}.Open(t.Context(), url)
	kafkatest.Must(t, err)
	t.Cleanup(func() { _ = fsys.Close() })
	return fsys, dir
}

// testOpenFiles makes a DataNode fail while files are being written and read. The
// NameNode orders the nodes at random, so with this many files it has every place in a pipeline.
func (c cluster) testOpenFiles(t *testing.T, url, how, node string) {
	const files = 20
	fsys, dir := open(t, url)
	kafkatest.Must(t, fsys.MkdirAll(dir))
	path := func(i int) string { return fmt.Sprint(dir, "/", i) }
	// The first file has no block yet, and the last two have only Close to come.
	half := func(i int) int { return i * 120_001 }
	content := func(i int) []byte { return randomBytes(i, min(half(i)+900_000, max(half(i), half(files-2)))) }

	whole := randomBytes(files, 24<<20) // more than the sockets hold
	kafkatest.Must(t, fs.WriteFile(fsys, path(files), whole))
	writers, readers := make([]io.WriteCloser, files), make([]io.Reader, files/2)
	for i := range writers {
		var err error
		writers[i], err = fsys.Create(path(i))
		kafkatest.Must(t, err)
		_, err = writers[i].Write(content(i)[:half(i)])
		kafkatest.Must(t, err)
	}
	for i := range readers {
		file, err := fsys.Open(path(files))
		kafkatest.Must(t, err)
		defer file.Close()
		readers[i] = io.NewSectionReader(file, 0, file.Size())
		_, err = io.CopyN(io.Discard, readers[i], 1000)
		kafkatest.Must(t, err)
	}

	mend := c.fail(t, how, node)
	start := time.Now()
	var running sync.WaitGroup
	for i, w := range writers {
		running.Go(func() {
			_, _ = w.Write(content(i)[half(i):]) // Close repeats the error
			if err := w.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	for _, r := range readers {
		running.Go(func() {
			rest := make([]byte, len(whole)-1000)
			if _, err := io.ReadFull(r, rest); err != nil || !bytes.Equal(rest, whole[1000:]) {
				t.Errorf("a read that was under way gave wrong bytes, or failed: %v", err)
			}
		})
	}
	running.Wait()
	t.Logf("the open files were finished in %v", time.Since(start).Round(time.Millisecond))

	// A new client knows nothing of the failure.
	fresh, _ := open(t, url)
	start = time.Now()
	kafkatest.Must(t, fs.WriteFile(fresh, path(files+1), content(1)))
	for range 5 {
		if got, err := fs.ReadFile(fresh, path(files)); !bytes.Equal(got, whole) {
			t.Errorf("a new read gave wrong bytes, or failed: %v", err)
		}
	}
	t.Logf("a new client wrote and read in %v", time.Since(start).Round(time.Millisecond))

	mend() // its stale replicas must not be served
	local := c.fetch(t, url)
	for i := range files {
		if got, err := os.ReadFile(filepath.Join(local, fmt.Sprint(i))); !bytes.Equal(got, content(i)) {
			t.Errorf("file %d has %d bytes that differ from the %d written (%v)", i, len(got), len(content(i)), err)
		}
	}
}

// notes is a table whose rows tests can work out, as default text.
type notes struct{ testenv.Database }

func newNotes(t *testing.T, rows int) notes {
	n := notes{testenv.Postgres(t)}
	n.Exec(t, "CREATE TABLE notes (id int PRIMARY KEY, note text)")
	n.insert(t, 1, rows)
	return n
}

func (n notes) insert(t *testing.T, from, to int) {
	n.Exec(t, fmt.Sprintf("INSERT INTO notes SELECT i, repeat(i || '-', 20) FROM generate_series(%d, %d) i", from, to))
}

// wantNotes checks that a local directory's part-files hold each row once.
func wantNotes(t *testing.T, dir string, rows int) {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "part-*"))
	kafkatest.Must(t, err)
	seen, lines := map[string]bool{}, 0
	for _, file := range files {
		content, err := os.ReadFile(file)
		kafkatest.Must(t, err)
		for line := range strings.Lines(string(content)) {
			seen[line] = true
			lines++
		}
	}
	for id := 1; id <= rows; id++ {
		if lines != rows || !seen[fmt.Sprintf("%d,%s\n", id, strings.Repeat(fmt.Sprint(id, "-"), 20))] {
			t.Fatalf("%s has %d rows, and should have %d; checking row %d", dir, lines, rows, id)
		}
	}
}
