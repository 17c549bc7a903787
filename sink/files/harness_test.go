package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/internal/testenv"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want one with %q", err, words)
	}
}

func same(t testing.TB, got, want []string) {
	t.Helper()
	if got, want = slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)); !slices.Equal(got, want) {
		t.Fatalf("got %d: %.3000s\nwant %d: %.3000s", len(got), fmt.Sprintf("%q", got), len(want), fmt.Sprintf("%q", want))
	}
}

// setFor changes a variable for one test.
func setFor[T any](t testing.TB, variable *T, value T) {
	before := *variable
	*variable = value
	t.Cleanup(func() { *variable = before })
}

// onBoth runs a test in an empty directory on the local disk and on HDFS.
func onBoth(t *testing.T, test func(t *testing.T, root string)) {
	t.Run("local", func(t *testing.T) { test(t, "file://"+t.TempDir()) })
	t.Run("hdfs", func(t *testing.T) { test(t, testenv.HDFS(t)) })
}

func dirAt(t testing.TB, location string) dataset.Dir {
	fsys, name, err := fs.Hadoop{}.Open(context.Background(), location)
	ok(t, err)
	t.Cleanup(func() { _ = fsys.Close() })
	return dataset.Dir{FS: fsys, Path: name}
}

// tree lists every file below a location, hidden ones too, and each empty directory.
func tree(t testing.TB, location string) (names []string) {
	dir := dirAt(t, location)
	var walk func(string)
	walk = func(sub string) {
		entries, err := dir.FS.List(dir.Abs(sub))
		if errors.Is(err, fs.ErrNotExist) {
			return
		}
		if ok(t, err); len(entries) == 0 && sub != "" {
			names = append(names, sub+"/")
		}
		for _, entry := range entries {
			if name := path.Join(sub, entry.Name); entry.IsDir {
				walk(name)
			} else {
				names = append(names, name)
			}
		}
	}
	walk("")
	return names
}

func put(t testing.TB, location, content string) {
	file := dirAt(t, location)
	ok(t, file.FS.MkdirAll(path.Dir(file.Path)))
	ok(t, fs.WriteFile(file.FS, file.Path, []byte(content)))
}

// tableOf reads "id long, region string". The first column is the key.
func tableOf(columns string, mutable bool) *schemas.Table {
	table := &schemas.Table{Name: "t", Key: []int{0}, Mutable: mutable}
	for column := range strings.SplitSeq(columns, ", ") {
		name, kind, _ := strings.Cut(column, " ")
		table.Columns = append(table.Columns, schemas.Column{Name: name, Type: must(schemas.ParseType(kind))})
	}
	return table
}

const orderColumns = "id long, region string, qty long"

// In tests a row is its fields joined by "|", with NULL as "~". A leading "-"
// marks a tombstone, and "+" a row that the source knows to be new.
func addRow(b *schemas.Batch, row string, offset int) {
	b.Fresh = strings.HasPrefix(row, "+") && (b.Fresh || b.Len() == 0)
	fields := strings.Split(strings.TrimLeft(row, "+-"), "|")
	for i, c := range b.Table.Columns {
		if i >= len(fields) || fields[i] == "~" {
			b.Data = schemas.AppendNull(b.Data)
		} else {
			b.Data = must(schemas.Parser(c.Type)(b.Data, []byte(fields[i])))
		}
	}
	b.EndRow()
	b.Deleted, b.Offsets = append(b.Deleted, strings.HasPrefix(row, "-")), append(b.Offsets, int64(offset))
}

func rowsOf(b *schemas.Batch) (rows []string) {
	values := make([]schemas.Value, len(b.Table.Columns))
	for i := range b.Len() {
		must(0, b.Table.Decode(b.Row(i), values))
		fields := make([]string, len(values))
		for j, v := range values {
			if fields[j] = "~"; !v.Null {
				fields[j] = string(schemas.Formatter(b.Table.Columns[j].Type)(nil, v))
			}
		}
		rows = append(rows, strings.Join(fields, "|"))
	}
	return rows
}

// latest is the model of a merged table.
func latest(records []string) []string {
	byKey := map[string]string{}
	for _, record := range records {
		key, _, _ := strings.Cut(strings.TrimLeft(record, "+-"), "|")
		if byKey[key] = strings.TrimPrefix(record, "+"); record[0] == '-' {
			delete(byKey, key)
		}
	}
	return slices.Collect(maps.Values(byKey))
}

// stored reads a sink's rows through its manifest.
func stored(t testing.TB, location string) (rows []string) {
	t.Helper()
	listing, err := dataset.List(context.Background(), fs.Hadoop{}, location)
	ok(t, err)
	defer listing.FS.Close()
	for _, file := range listing.Files {
		ok(t, listing.ReadRows(context.Background(), file, func(b *schemas.Batch) error {
			rows = append(rows, rowsOf(b)...)
			return nil
		}))
	}
	return rows
}

// lines reads the text files that any reader of the directory would see.
func lines(t testing.TB, location string) (all []string) {
	dir := dirAt(t, location)
	for _, file := range must(dir.Files(&dataset.Manifest{})) { // which knows nothing of unfinished appends
		for line := range strings.Lines(string(must(fs.ReadFile(dir.FS, file.Path)))) {
			all = append(all, strings.TrimSuffix(line, "\n"))
		}
	}
	return all
}

// attempt is one life of a sink, fed from a slice of records as if that were a topic.
type attempt struct {
	*Sink
	plan stream.Plan
	next int
}

// testTuning is that of every attempt.
var testTuning = defaultTuning()

