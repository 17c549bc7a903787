package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/crash"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/remedy"
	"github.com/ladle-cdc/ladle/internal/stream"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/schemas"
)

// Check finds what would stop the job, and writes nothing.
func (s *Sink) Check(ctx context.Context, plan stream.Plan) (string, error) {
	if err := s.takePlan(plan); err != nil {
		return "", err
	}
	if !s.streams() {
		if err := s.routeExport(ctx); err != nil {
			return "", err
		}
		if s.config.Checkpoints {
			return s.intent.summary(s.route.target.Table.Name) + ", committing at each checkpoint", nil
		}
		if s.final != nil {
			return s.intent.summary(s.final.target.Table.Name) + " by way of " + s.route.target.Table.Name + ", all or nothing", nil
		}
		return s.intent.summary(s.route.target.Table.Name) + ", all or nothing", nil
	}
	lines, err := s.checkStream(ctx)
	if s.config.Replay {
		lines = append(lines, "replace its rows and its position together, at the end")
	}
	return strings.Join(lines, "\n"), err
}

func (s *Sink) takePlan(plan stream.Plan) (err error) {
	s.plan, s.name, s.zone = plan, s.config.Table, s.config.Zone.Given()
	switch {
	case !s.streams() && s.config.Replay:
		return fault.Usagef("replay needs a topic")
	case s.streams() && (s.config.StagingTable != "" || s.config.Filter != ""):
		return fault.Usagef("--staging-table and pgbulkload.filter are for export")
	case s.config.Replay && plan.Partial:
		return fmt.Errorf("topic %s began at a --last-value, so it lacks the older rows and cannot replace a table; "+
			"publish a whole snapshot to a new topic, and replay that", plan.Topic)
	case s.streams() && s.name == "":
		s.name = db.CopyName(s.config.Database, plan.Table.Name)
	}
	s.intent, err = newIntent(s.config, plan)
	return err
}

func (s *Sink) routeExport(ctx context.Context) error {
	database := s.config.Database
	target, err := inspectExisting(ctx, database, s.name)
	if err != nil {
		return err
	}
	if s.config.Filter != "" {
		s.route, err = filterRoute(ctx, s.config, s.plan.Table, target)
		return err
	}
	if s.route, err = newRoute(s.intent, s.plan.Table, target, nil); err != nil || s.config.StagingTable == "" {
		return err
	}
	// The rows go to the staging table, and move on from there at the commit.
	s.final = s.route
	staging, err := inspectExisting(ctx, database, s.config.StagingTable)
	if err == nil {
		s.route, err = newRoute(s.intent, s.plan.Table, staging, nil)
	}
	switch {
	case err != nil:
		return fmt.Errorf("--staging-table: %w", err)
	case staging.From == target.From:
		return fault.Usagef("--staging-table names the target itself; give another table, or leave it out")
	case !slices.Equal(s.route.sources, s.final.sources) || !slices.EqualFunc(s.route.columns, s.final.columns, movesExactly):
		return fmt.Errorf("--staging-table %s must have the same column types as %s; re-create it, or leave it out",
			staging.Table.Name, target.Table.Name)
	case s.config.ClearStagingTable:
		return nil
	}
	return s.withSession(ctx, func(session db.Session) error {
		empty, err := s.isEmpty(ctx, session, staging)
		if err == nil && !empty {
			return fmt.Errorf("--staging-table %s is not empty; add --clear-staging-table to delete its rows", staging.Table.Name)
		}
		return err
	})
}

// movesExactly reports whether the database can copy any value of one column to another without rounding.
func movesExactly(from, to db.TargetColumn) bool {
	return from.SQLType == to.SQLType || to.Kind != schemas.Number && schemas.Widens(from.Type, to.Type)
}

func (s *Sink) withSession(ctx context.Context, use func(db.Session) error) error {
	done, err := s.makeRoom(ctx)
	if err != nil {
		return err
	}
	defer done()
	session, err := s.config.Database.Connect(ctx, streamLockWait)
	if err != nil {
		return err
	}
	defer session.Close()
	return use(session)
}

func (s *Sink) isEmpty(ctx context.Context, session db.Session, t *db.TargetTable) (bool, error) {
	rows, err := session.Query(ctx, s.syntax.Spelling(db.Query{From: s.rowsOf(t), Limit: 1}, "1"))
	return len(rows) == 0, err
}

