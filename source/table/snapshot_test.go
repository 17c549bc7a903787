package table

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// counting notes how many rows each unlimited read returns.
type counting struct {
	db.Database
	mu    sync.Mutex
	reads []int
}

func (c *counting) Read(ctx context.Context, q db.Query, emit func(*schemas.Batch) error) error {
	rows := 0
	err := c.Database.Read(ctx, q, func(b *schemas.Batch) error { rows += b.Len(); return emit(b) })
	if q.Limit == 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.reads = append(c.reads, rows)
	}
	return err
}

func (f *fixture) countReads() *counting {
	f.job()
	c := &counting{Database: f.config.Database}
	f.config.Database = c
	return c
}

func TestChunks(t *testing.T) {
	const rows = 20_000
	for name, prepare := range map[string]func(*fixture){
		"dense": func(f *fixture) {
			f.sql("CREATE TABLE t (id bigint NOT NULL PRIMARY KEY)")
			f.fill(rows, "(%d)")
		},
		"one far outlier": func(f *fixture) {
			f.sql("CREATE TABLE t (id bigint NOT NULL PRIMARY KEY); INSERT INTO t VALUES (9000000000000000)")
			f.fill(rows, "(%d)")
		},
		"both ends of the range": func(f *fixture) {
			f.sql("CREATE TABLE t (id bigint NOT NULL PRIMARY KEY); INSERT INTO t VALUES (9223372036854775807), (-9223372036854775807)")
			f.fill(rows, "(%d)")
		},
		"composite with two zones": func(f *fixture) {
			f.sql("CREATE TABLE t (zone varchar(9) NOT NULL, seq int NOT NULL, PRIMARY KEY (zone, seq))")
			f.fill(rows/2, "('east', %[1]d), ('West', %[1]d)")
		},
	} {
		t.Run(name, func(t *testing.T) {
			on(t, func(f *fixture) {
				prepare(f)
				f.config.Workers, f.config.fewestChunkRows = 8, 500
				counted := f.countReads()
				f.must(f.run())
				f.expectQuery("SELECT * FROM t")
				if largest := slices.Max(counted.reads); largest > rows/16 || len(counted.reads) > 100 {
					f.Fatalf("%d chunks, the largest of %d rows", len(counted.reads), largest)
				}
			})
		})
	}
}

func TestTextKeysFollowTheDatabasesCollation(t *testing.T) {
	on(t, func(f *fixture) {
		caseless := map[string]string{"postgres": "citext", "sqlite": "text COLLATE NOCASE"}[f.Kind]
		if f.Kind == "postgres" {
			f.sql("CREATE EXTENSION citext")
		}
		f.sql("CREATE TABLE t (k " + cmp.Or(caseless, "varchar(9) COLLATE utf8mb4_general_ci") + " NOT NULL PRIMARY KEY)")
		f.sql("INSERT INTO t VALUES ('ant'), ('Bee'), ('cow'), ('Éel'), ('Yak'), ('9z'), ('o''x')")
		if f.Kind == "postgres" {
			f.sql("ANALYZE t")
		}
		f.config.Workers, f.config.fewestChunkRows = 3, 2
		counted := f.countReads()
		f.must(f.run())
		f.expectQuery("SELECT k FROM t")
		if len(counted.reads) < 3 {
			f.Fatalf("only %d chunks", len(counted.reads))
		}
	})
}

func TestKilledSnapshotGoesOnFromItsLastKeys(t *testing.T) {
	on(t, func(f *fixture) {
		const rows = 20_000
		f.sql("CREATE TABLE t (id int NOT NULL PRIMARY KEY, pad varchar(400))")
		f.fill(rows, "(%d, '"+strings.Repeat("x", 300)+"')") // several batches to a chunk
		f.config.Workers, f.config.fewestChunkRows, f.sink.killAt = 2, 5000, rows/2
		if err := f.run(); !errors.Is(err, errKilled) {
			f.Fatal(err)
		}
		before, counted := len(f.sink.rows()), f.countReads()
		f.must(f.run())
		f.expectQuery("SELECT * FROM t")
		reread := 0
		for _, n := range counted.reads {
			reread += n
		}
		if reread != rows-before {
			f.Fatalf("read %d rows after the restart, with %d missing", reread, rows-before)
		}
		f.must(f.run())
		f.expectQuery("SELECT * FROM t")
	})
}

func TestKeylessSnapshotResumesInLittleMemory(t *testing.T) {
	on(t, func(f *fixture) {
		f.sql("CREATE TABLE t (n int, pad varchar(400))")
		f.fill(9000, "(%[1]d, '"+strings.Repeat("x", 300)+"'), (%[1]d %% 7, NULL)") // with many identical rows
		f.config.Budget, f.config.Workers = offsets.NewBudget(0), 2
		for _, f.sink.killAt = range []int{3000, 11_000} {
			if err := f.run(); !errors.Is(err, errKilled) {
				f.Fatal(err)
			}
		}
		f.must(f.run())
		f.expectQuery("SELECT * FROM t")
	})
}