func newAttempt(config Config, table *schemas.Table, steps *stepper) *attempt {
	a := &attempt{Sink: New(config), plan: stream.Plan{Table: table, Lanes: 2, Topic: "shop.t", Partitions: 1}}
	a.config.tuning = testTuning
	if steps != nil {
		a.openFS = func(ctx context.Context, location string) (fs.FS, string, error) {
			fsys, name, err := fs.Hadoop{}.Open(ctx, location)
			return steppedFS{fsys, steps}, name, err
		}
	}
	return a
}

func (a *attempt) start() error {
	if _, err := a.Check(context.Background(), a.plan); err != nil {
		return err
	}
	p, err := a.Open(context.Background(), a.plan)
	if p.Topic != nil {
		a.next = int(p.Topic.Next[0])
	}
	return err
}

// send writes the records that the sink does not have yet, each key in its lane.
func (a *attempt) send(records []string) error {
	batches := []*schemas.Batch{{Table: a.plan.Table}, {Table: a.plan.Table}}
	for ; a.next < len(records); a.next++ {
		key, _, _ := strings.Cut(records[a.next], "|")
		addRow(batches[key[len(key)-1]%2], records[a.next], a.next)
	}
	return errors.Join(a.Write(context.Background(), 0, batches[0]), a.Write(context.Background(), 1, batches[1]))
}

func (a *attempt) commit(records []string) error {
	if err := a.send(records); err != nil {
		return err
	}
	var p offsets.Position
	if a.plan.Topic != "" {
		p.Topic = &offsets.Topic{Name: a.plan.Topic, Next: []int64{int64(a.next)}}
	}
	return a.Commit(context.Background(), p)
}

// run is a whole job, with a commit after every so many records.
func (a *attempt) run(records []string, every int) error {
	defer a.Close()
	err := a.start()
	for err == nil && a.next < len(records) {
		err = a.commit(records[:min(a.next+every, len(records))])
	}
	if err != nil {
		return err
	}
	return a.Finish(context.Background())
}

func follow(config Config, table *schemas.Table, records ...string) error {
	return newAttempt(config, table, nil).run(records, len(records))
}

func importRows(config Config, steps *stepper, rows ...string) error {
	a := newAttempt(config, tableOf(orderColumns, false), steps)
	a.plan.Topic = ""
	return a.run(rows, len(rows))
}

var errInjected = errors.New("injected fault")

// stepper counts the changes that a sink makes, and interferes before one of them.
type stepper struct {
	at     int
	pause  func() // runs while the sink stands still; without it, the step fails
	deadly bool   // every later step fails too, as after a kill
	// diesAfter lets the step that was paused succeed, and fails all later ones.
	diesAfter bool

	mu      sync.Mutex
	count   int
	reached bool
}

func (s *stepper) step(do func() error) error {
	if s == nil {
		return do()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	if s.count == s.at {
		if s.reached = true; s.pause == nil {
			return errInjected
		}
		s.pause()
	}
	if s.reached && s.deadly || s.diesAfter && s.count > s.at {
		return errInjected
	}
	return do()
}

// atEveryStep repeats a scenario with the fault at each step in turn. HDFS is slower, and gets a sample.
func atEveryStep(t *testing.T, root string, scenario func(dir string, steps *stepper)) {
	setFor(t, &dataset.TakeoverTimeout, 30*time.Millisecond)
	first, stride := 1, 1
	if strings.HasPrefix(root, "hdfs") && os.Getenv("LADLE_TEST_EVERY_STEP") == "" {
		first, stride = 9, 23
	}
	at := first
	defer func() { t.Logf("the last fault was at step %d", at) }()
	for ; ; at += stride {
		steps := &stepper{at: at}
		if scenario(fmt.Sprintf("%s/%d/t", root, at), steps); !steps.reached {
			break
		}
	}
	if at == first {
		t.Fatal("no fault was injected")
	}
}

type steppedFS struct {
	fs.FS
	*stepper
}

func (s steppedFS) Mkdir(name string) error { return s.step(func() error { return s.FS.Mkdir(name) }) }
func (s steppedFS) MkdirAll(name string) error {
	return s.step(func() error { return s.FS.MkdirAll(name) })
}
func (s steppedFS) Remove(name string) error {
	if isSignOfLife(name) {
		return errInjected
	}
	return s.step(func() error { return s.FS.Remove(name) })
}
func (s steppedFS) RemoveAll(name string) error {
	return s.step(func() error { return s.FS.RemoveAll(name) })
}
func (s steppedFS) Rename(from, to string) error {
	return s.step(func() error { return s.FS.Rename(from, to) })
}
func (s steppedFS) Replace(from, to string) error {
	return s.step(func() error { return s.FS.Replace(from, to) })
}

func (s steppedFS) Create(name string) (file io.WriteCloser, err error) {
	if isSignOfLife(name) {
		return nil, errInjected
	}
	err = s.step(func() error { file, err = s.FS.Create(name); return err })
	return &steppedFile{WriteCloser: file, stepper: s.stepper}, err
}

// isSignOfLife picks the files that come by the clock, and so cannot be counted as steps.
func isSignOfLife(name string) bool { return strings.HasPrefix(path.Base(name), "alive-") }

// steppedFile leaves half of what was to be written when a fault strikes.
type steppedFile struct {
	io.WriteCloser
	*stepper
	failed error
}

func (f *steppedFile) Write(p []byte) (int, error) {
	half, _ := f.WriteCloser.Write(p[:len(p)/2])
	if err := f.step(func() error { _, err := f.WriteCloser.Write(p[half:]); return err }); err != nil {
		f.failed = err
		return half, err
	}
	return len(p), nil
}

func (f *steppedFile) Close() error { return errors.Join(f.failed, f.WriteCloser.Close()) }
