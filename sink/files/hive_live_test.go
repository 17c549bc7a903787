package files

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/ladle-cdc/ladle/internal/format/choose"
)

// liveModel is the source table that a topic follows.
type liveModel struct {
	random *rand.Rand
	rows   map[int]textRow
}

// change inserts, updates, moves and deletes rows, some more than once.
func (m *liveModel) change(regions ...string) (changes []textRow) {
	for range 40 {
		id := m.random.IntN(30)
		row := textRow{strconv.Itoa(id), regions[m.random.IntN(len(regions))], strconv.Itoa(m.random.IntN(1000)), "a\nb"}
		if m.rows[id] = row; m.random.IntN(5) == 0 {
			delete(m.rows, id)
			row = row[:1]
		}
		changes = append(changes, row)
	}
	return changes
}

// empty moves a region's rows to another.
func (m *liveModel) empty(region, into string) (changes []textRow) {
	for id, row := range m.rows {
		if row[1] == region {
			m.rows[id] = textRow{row[0], into, row[2], row[3]}
			changes = append(changes, m.rows[id])
		}
	}
	return changes
}

func (m *liveModel) now() []textRow { return slices.Collect(maps.Values(m.rows)) }

func (w *warehouse) testLive(t *testing.T, kind choose.Kind) {
	table, hive := sourceTable(t, "id:int", "region:string", "qty:int", "note:string"), hiveTable("orders", kind)
	view := hive.Table + "_live"
	config := w.config(t, Config{PartitionBy: []string{"region"}}, hive)
	watched := &watchedCatalog{Catalog: config.Catalog}
	config.Catalog = watched
	feed, err := openFeed(t, config, table, 0)
	ok(t, err)
	model := &liveModel{random: rand.New(rand.NewPCG(1, 2)), rows: map[int]textRow{}}
	sparkShows := func(name string) {
		t.Helper()
		if kind == choose.Parquet {
			w.spark.Run(t, "REFRESH TABLE %s", w.name(hive.Table))
			w.spark.Run(t, "REFRESH TABLE %s_changes", w.name(view))
		}
		w.spark.shows(t, table, w.name(name), model.now())
	}

	feed.send(t, model.change("a", "b", "c")...)
	feed.commitUnmerged(t)
	sparkShows(view)
	ok(t, feed.Finish(t.Context()))
	sparkShows(hive.Table)

	// A query that has found the view, but not yet the files, must not see half of a later commit.
	feed.send(t, model.change("a", "b", "c")...)
	feed.commitUnmerged(t)
	earlier, earlierQuery := model.now(), w.table(t, view).Query
	feed.send(t, slices.Concat(model.change("b", "c", "n/a"), model.empty("a", "d"))...)
	feed.commitUnmerged(t)
	sparkShows(view)
	w.spark.shows(t, table, "("+earlierQuery+") v", earlier)
	ok(t, feed.job.(*follower).committer.(*catalogCommitter).foldChanges(t.Context()))
	sparkShows(view)

	begun := model.now()
	w.spark.Run(t, "begin %s", selectAll(table, w.name(view)))
	// The metastore switches the partitions together. The view is right even if it does not.
	watched.setLocations = func(locations map[string]string) error {
		if len(locations) != 5 {
			t.Errorf("the merge switches %v, want five partitions", locations)
		}
		half := maps.Clone(locations)
		delete(half, "region=a")
		delete(half, "region=c")
		ok(t, watched.Catalog.SetLocations(t.Context(), half))
		sparkShows(view)
		if w.hive != nil && kind == choose.Parquet {
			w.hive.shows(t, table, w.name(view), model.now())
		}
		return watched.Catalog.SetLocations(t.Context(), locations)
	}
	ok(t, feed.Finish(t.Context()))
	watched.setLocations = nil
	w.shows(t, table, hive.Table, model.now())
	w.spark.compare(t, table, "a query begun before the switch", w.spark.Run(t, "finish"), begun)

	// Unmerged changes outlast a restart that adds a column and widens another.
	feed.send(t, model.change("b", "c")...)
	feed.commitUnmerged(t)
	ok(t, feed.Close())
	table = sourceTable(t, "id:int", "region:string", "qty:long", "note:string", "added:int")
	for id, row := range model.rows {
		model.rows[id] = append(slices.Clone(row), nullText)
	}
	feed, err = openFeed(t, config, table, feed.next)
	ok(t, err)
	model.rows[100] = textRow{"100", "b", "5000000000", "x", "1"}
	feed.send(t, model.rows[100])
	feed.commitUnmerged(t)
	sparkShows(view)

	// The view restores what a partition's name cannot hold, before and after a merge.
	model.rows[101], model.rows[102] = textRow{"101", "", "1", "x", "1"}, textRow{"102", nullText, "1", "x", "1"}
	model.rows[103], model.rows[104] = textRow{"103", "", "1", "x", "1"}, textRow{"104", nullText, "1", "x", "1"}
	feed.send(t, model.rows[101], model.rows[102])
	feed.commitUnmerged(t)
	ok(t, feed.Finish(t.Context()))
	feed.send(t, model.rows[103], model.rows[104])
	feed.commitUnmerged(t)
	sparkShows(view)
	if w.hive != nil && kind == choose.Text {
		w.hive.shows(t, table, w.name(view), model.now())
	}

	// A filter on the view must skip the other partitions, which would fail to be read.
	if kind == choose.Parquet {
		locations, err := config.Catalog.Locations(t.Context())
		ok(t, err)
		put(t, locations["region=c"]+"/damaged", "not Parquet")
		w.spark.Run(t, "REFRESH TABLE %s", w.name(hive.Table))
		inB := slices.DeleteFunc(model.now(), func(row textRow) bool { return row[1] != "b" })
		w.spark.shows(t, table, w.name(view)+" WHERE region = 'b'", inB)
	}
}

