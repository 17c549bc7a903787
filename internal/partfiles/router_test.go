package partfiles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/dataset"
	"github.com/ladle-cdc/ladle/internal/format/choose"
	"github.com/ladle-cdc/ladle/internal/format/formattest"
	"github.com/ladle-cdc/ladle/schemas"
)

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fixture writes rows of an id and a region as text into a temporary directory.
type fixture struct {
	*Stage
	dir    string
	layout *Layout
}

func newFixture(t *testing.T, partitioned bool) *fixture {
	text, err := choose.Spec{}.Format()
	ok(t, err)
	dir, table := t.TempDir(), formattest.Table("id long", "region string")
	create := func(name string) (io.WriteCloser, error) { return os.Create(filepath.Join(dir, name)) }
	f := &fixture{
		Stage: NewStage(Config{Create: create, FileSize: 1 << 30, Memory: NewMemory(), Counts: new(Counts)}),
		dir:   dir, layout: &Layout{Format: text, Table: table, FileTable: table.Select([]int{0})},
	}
	if partitioned {
		byRegion := &HivePartitioning{Table: table, Keys: []dataset.Key{{Name: "region", Column: "region"}}}
		f.layout.NewPartitioner = byRegion.NewPartitioner
	}
	return f
}

// batch has the ids from first on. It adds them to want, by partition.
func (f *fixture) batch(first, count int, regionOf func(id int) int, want map[string][]string) *schemas.Batch {
	var rows [][]string
	for id := first; id < first+count; id++ {
		row, partition := []string{fmt.Sprint(id), fmt.Sprint("r", regionOf(id))}, ""
		if f.layout.NewPartitioner != nil {
			partition = "region=" + row[1]
		}
		rows, want[partition] = append(rows, row), append(want[partition], row[0])
	}
	return formattest.Batch(f.layout.Table, rows...)
}

// holds takes the finished files, compares their lines, and counts them.
func (f *fixture) holds(t *testing.T, want map[string][]string) (count int) {
	t.Helper()
	got := map[string][]string{}
	for partition, files := range f.Take() {
		for _, file := range files {
			data, err := os.ReadFile(filepath.Join(f.dir, file.Name))
			ok(t, err)
			if file.Size != int64(len(data)) {
				t.Errorf("%s has %d bytes, and is listed with %d", file.Name, len(data), file.Size)
			}
			got[partition] = append(got[partition], strings.Fields(string(data))...)
			count++
		}
	}
	sameRows := func(a, b []string) bool {
		return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
	}
	if !maps.EqualFunc(got, want, sameRows) {
		t.Fatalf("got %.500s\nwant %.500s", fmt.Sprint(got), fmt.Sprint(want))
	}
	return count
}

func fiveRegions(id int) int { return id % 5 }

func TestRowsReachTheirPartitions(t *testing.T) {
	for seed := range uint64(20) {
		random, f := rand.New(rand.NewPCG(seed, 1)), newFixture(t, true)
		f.limits = limits{spool: 1 << random.IntN(14), spilled: 1 << (10 + random.IntN(8)), busy: 1 << (6 + random.IntN(8))}
		lanes, next := f.NewLanes(f.layout, 1+random.IntN(3)), 0
		for range 2 { // commits
			want := map[string][]string{}
			for range 10 {
				count, regions, first := random.IntN(300), 1+random.IntN(4), random.IntN(4)
				b := f.batch(next, count, func(int) int { return first + random.IntN(regions) }, want)
				ok(t, lanes[random.IntN(len(lanes))].Write(b))
				next += count
			}
			ok(t, lanes.Flush())
			f.holds(t, want)
		}
	}
}

func TestSpilledRowsKeepTheirPartitions(t *testing.T) {
	f, want := newFixture(t, true), map[string][]string{}
	f.limits.spool, f.limits.busy = 16<<10, 4<<10
	lanes := f.NewLanes(f.layout, 2)
	for i := range 40 {
		ok(t, lanes[i%2].Write(f.batch(i*500, 500, fiveRegions, want)))
	}
	if lanes[0].spool.size == 0 {
		t.Fatal("nothing was spilled")
	}
	ok(t, lanes.Flush())
	if files := f.holds(t, want); files != 10 {
		t.Fatalf("5 partitions in 2 lanes gave %d files", files)
	}
}