func TestSplitByDecidesNoRowsFate(t *testing.T) {
	on(t, func(f *fixture) {
		f.sql("CREATE TABLE t (id int NOT NULL PRIMARY KEY, n int, word varchar(9))")
		f.fill(300, "(%[1]d, NULLIF(%[1]d %% 17, 3), NULLIF('w%[1]d', 'w5'))")
		for _, column := range []string{"n", "word", "t.id"} {
			f.sink = &recorder{}
			f.config.Table, f.config.Query = "", "SELECT * FROM t WHERE id > 1 AND $CONDITIONS;"
			f.config.SplitBy, f.config.MergeKey = column, []string{strings.TrimPrefix(column, "t.")}
			f.must(f.run())
			f.expectQuery("SELECT * FROM t WHERE id > 1")
		}
	})
}

func TestRowsChangedDuringTheSnapshotArriveOnce(t *testing.T) {
	on(t, func(f *fixture) {
		f.sql("CREATE TABLE t (id int NOT NULL PRIMARY KEY, ts STAMP)")
		f.sql(`INSERT INTO t VALUES (1, '2024-01-01 00:00:00'), (2, '2024-01-01 00:00:00'), (3, '2024-01-01 00:00:00'),
			(4, '2024-01-02 00:00:00')`)
		f.lastModified()
		f.config.Workers, f.config.fewestChunkRows = 1, 1
		f.sink.onWrite = func() { f.sql("UPDATE t SET ts = '2024-01-03 00:00:00' WHERE id IN (1, 3)") }
		f.must(f.run())
		f.expect("1|2024-01-01 00:00:00", "1|2024-01-03 00:00:00", "2|2024-01-01 00:00:00", "3|2024-01-03 00:00:00",
			"4|2024-01-02 00:00:00")
	})
}

func TestColumnsWhereAndMappings(t *testing.T) {
	on(t, func(f *fixture) {
		f.sql("CREATE TABLE t (id int NOT NULL PRIMARY KEY, price decimal(20,2), note varchar(9))")
		f.sql("INSERT INTO t VALUES (1, 1.50, '7'), (2, 2.25, '8'), (3, 3.00, 'x')")
		f.config.Columns, f.config.Where = []string{"NOTE", "price"}, "id = 1 OR id = 2 -- not 3"
		f.config.MapColumn = map[string]string{"price": "Double", "note": "Long"}
		f.must(f.run())
		f.expect("7|1.5", "8|2.25")
		f.sink, f.config.Where, f.config.Columns = &recorder{}, "", nil
		f.refuses("column note", "id=3", `"x" is not a number`)
	})
}

func TestWrongNamesAreRefusedBeforeAnyWrite(t *testing.T) {
	on(t, func(f *fixture) {
		f.sql("CREATE TABLE t (id int NOT NULL PRIMARY KEY, note varchar(9)); INSERT INTO t VALUES (1, 'a')")
		f.job()
		good := f.config
		for want, change := range map[string]func(*Config){
			"nosuch":              func(c *Config) { c.Table = "nosuch" },
			"columns are id":      func(c *Config) { c.Columns = []string{"nosuch"} },
			"--where":             func(c *Config) { c.Where = "nosuch = 1" },
			"--split-by":          func(c *Config) { c.SplitBy = "nosuch" },
			"--merge-key":         func(c *Config) { c.MergeKey = []string{"nosuch"} },
			"unknown type":        func(c *Config) { c.MapColumn = map[string]string{"id": "Nosuch"} },
			"integer or timestam": func(c *Config) { c.Incremental, c.CheckColumn = Append, "note" },
			"--last-value":        func(c *Config) { c.Incremental, c.CheckColumn, c.LastValue = Append, "id", "x" },
			"must include":        func(c *Config) { c.Incremental, c.CheckColumn, c.Columns = Append, "id", []string{"note"} },
		} {
			f.config = good
			change(&f.config)
			f.refuses(want)
		}
		if f.sink.table != nil {
			f.Fatal("the sink was opened")
		}
	})
}

func TestOnlyATableThatIsStillSmallIsReadInOneStatement(t *testing.T) {
	on(t, func(f *fixture) {
		f.sql("CREATE TABLE t (id int NOT NULL PRIMARY KEY)")
		f.fill(20, "(%d)")
		f.must(f.run()) // which connects
		for smallRows, want := range map[int64]bool{20: true, 19: false} {
			f.config.smallRows = smallRows
			s := New(f.config)
			_, err := s.Open(f.Context())
			f.must(err)
			if s.estimate = 5; s.isSmall(f.Context()) != want { // as old statistics would say
				f.Errorf("with a limit of %d rows, small is not %v", smallRows, want)
			}
		}
	})
}