// testReplay rebuilds a fixed set of rows in another format and with another type.
func (w *warehouse) testReplay(t *testing.T) {
	table, hive := sourceTable(t, "id:int", "qty:int"), HiveConfig{Table: "rebuilt"}
	feed, err := openFeed(t, w.config(t, Config{}, hive), table, 0)
	ok(t, err)
	old := []textRow{{"1", "10"}, {"2", "20"}}
	feed.send(t, old...)
	ok(t, feed.Commit(t.Context(), feed.position()))
	w.spark.Run(t, "ALTER TABLE %s SET TBLPROPERTIES ('comment'='kept', 'team'='sales')", w.name("rebuilt"))
	w.spark.Run(t, "ALTER TABLE %s ALTER COLUMN qty COMMENT 'pieces'", w.name("rebuilt"))
	w.Grant(t, "rebuilt", "analyst")

	changed := sourceTable(t, "id:int", "qty:string")
	hive.Format.Kind = choose.Parquet
	replay, err := openFeed(t, w.config(t, Config{Replay: true}, hive), changed, 0)
	ok(t, err)
	replay.send(t, textRow{"1", "ten"}, textRow{"2", "x"}, textRow{"2"}, textRow{"3", "thirty"})
	ok(t, replay.Commit(t.Context(), replay.position()))
	w.shows(t, table, "rebuilt", old)
	w.spark.Run(t, "begin %s", selectAll(table, w.name("rebuilt")))

	ok(t, replay.Finish(t.Context()))
	w.spark.compare(t, table, "a query begun before the switch", w.spark.Run(t, "finish"), old)
	rebuilt := []textRow{{"1", "ten"}, {"3", "thirty"}}
	w.shows(t, changed, "rebuilt", rebuilt)
	w.spark.shows(t, changed, w.name("rebuilt_live"), rebuilt)
	after := w.table(t, "rebuilt")
	if !after.Storage.IsParquet() || after.Properties["comment"] != "kept" || after.Properties["team"] != "sales" ||
		after.Columns[1].Comment != "pieces" || !w.IsGranted(t, "rebuilt", "analyst") {
		t.Errorf("the replay lost a comment, a property or the grant: %+v", after)
	}
}
