package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ladle-cdc/ladle/internal/testenv"
)

// In the log, the rows of orders and stock are always whole, so none of their versions may be skipped. Stock is also reset.
var (
	documents = table{name: "documents"} // has updates that the log gives in part, and gains columns
	carts     = table{name: "carts"}     // is truncated, and loses columns
	logTables = []table{orders, stock, documents, carts}
	logSizes  = map[table]int{orders: 2_000, stock: 12_000, documents: 1_000, carts: logHotKeys}
)

const (
	logHotKeys      = 30
	spareColumns    = 50
	idleConnections = 4 // one for each writer
)

// ledgerShop is a source database whose triggers write each version of each row into a ledger.
type ledgerShop struct {
	*shop
	t         *testing.T
	histories map[table]history

	writing sync.RWMutex // shared by the writers, so that the test can hold them
	// inGap keeps the keys of carts as they are. It is so small that the delete guard would rightly hold its healing.
	inGap             atomic.Bool
	truncates, alters atomic.Int64
}

func newLedgerShop(t *testing.T, source, target testenv.Database) *ledgerShop {
	s := &ledgerShop{t: t, histories: map[table]history{}, shop: &shop{
		Database: source, copies: []testenv.Database{target}, tables: logTables, alterable: []table{documents}, logged: true,
	}}
	s.SetMaxIdleConns(idleConnections)
	s.Exec(t, s.choose(
		"CREATE TABLE ledger (place bigserial PRIMARY KEY, name text, spelled text)",
		"CREATE TABLE ledger (place serial PRIMARY KEY, name text, spelled text)"))
	for _, table := range logTables {
		var spare strings.Builder
		for i := 0; table == carts && i < spareColumns; i++ {
			fmt.Fprintf(&spare, "spare_%d int, ", i)
		}
		s.Exec(t, fmt.Sprintf("CREATE TABLE %s (id bigint PRIMARY KEY, %s version int NOT NULL, region varchar(9) NOT NULL, note text NOT NULL, stamp %s NOT NULL)",
			table.name, &spare, s.choose("timestamptz(1)", "datetime(1)")))
		if table == documents && s.Kind == "postgres" {
			s.Exec(t, "ALTER TABLE documents ALTER note SET STORAGE EXTERNAL") // or its notes would be compressed to fit the row
		}
		s.Exec(t, s.fill(table, 0, strings.Repeat("first ", 20)))
		if table == documents {
			s.Exec(t, fmt.Sprintf("UPDATE documents SET note = repeat(note, 20) WHERE id <= %d", logHotKeys))
		}
		s.addTriggers(table)
		s.beginHistory(table)
	}
	return s
}

// choose picks the SQL for this kind of server.
func (s *shop) choose(postgres, mysql string) string {
	if s.Kind == "postgres" {
		return postgres
	}
	return mysql
}

// insert leaves out the rows whose keys are taken.
func (s *ledgerShop) insert(table table, rows string) string {
	return fmt.Sprintf(s.choose("INSERT INTO %s ON CONFLICT DO NOTHING", "INSERT IGNORE INTO %s"), table.name+" (id, version, region, note, stamp) "+rows)
}

func (s *ledgerShop) fill(table table, after int, note string) string {
	return s.insert(table, fmt.Sprintf("SELECT n + %d, 0, concat('r', mod(n, 3)), '%s', current_timestamp(1) FROM %s", after, note, s.numbers(logSizes[table])))
}

// addTriggers relies on row locks, which put a key's entries in the order of their commits.
func (s *ledgerShop) addTriggers(table table) {
	record := func(spelled string) string {
		return fmt.Sprintf("INSERT INTO ledger (name, spelled) VALUES ('%s', %s);", table.name, spelled)
	}
	row, tombstone := record(spellRow(s.Database, "NEW")), record("concat(OLD.id, '|deleted')")
	for event, body := range map[string]string{"insert": row, "delete": tombstone, "update": "IF OLD.id <> NEW.id THEN " + tombstone + " END IF; " + row} {
		s.Exec(s.t, fmt.Sprintf(s.choose(
			`CREATE FUNCTION %[1]s_%[2]s() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN %[3]s RETURN NULL; END $$;
			CREATE TRIGGER %[1]s_%[2]s AFTER %[2]s ON %[1]s FOR EACH ROW EXECUTE FUNCTION %[1]s_%[2]s()`,
			"CREATE TRIGGER %[1]s_%[2]s AFTER %[2]s ON %[1]s FOR EACH ROW BEGIN %[3]s END"), table.name, event, body))
	}
}

// beginHistory is for a new topic. The writers must be held, and the ledger empty.
func (s *ledgerShop) beginHistory(table table) {
	s.histories[table] = history{}
	s.histories[table].add(true, readRows(s.t, s.Database, table)...)
}

// takeLedger moves its entries to the histories, and lets some tables skip them. The writers must be held.
func (s *ledgerShop) takeLedger(skipping ...table) {
	rows := map[string][]string{}
	for _, entry := range s.Strings(s.t, "SELECT name, spelled FROM ledger ORDER BY place") {
		rows[entry[0]] = append(rows[entry[0]], entry[1])
	}
	for _, table := range logTables {
		s.histories[table].add(table == documents || table == carts || slices.Contains(skipping, table), rows[table.name]...)
	}
	s.Exec(s.t, "TRUNCATE ledger")
}

// held runs a step while no writer is at work.
func (s *ledgerShop) held(step func()) {
	s.writing.Lock()
	defer s.writing.Unlock()
	step()
}