// lookUp reads the target, which is nil if it is missing, and its position.
func (s *Sink) lookUp(ctx context.Context, session db.Session) (*db.TargetTable, error) {
	database := s.config.Database
	schema, table := s.newName()
	target, err := s.inspectTarget(ctx)
	switch {
	case err == nil:
		schema, table = target.Schema, target.Table.Name
	case !errors.Is(err, db.ErrNoTable):
		return nil, err
	case s.intent.mode == UpdateOnly:
		return nil, fmt.Errorf("%w; --update-mode updateonly would leave a new table empty, so create it or use allowinsert", err)
	}
	if table == s.syntax.Fold(ledgerName) {
		return nil, fault.Usagef("%s holds the sinks' positions, and cannot be a target; leave its topic out", ledgerName)
	}
	s.ledger = newLedger(database, schema, table, s.plan.Topic)
	if _, err := database.Inspect(ctx, s.ledger.from); errors.Is(err, db.ErrNoTable) {
		return target, nil
	} else if err != nil {
		return nil, err
	}
	s.ledger.exists = true
	if s.ledger.entry, err = s.ledger.read(ctx, session); err != nil {
		return nil, err
	}
	if s.config.Replay {
		return target, s.checkSoleTopic(ctx, session)
	}
	if s.joinsUnasked() {
		return target, s.checkNotShared(ctx, session, target == nil)
	}
	return target, s.checkSameTable(ctx, session, target)
}

// checkSameTable refuses to resume into a table that lacks the rows before the position.
func (s *Sink) checkSameTable(ctx context.Context, session db.Session, target *db.TargetTable) error {
	l := s.ledger
	if !l.hasRows() {
		return nil
	}
	if target == nil {
		return fmt.Errorf("table %s was dropped after rows of topic %s were stored in it; rebuild it with ladle replay", l.table, l.topic)
	}
	identity, err := session.Identify(ctx, target, false)
	if err != nil || l.tableID == "" || identity.ID == l.tableID {
		return err
	}
	if identity.Loose {
		if empty, err := s.isEmpty(ctx, session, target); err != nil || !empty {
			return err
		}
	}
	return fmt.Errorf("table %s was created again after rows of topic %s were stored in it; rebuild it with ladle replay"+remedy.ReplayEffect+", "+
		"or, if it has all those rows, run UPDATE %s SET table_id = '' WHERE %s", l.table, l.topic, l.from, l.where())
}

func (s *Sink) checkStream(ctx context.Context) (lines []string, err error) {
	database := s.config.Database
	err = s.withSession(ctx, func(session db.Session) error {
		target, err := s.lookUp(ctx, session)
		if err != nil {
			return err
		}
		lines = []string{s.intent.summary(s.ledger.table)}
		if target == nil {
			if s.intent.mode != Insert && len(s.intent.key) == 0 {
				return fmt.Errorf("--update-mode %s needs --update-key, since topic %s has no key", s.intent.mode, s.plan.Topic)
			}
			schema, table := s.newName()
			statement, err := createStatement(ctx, database, schema, table, s.intent.source)
			lines = append(lines, statement)
			return err
		}
		list, err := changes(ctx, database, s.ledger.shape, s.intent.source, target)
		if err != nil {
			return err
		}
		for _, c := range list {
			lines = append(lines, c.String())
		}
		if slices.ContainsFunc(list, func(c change) bool { return c.add }) {
			return nil
		}
		return s.routeStream(target, nil)
	})
	return lines, err
}

func (s *Sink) routeStream(target *db.TargetTable, dropped []string) (err error) {
	if s.route, err = newRoute(s.intent, s.plan.Table, target, dropped); err != nil {
		return err
	}
	if s.config.Replay && target.Referenced && !s.route.unique {
		return fmt.Errorf("foreign keys refer to table %s, so replay must keep its rows in place; "+
			"give an --update-key that has a unique index", target.Table.Name)
	}
	if err := s.checkUnits(); err != nil {
		return err
	}
	return s.chooseZone()
}

// Open prepares the target and returns its position.
func (s *Sink) Open(ctx context.Context, plan stream.Plan) (offsets.Position, error) {
	if err := s.takePlan(plan); err != nil {
		return offsets.Position{}, err
	}
	s.links = []*link{{sink: s}}
	open := s.openExport
	if s.streams() {
		open = s.openStream
	}
	err := s.links[0].connect(ctx)
	if err == nil {
		err = open(ctx, s.links[0])
	}
	if err == nil {
		err = s.prepareLanes(ctx)
	}
	if err != nil || !s.claimed {
		return offsets.Position{}, err
	}
	s.giveBack()
	return s.ledger.position(), nil
}

func (s *Sink) openExport(ctx context.Context, l *link) error {
	var err error
	if s.route == nil { // else Check has just found it
		err = s.routeExport(ctx)
	}
	if err == nil {
		s.spellings = s.newSpellings()
		err = s.identify(ctx, l.session, false)
	}
	if err != nil || !s.config.ClearStagingTable {
		return err
	}
	if err := l.begin(ctx); err != nil {
		return err
	}
	return run(ctx, l.session, "DELETE FROM "+s.route.target.From)
}

