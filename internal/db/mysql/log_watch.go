package mysql

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/mysql/binlog"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/offsets"
)

// catalogInterval is how long a change of the settings, or one of the catalog that was kept out of the log, can go unnoticed.
const catalogInterval = 15 * time.Second

// fence is due when the reader reaches its place.
type fence struct {
	number uint64
	place  binlog.Place
}

// watched is what Watch saw last.
type watched struct {
	mu  sync.Mutex // also orders the readings of end
	end binlog.Place

	status      db.LogStatus
	names       []string
	definitions int64
	at          time.Time
}

// readEnd is after every transaction that is visible, since each is logged first.
func (r *logReader) readEnd() (binlog.Place, error) {
	r.watched.mu.Lock()
	defer r.watched.mu.Unlock()
	r.mu.Lock()
	read := r.position.place
	r.mu.Unlock()
	status, err := r.log.binlogStatus(r.life, r.ask)
	if err != nil {
		return status.end, err
	}
	if !status.end.Reaches(r.watched.end) || read.File == r.watched.end.File && !status.end.Reaches(read) {
		return status.end, r.errReset()
	}
	r.watched.end = status.end
	return status.end, nil
}

func (r *logReader) errReset() error {
	return fault.Transient(fmt.Errorf("the binlog of MySQL at %s was reset", r.log.options.driver.Addr))
}

// Fence writes nothing, so it also works on a replica.
func (r *logReader) Fence(_ context.Context, number uint64) error {
	end, err := r.readEnd()
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fences = append(r.fences, fence{number, end})
	select {
	case r.wake <- struct{}{}:
	default:
	}
	return nil
}

func (r *logReader) takeFence() (number uint64, isDue bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.fences) == 0 || !r.position.place.Reaches(r.fences[0].place) {
		return 0, false
	}
	number, r.fences = r.fences[0].number, r.fences[1:]
	return number, true
}

// Reached implements db.LogReader.
func (r *logReader) Reached(position offsets.LogPosition, end string) bool {
	at, positionErr := parseLogPosition(position.After, r.log.mariaDB)
	place, endErr := binlog.ParsePlace(end)
	return positionErr == nil && endErr == nil && position.History == r.conn.server && at.place.Reaches(place)
}

// Watch asks only for the log's end, unless a statement in the log or the time calls for more.
func (r *logReader) Watch(ctx context.Context, names []string) (status db.LogStatus, err error) {
	end, err := r.readEnd()
	if err != nil {
		return status, err
	}
	w, definitions := &r.watched, r.definitions.Load()
	isStale := time.Since(w.at) > catalogInterval
	if isStale {
		if err := r.watchServer(); err != nil {
			return status, err
		}
		w.at = time.Now()
	}
	if isStale || definitions != w.definitions || !slices.Equal(names, w.names) {
		if err := r.AwaitVisible(ctx); err != nil {
			return status, err
		}
		if w.status.Tables, err = r.log.versions(ctx, names); err != nil {
			return status, err
		}
		w.names, w.definitions = slices.Clone(names), definitions
	}
	status = w.status
	status.End, status.RoomBytes = end.String(), -1
	return status, nil
}

func (r *logReader) watchServer() error {
	settings, err := readLogSettings(r.life, r.ask)
	if err != nil {
		return err
	}
	problem, err := r.log.replicaProblem(r.life, r.ask, settings)
	if err != nil {
		return err
	}
	if problem != nil {
		return &db.NotReadyError{Problems: []error{problem}}
	}
	if r.watched.status.Retention, err = retention(r.life, r.ask, settings); err != nil && !errors.Is(err, errNoRetention) {
		return err
	}
	row, err := r.ask.oneRow(r.life, "SELECT TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))")
	if err != nil {
		return err
	}
	micros, err := strconv.ParseInt(row[0], 10, 64)
	r.watched.status.ClockAhead = time.Until(time.UnixMicro(micros))
	return err
}

// versions takes one statement, with a part for each database.
func (l *changeLog) versions(ctx context.Context, ids []string) (map[string]db.LogTable, error) {
	tables, bySchema := map[string]db.LogTable{}, map[string][]string{}
	for _, id := range ids {
		schema, name := db.ParseName(id).Parts()
		bySchema[schema] = append(bySchema[schema], textLiteral(name))
	}
	var parts []string
	for _, schema := range slices.Sorted(maps.Keys(bySchema)) {
		parts = append(parts, fmt.Sprintf("SELECT table_schema, table_name, %s FROM information_schema.tables WHERE table_schema = %s AND table_name IN (%s)",
			storageSQL, textLiteral(schema), strings.Join(bySchema[schema], ", ")))
	}
	if len(parts) == 0 {
		return tables, nil
	}
	rows, err := l.sideRows(ctx, strings.Join(parts, " UNION ALL "))
	for _, row := range rows {
		id := l.Quote(row[0]) + "." + l.Quote(row[1])
		tables[id] = db.LogTable{ID: id, Version: row[2]}
	}
	return tables, err
}