// work writes until stop is called.
func (s *ledgerShop) work(seed uint64) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	repeat := func(worker uint64, longestRest time.Duration, step func(*rand.Rand) error) {
		random := rand.New(rand.NewPCG(seed, worker))
		running.Go(func() {
			for pause(ctx, between(random, 0, longestRest)) {
				s.writing.RLock()
				_ = step(random) // servers die, and writers deadlock; the ledger is the truth
				s.writing.RUnlock()
			}
		})
	}
	repeat(0, 6*time.Second, s.changeTable)
	repeat(1, time.Second, func(random *rand.Rand) error { return s.transact(random, 500*time.Millisecond) })
	for worker := range uint64(2) {
		repeat(2+worker, 200*time.Millisecond, func(random *rand.Rand) error { return s.transact(random, 20*time.Millisecond) })
	}
	stop = func() { cancel(); running.Wait() }
	s.t.Cleanup(stop)
	return stop
}

// transact changes each table twice, and stays open for a while.
func (s *ledgerShop) transact(random *rand.Rand, longestOpen time.Duration) error {
	tx, err := s.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, table := range logTables {
		_, err := tx.Exec("SAVEPOINT step; " + s.setRowImage(table) + s.change(random, table) + "; " + s.change(random, table))
		if err != nil || random.IntN(20) == 0 { // a new key may be taken
			if _, err := tx.Exec("ROLLBACK TO SAVEPOINT step"); err != nil {
				return err
			}
		}
	}
	time.Sleep(between(random, 0, longestOpen))
	if random.IntN(10) == 0 {
		s.rollbacks.Add(1)
		return nil
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.commits.Add(1)
	return nil
}

// setRowImage gives MySQL's documents the nearest thing to an unchanged TOAST value.
func (s *ledgerShop) setRowImage(table table) string {
	if table == documents {
		return s.choose("", "SET binlog_row_image = MINIMAL; ")
	}
	return s.choose("", "SET binlog_row_image = FULL; ")
}

// change is a statement on one row. Hot keys come and go, and any other may meet a snapshot's read.
func (s *ledgerShop) change(random *rand.Rand, table table) string {
	hot := (1 + random.IntN(logHotKeys)) * (1 - 2*random.IntN(2))
	key := hot
	if random.IntN(3) == 0 {
		key = 1 + random.IntN(logSizes[table])
	}
	note := fmt.Sprintf("'note %d'", random.Uint64())
	if table == documents && key == hot {
		note = "repeat(" + note + ", 110)"
	}
	update := fmt.Sprintf("UPDATE %s SET version = version + 1, region = 'r%d', stamp = current_timestamp(1)", table.name, random.IntN(3))
	switch kind := random.IntN(10); {
	case kind < 2 && (table != carts || !s.inGap.Load()):
		return s.insert(table, fmt.Sprintf("VALUES (%d, 0, 'r0', %s, current_timestamp(1))", key, note))
	case kind == 2 && table != carts:
		return fmt.Sprintf("DELETE FROM %s WHERE id = %d", table.name, key)
	case kind == 3 && table != carts:
		return fmt.Sprintf("%s, id = -id WHERE id = %d", update, hot)
	case kind == 4:
		return fmt.Sprintf("%s, note = %s WHERE id = %d", update, note, key)
	default:
		return fmt.Sprintf("%s WHERE id = %d", update, key)
	}
}

// changeTable takes turns to truncate and to alter. No table both gains and loses columns, which Ladle would refuse as a rename.
func (s *ledgerShop) changeTable(random *rand.Rand) error {
	if s.inGap.Load() {
		return nil
	}
	if s.truncates.Load() <= s.alters.Load() {
		if err := s.execDDL("TRUNCATE carts; " + s.fill(carts, random.IntN(logHotKeys), fmt.Sprint("note ", random.Uint64()))); err != nil {
			return err
		}
		s.truncates.Add(1)
		return nil
	}
	statements := []string{
		"ALTER TABLE documents ADD extra_%d int" + s.choose("", " AFTER id"),
		"ALTER TABLE carts DROP spare_%d",
		"ALTER TABLE documents " + s.choose("ALTER extra_%d TYPE bigint", "MODIFY extra_%d bigint AFTER note"),
	}
	done := int(s.alters.Add(1)) - 1
	return s.execDDL(fmt.Sprintf(statements[done%len(statements)], done/len(statements)))
}

// mark changes a row of each table. A target that has these rows has passed all earlier changes.
func (s *ledgerShop) mark() {
	for _, table := range logTables {
		s.Exec(s.t, s.setRowImage(table)+s.insert(table, "VALUES (0, 0, 'r0', 'mark', current_timestamp(1))")+"; UPDATE "+table.name+" SET version = version + 1 WHERE id = 0")
	}
}

// writeSome stands in for the writers while they are held.
func (s *ledgerShop) writeSome(random *rand.Rand) {
	s.inGap.Store(true)
	defer s.inGap.Store(false)
	for range 40 {
		if err := s.transact(random, time.Millisecond); err != nil {
			s.t.Fatal(err)
		}
	}
	s.mark()
}

// writeLargeTransaction is too much for one Kafka transaction, so that faults fall inside it.
func (s *ledgerShop) writeLargeTransaction() {
	s.held(func() {
		s.Exec(s.t, s.setRowImage(orders)+"BEGIN; "+strings.Repeat("UPDATE orders SET version = version + 1; ", 5)+"COMMIT")
	})
}

func (s *ledgerShop) readAll() map[table][]string {
	rows := map[table][]string{}
	for _, table := range logTables {
		rows[table] = readRows(s.t, s.Database, table)
	}
	return rows
}