func TestFullFileIsFollowedByAnother(t *testing.T) {
	f, want := newFixture(t, false), map[string][]string{}
	f.config.FileSize = 10_000
	router := f.NewRouter(f.layout)
	for i := range 20 {
		ok(t, router.Write(f.batch(100_000+i*500, 500, fiveRegions, want))) // 3,500 bytes
	}
	ok(t, router.Flush())
	if files, bytes := f.holds(t, want), f.config.Counts.Bytes.Load(); files != 7 || bytes != 70_000 {
		t.Fatalf("%d files of %d bytes", files, bytes)
	}
}

func TestLanesShareMemory(t *testing.T) {
	const count, batches, rows = 8, 16, 256
	parquet, err := choose.Spec{Kind: choose.Parquet}.Format()
	ok(t, err)
	f, table := newFixture(t, false), formattest.Table("id long", "noise bytes")
	writers := &f.config.Memory.writers
	writers.bytes = 16 << 20
	lanes := f.NewLanes(&Layout{Format: parquet, Table: table, FileTable: table}, count)
	random, noise := rand.NewChaCha8([32]byte{}), make([]byte, 1<<10)
	for i := range batches * count { // twice the budget
		b := &schemas.Batch{Table: table}
		for range rows {
			_, _ = random.Read(noise)
			b.Data = schemas.AppendBytes(schemas.AppendLong(b.Data, int64(i)), noise)
			b.EndRow()
		}
		ok(t, lanes[i%count].Write(b))
	}
	held := 0
	for _, router := range lanes {
		held += router.open.file.rows.Buffered()
	}
	if held > writers.bytes {
		t.Errorf("the lanes hold %d bytes, of a budget of %d", held, writers.bytes)
	}
	ok(t, lanes.Flush())
	if files, users := f.Len(), writers.users.Load(); files != count || users != 0 {
		t.Errorf("%d files were finished, and %d writers still have a share", files, users)
	}
}

var errDisk = errors.New("the disk failed")

type failingFile struct{ write, close error }

func (f failingFile) Write(p []byte) (int, error) {
	if f.write != nil {
		return 0, f.write
	}
	return len(p), nil
}

func (f failingFile) Close() error { return f.close }

func TestFailedFileIsNotListed(t *testing.T) {
	for _, file := range []failingFile{{write: errDisk}, {close: errDisk}} {
		f := newFixture(t, true)
		f.config.Create = func(string) (io.WriteCloser, error) { return file, nil }
		lanes := f.NewLanes(f.layout, 1)
		ok(t, lanes[0].Write(f.batch(0, 100, fiveRegions, map[string][]string{})))
		if err := lanes.Flush(); !errors.Is(err, errDisk) || f.Len() > 0 {
			t.Errorf("%+v gave %v, and %d files", file, err, f.Len())
		}
	}
}

func TestCloseDropsRowsAndReturnsMemory(t *testing.T) {
	f := newFixture(t, true)
	lanes := f.NewLanes(f.layout, 1)
	ok(t, lanes[0].SwitchTo("region=r0"))
	ok(t, lanes[0].Write(f.batch(0, 100, fiveRegions, map[string][]string{})))
	memory := f.config.Memory
	if writers, spools := memory.writers.users.Load(), memory.spools.users.Load(); writers != 1 || spools != 1 {
		t.Fatalf("%d writers and %d spools have a share", writers, spools)
	}
	lanes.Close()
	ok(t, lanes.Flush())
	if users := memory.writers.users.Load() + memory.spools.users.Load(); users != 0 || f.Len() > 0 {
		t.Errorf("%d still have a share, and %d files are listed", users, f.Len())
	}
}

func TestRewritesWaitForMemory(t *testing.T) {
	memory := NewMemory()
	var release func()
	for range cap(memory.rewrites) {
		var err error
		release, err = memory.AcquireRewrite(t.Context())
		ok(t, err)
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := memory.AcquireRewrite(stopped); !errors.Is(err, context.Canceled) {
		t.Fatalf("one too many gave %v", err)
	}
	release()
	_, err := memory.AcquireRewrite(t.Context())
	ok(t, err)
}

func TestRoutingAllocatesNothingForARow(t *testing.T) {
	f := newFixture(t, true)
	router := f.NewRouter(f.layout)
	defer router.Close()
	b := f.batch(0, 5000, fiveRegions, map[string][]string{})
	if perBatch := testing.AllocsPerRun(20, func() { ok(t, router.Write(b)) }); perBatch > 50 {
		t.Errorf("%v allocations for %d rows", perBatch, b.Len())
	}
}
