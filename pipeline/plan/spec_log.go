package plan

import (
	"errors"
	"regexp"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/source/log"
)

// logFlags are for --incremental log.
type logFlags struct {
	StreamFlags
	ChangeHeaders bool `group:"The database's log" help:"Add the operation, the commit time and the log position to each record, as headers."`
	FromLog       bool `group:"The database's log" help:"Move a topic that the log has filled back to polling."`
}

// StreamFlags are those of logFlags that 'ladle init' has too.
type StreamFlags struct {
	NoDeletes         bool   `group:"The database's log" help:"Keep the rows that the table loses by DELETE or TRUNCATE."`
	Stream            string `group:"The database's log" placeholder:"NAME" help:"Name of the stream, and so of its slot (made from the cluster, the database and the topic prefix)."`
	Slot              string `group:"The database's log" placeholder:"NAME" help:"Replication slot that an administrator has made."`
	Publication       string `group:"The database's log" placeholder:"NAME" help:"Publication that an administrator has made."`
	AllowUnboundedWAL bool   `group:"The database's log" name:"allow-unbounded-wal" help:"Make a slot although max_slot_wal_keep_size sets no limit, so that the server's disk can fill while Ladle is down."`
}

var (
	legalStream      = regexp.MustCompile(`^[a-z0-9_]{1,50}$`)
	errIllegalStream = fault.Usagef("--stream takes up to 50 of a-z, 0-9 and _, since a replication slot is named after it")
)

// CheckStreamFlags takes the value of --deletes.
func (f StreamFlags) CheckStreamFlags(deletes bool) error {
	var problems []error
	if deletes && f.NoDeletes {
		problems = append(problems, fault.Usagef("--deletes and --no-deletes contradict each other; give one of them"))
	}
	if f.Stream != "" && !legalStream.MatchString(f.Stream) {
		problems = append(problems, errIllegalStream)
	}
	return errors.Join(problems...)
}

func (f StreamFlags) logConfig(name string) db.LogConfig {
	return db.LogConfig{Stream: name, Slot: f.Slot, Publication: f.Publication, AllowUnboundedWAL: f.AllowUnboundedWAL}
}

func (c *SourceSpec) readsLog() bool { return c.Incremental == log.Incremental }

// checkLogFlags lets the flags of a stream stand unused, since a pipeline file may give them to tables that are polled too.
func (c *SourceSpec) checkLogFlags() error {
	problems := Causes(c.CheckStreamFlags(c.Deletes))
	refuse := func(isWrong bool, message string) {
		if isWrong {
			problems = append(problems, fault.Usagef("%s", message))
		}
	}
	if !c.readsLog() {
		refuse(c.ChangeHeaders, "--change-headers needs --incremental log, since polling does not see what was done to a row")
		return errors.Join(problems...)
	}
	refuse(c.Query != "", "the log has the changes of tables, and not of a --query; give --table, with --columns and --where, or poll the query")
	refuse(c.CheckColumn != "", "--incremental log needs no check column; leave out --check-column")
	refuse(c.LastValue != "", "--incremental log starts with a snapshot of the whole table; leave out --last-value, or choose rows with --where")
	refuse(c.BoundaryQuery != "", "--boundary-query does not apply to --incremental log; choose rows with --where")
	refuse(c.FromLog, "--from-log moves a topic to polling; leave it out, or give --incremental append or lastmodified")
	return errors.Join(problems...)
}