func (s *Sink) openStream(ctx context.Context, l *link) error {
	database, session := s.config.Database, l.session
	target, err := s.lookUp(ctx, session)
	if err != nil {
		return err
	}
	if !s.ledger.exists {
		if _, err := ensureTable(ctx, database, session, s.ledger.schema, s.syntax.Fold(ledgerName), ledgerShape); err != nil {
			return err
		}
	}
	if target == nil {
		schema, table := s.newName()
		if target, err = ensureTable(ctx, database, session, schema, table, s.intent.source); err != nil {
			return err
		}
		slog.Info("created the target", "table", table)
		s.ledger = newLedger(database, target.Schema, target.Table.Name, s.plan.Topic)
	}
	if err := s.claim(ctx, session); err != nil {
		return err
	}
	list, err := changes(ctx, database, s.ledger.shape, s.intent.source, target)
	if err != nil {
		return err
	}
	if len(list) > 0 {
		if err := applyChanges(ctx, database, session, target, list); err != nil {
			return err
		}
		crash.Point("table-evolved")
		if target, err = database.Inspect(ctx, target.From); err != nil {
			return err
		}
	}
	var dropped []string
	s.shape, dropped = mergeShape(s.ledger.shape, s.intent.source, s.plan.Table)
	if err := s.routeStream(target, dropped); err != nil {
		return err
	}
	if err := s.identify(ctx, session, true); err != nil {
		return err
	}
	s.settled = time.Now().Add(s.identity.Unsettled)
	s.spellings = s.newSpellings()
	if s.config.Replay {
		return s.openSpellings(ctx, session)
	}
	if s.beganEmpty, err = s.isEmpty(ctx, session, target); err != nil {
		return err
	}
	if err := s.openSpellings(ctx, session); err != nil {
		return err
	}
	return s.ledger.describe(ctx, session, s.identity.ID, s.shape, s.zone, s.spellings)
}

// identify notes what each transaction must find the target to be. Rows are encoded for
// the columns that were read before, so it reads them again: a change between would go unseen.
func (s *Sink) identify(ctx context.Context, session db.Session, mark bool) (err error) {
	target := s.route.target
	if s.identity, err = session.Identify(ctx, target, mark); err != nil || s.identity.Layout == "" {
		return err
	}
	now, err := s.config.Database.Inspect(ctx, target.From)
	if err == nil && !slices.Equal(now.Columns, target.Columns) {
		return db.ErrAltered(target.Table.Name)
	}
	return err
}

// claim takes over from any earlier process of the same command. A replay
// leaves the lines to the running sink until its end.
func (s *Sink) claim(ctx context.Context, session db.Session) error {
	l, group := s.ledger, s.group()
	if err := session.Enlist(ctx, group); err != nil {
		return err
	}
	if !s.config.Replay {
		if err := l.lock(ctx, session, s.syntax.Begin, "owner = "+l.literal(l.owner)); err != nil {
			return err
		}
		if err := s.checkJoin(ctx, session); err != nil {
			return err
		}
		if err := l.addLines(ctx, session, s.plan.Partitions); err != nil {
			return err
		}
		if err := run(ctx, session, "COMMIT"); err != nil {
			return err
		}
		s.claimed = true
		crash.Point("table-claimed")
	}
	// The earlier owner cannot commit now, but if it is paused it still holds its locks.
	return session.Evict(ctx, group)
}

func (s *Sink) group() string {
	if s.config.Replay {
		return s.ledger.group() + "\nreplay"
	}
	return s.ledger.group()
}

func (s *Sink) prepareLanes(ctx context.Context) (err error) {
	r, database := s.route, s.config.Database
	if s.direct, err = database.Loader(ctx, r.target.From, r.columns); err != nil {
		return err
	}
	s.stageName = s.syntax.TemporaryName("ladle_stage", s.stageDefinitions())
	s.marksName = s.syntax.TemporaryName("ladle_marks", s.marksDefinitions())
	if s.staged, err = database.Loader(ctx, s.stageName, s.stageColumns()); err != nil {
		return err
	}
	lanes := max(s.plan.Lanes, 1)
	for i := range lanes {
		s.lanes = append(s.lanes, newLane(s, i, min(chunkBytes, allChunkBytes/lanes)))
	}
	if s.mayLoadInParallel() {
		for range min(lanes, cmp.Or(s.config.MaxConnections, defaultConnections)) - 1 {
			s.links = append(s.links, &link{sink: s})
		}
	}
	return nil
}

// mayLoadInParallel reports whether transactions side by side give the same
// result as one. Should they still wait for each other, the wait times out, and
// the next attempt takes one connection.
func (s *Sink) mayLoadInParallel() bool {
	r := s.route
	switch {
	case s.syntax.OneWriter || r.target.SelfReferencing || s.config.Replay || s.config.Retries.needsOneConnection():
		return false
	case s.streams():
		return r.mode == Insert || r.unique
	}
	return s.config.Checkpoints && r.mode == Insert && !s.config.BadRows.Tolerant()
}
