package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// logState is what the server says of its settings, the user, the slot and the publication.
type logState struct {
	User                       string // quoted where it must be
	Standby                    bool
	WALLevel, KeepSize         string
	SynchronousNames           string
	Service                    string // a key of services
	Replicates, Creates, Emits bool
	Slots, MaxSlots            int
	Senders, MaxSenders        int
	Slot                       *slotState
	Publication                *publicationState
}

// slotState has columns of pg_replication_slots, of which older servers lack some.
type slotState struct {
	Plugin, Database string
	Temporary        bool
	Synced           bool
	TwoPhase         bool   `json:"two_phase"`
	ActivePID        int    `json:"active_pid"`
	WALStatus        string `json:"wal_status"`
	Invalidation     string `json:"invalidation_reason"`
	Conflicting      bool
	Confirmed        lsn `json:"confirmed_flush_lsn"`
}

func (s *slotState) lost() bool {
	return s.WALStatus == "lost" || s.Invalidation != "" || s.Conflicting
}

type publicationState struct {
	OID             string
	Owned, Complete bool
}

const logStateSQL = `
SELECT json_build_object('user', quote_ident(current_user), 'standby', pg_is_in_recovery(),
  'walLevel', current_setting('wal_level'), 'keepSize', current_setting('max_slot_wal_keep_size'),
  'synchronousNames', current_setting('synchronous_standby_names'),
  'service', (SELECT min(rolname) FROM pg_roles WHERE rolname IN ('rds_replication', 'cloudsqlsuperuser', 'azure_pg_admin')),
  'replicates', EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolsuper OR rolreplication)
    OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')),
  'creates', has_database_privilege(current_database(), 'CREATE'),
  'emits', (SELECT bool_and(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc
    WHERE proname = 'pg_logical_emit_message' AND proargtypes[2] = 'text'::regtype),
  'slots', (SELECT count(*) FROM pg_replication_slots), 'maxSlots', current_setting('max_replication_slots')::int,
  'senders', (SELECT count(*) FROM pg_stat_replication), 'maxSenders', current_setting('max_wal_senders')::int,
  'slot', (SELECT to_json(s) FROM pg_replication_slots s WHERE slot_name = $1),
  'publication', (SELECT json_build_object('oid', oid::text, 'owned', pg_has_role(pubowner, 'USAGE'),
    'complete', pubinsert AND pubupdate AND pubdelete AND pubtruncate) FROM pg_publication WHERE pubname = $2))`

func (l *changeLog) state(ctx context.Context) (*logState, error) {
	if err := l.checkVersion(); err != nil {
		return nil, err
	}
	rows, err := l.query(ctx, logStateSQL, l.slot, l.publication)
	if err != nil {
		return nil, err
	}
	state := new(logState)
	return state, json.Unmarshal([]byte(rows[0][0]), state)
}

func (l *changeLog) checkVersion() error {
	if l.version >= oldestLogVersion {
		return nil
	}
	return notReady(fmt.Errorf("PostgreSQL at %s is version %d, and Ladle reads the log of version %d and later; upgrade it, or poll",
		l.config.Address(), l.version, oldestLogVersion))
}

// service is how a managed service has its settings changed, since it allows no ALTER SYSTEM.
type service struct{ place, logical string }

var services = map[string]service{
	"rds_replication":   {"the parameter group of RDS or Aurora", "rds.logical_replication = 1"},
	"cloudsqlsuperuser": {"the flags of the Cloud SQL instance", "cloudsql.logical_decoding = on"},
	"azure_pg_admin":    {"the server parameters in Azure", "wal_level = logical"},
}

// change says how to change a setting.
func (s *logState) change(name, value string, restart bool) string {
	managed, isManaged := services[s.Service]
	setting := name + " = " + value
	if isManaged && name == "wal_level" {
		setting = managed.logical
	}
	switch {
	case isManaged && restart:
		return fmt.Sprintf("set %s in %s, and restart the server", setting, managed.place)
	case isManaged:
		return fmt.Sprintf("set %s in %s", setting, managed.place)
	case restart:
		return fmt.Sprintf("run this, and restart the server: ALTER SYSTEM SET %s;", setting)
	}
	return fmt.Sprintf("run: ALTER SYSTEM SET %s; SELECT pg_reload_conf();", setting)
}

// Check also logs in for replication, which alone shows what pg_hba.conf or a pooler refuses.
func (l *changeLog) Check(ctx context.Context) (string, error) {
	state, err := l.state(ctx)
	if err != nil {
		return "", err
	}
	problems := l.problems(state)
	if state.Replicates && state.Senders < state.MaxSenders {
		conn, err := l.connectSender(ctx)
		switch {
		case err == nil:
			conn.close()
		case fault.IsTransient(err) || ctx.Err() != nil:
			return "", err
		default:
			problems = append(problems, err)
		}
	}
	describe := func(exists bool) string {
		if exists {
			return "exists"
		}
		return "will be made"
	}
	limit := "the server keeps at most " + state.KeepSize + " of WAL for a slot"
	if state.KeepSize == "-1" {
		limit = "the server keeps WAL for a slot without limit"
	}
	return fmt.Sprintf("replication slot %s %s, and publication %s %s; %s; %d of %d slots and %d of %d WAL senders are free",
		l.slot, describe(state.Slot != nil), l.publication, describe(state.Publication != nil), limit,
		state.MaxSlots-state.Slots, state.MaxSlots, state.MaxSenders-state.Senders, state.MaxSenders), notReady(problems...)
}

func (l *changeLog) problems(s *logState) (problems []error) {
	add := func(format string, args ...any) { problems = append(problems, fmt.Errorf(format, args...)) }
	if s.Standby {
		add("PostgreSQL at %s is a standby, where Ladle cannot mark its place in the log; connect to the primary", l.config.Address())
	}
	if s.WALLevel != "logical" {
		add("wal_level is %s, so the log lacks the rows; %s", s.WALLevel, s.change("wal_level", "logical", true))
	}
	if !s.Replicates && s.Service == "rds_replication" {
		add("user %s may not read the log; run: GRANT rds_replication TO %[1]s;", s.User)
	} else if !s.Replicates {
		add("user %s may not read the log; run: ALTER ROLE %[1]s REPLICATION;", s.User)
	}
	if !s.Emits {
		arguments := "boolean, text, text"
		if l.version >= 17 {
			arguments += ", boolean"
		}
		add("user %s may not mark its place in the log; run: GRANT EXECUTE ON FUNCTION pg_logical_emit_message(%s) TO %[1]s;", s.User, arguments)
	}
	if evictable := s.Slot != nil && s.Slot.ActivePID != 0; s.Senders >= s.MaxSenders && !evictable {
		add("all %d WAL senders are in use; %s", s.MaxSenders, s.change("max_wal_senders", fmt.Sprint(s.MaxSenders+4), true))
	}
	for _, err := range []error{l.checkNotSynchronous(s.SynchronousNames), l.publicationProblem(s)} {
		if err != nil {
			problems = append(problems, err)
		}
	}
	return append(problems, l.slotProblems(s)...)
}

func (l *changeLog) slotProblems(s *logState) []error {
	create := fmt.Sprintf("SELECT pg_create_logical_replication_slot(%s, 'pgoutput');", literal(l.slot))
	var problem error
	switch slot := s.Slot; {
	case slot == nil && l.ownsSlot():
		return l.newSlotProblems(s)
	case slot == nil:
		problem = fmt.Errorf("replication slot %s does not exist; check --slot, or run this in database %s once the publication exists: %s", l.slot, l.name, create)
	case slot.Database != l.name || slot.Plugin != "pgoutput" || slot.TwoPhase || slot.Temporary:
		problem = fmt.Errorf("replication slot %s is not a lasting pgoutput slot of database %s without two-phase decoding; name another with --slot or --stream", l.slot, l.name)
	case slot.lost() && l.ownsSlot():
		return l.newSlotProblems(s)
	case slot.lost():
		problem = fmt.Errorf("the server has given up replication slot %s; run this in database %s, and Ladle will then repair what it missed: "+
			"SELECT pg_drop_replication_slot(%s); %s", l.slot, l.name, literal(l.slot), create)
	default:
		return nil
	}
	return []error{problem}
}

// newSlotProblems are what keeps Ladle from making its slot, in the place of the present one if there is one.
func (l *changeLog) newSlotProblems(s *logState) (problems []error) {
	if s.KeepSize == "-1" && !l.options.AllowUnboundedWAL {
		size := "'10GB'"
		if s.Service != "" {
			size = "10240" // megabytes
		}
		problems = append(problems, fmt.Errorf("max_slot_wal_keep_size is unlimited, so a slot could fill the server's disk while Ladle is stopped; "+
			"accept that with --allow-unbounded-wal, or choose a size that the disk can spare and %s", s.change("max_slot_wal_keep_size", size, false)))
	}
	if s.Slot == nil && s.Slots >= s.MaxSlots {
		problems = append(problems, fmt.Errorf("all %d replication slots are in use; drop one that is not needed, or %s",
			s.MaxSlots, s.change("max_replication_slots", fmt.Sprint(s.MaxSlots+4), true)))
	}
	return problems
}

func (l *changeLog) publicationProblem(s *logState) error {
	switch p, name := s.Publication, quote(l.publication); {
	case p == nil && !l.ownsPublication():
		return fmt.Errorf("publication %s does not exist; check --publication, or run this in database %s, and add the tables to it: %s;",
			l.publication, l.name, l.createPublication())
	case p == nil && !s.Creates:
		return fmt.Errorf("user %s may not make a publication; name an administrator's with --publication, or run: GRANT CREATE ON DATABASE %s TO %[1]s;",
			s.User, quote(l.name))
	case p == nil:
		return nil
	case l.ownsPublication() && !p.Owned:
		return fmt.Errorf("publication %s belongs to another user; run: ALTER PUBLICATION %s OWNER TO %s;", l.publication, name, s.User)
	case !p.Complete:
		return fmt.Errorf("publication %s leaves out some kinds of change; run: ALTER PUBLICATION %s SET (publish = 'insert, update, delete, truncate');",
			l.publication, name)
	}
	return nil
}

func (l *changeLog) createPublication() string {
	options := "publish_via_partition_root = true"
	if l.version >= 18 {
		options += ", publish_generated_columns = stored"
	}
	return "CREATE PUBLICATION " + quote(l.publication) + " WITH (" + options + ")"
}

// standbyName matches the words of synchronous_standby_names, quoted or not.
var standbyName = regexp.MustCompile(`"(?:[^"]|"")*"|[^\s,()"]+`)

// checkNotSynchronous refuses a setting under which the application's commits would wait for Ladle.
func (l *changeLog) checkNotSynchronous(names string) error {
	own := l.catalog.Config().ConnConfig.RuntimeParams["application_name"]
	for _, name := range standbyName.FindAllString(names, -1) {
		if name[0] == '"' {
			name = strings.ReplaceAll(name[1:len(name)-1], `""`, `"`)
		}
		if name == "*" || strings.EqualFold(name, own) {
			return fmt.Errorf("synchronous_standby_names is %s, which would make Ladle's connection, %s, a synchronous standby that commits wait for; "+
				"list only the real standbys there, by name", literal(names), own)
		}
	}
	return nil
}
