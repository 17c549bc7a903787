package offsets

import "time"

// LogPosition is a place in a database's log. Only the database's own package reads its texts.
type LogPosition struct {
	// History names the server and its timeline. Places of two histories cannot be compared.
	History string `json:"history,omitempty"`
	// After is the place after the last whole transaction.
	After string `json:"after,omitempty"`
	// Changes counts those already read of the next transaction, so a huge one can span commits.
	Changes int64 `json:"changes,omitempty"`
}

// Stream is the position that all tables of one log stream share.
type Stream struct {
	Log LogPosition
	// Tables has the database's id of each table, by topic, that has missed none of the log's changes.
	Tables map[string]string
	// Server is where the log is read. In a commit, nil means that it is unchanged.
	Server *Server
}

// LogTable is the part of a table's position that only a log stream has.
type LogTable struct {
	Stream string `json:"stream"`
	// Version is what the catalog said of the table before its last snapshot or round was owed.
	Version string `json:"version,omitempty"`
	// Owed are the keys whose latest rows the log gave only in part.
	Owed []OwedKey `json:"owed,omitempty"`
	// Round is set while the topic may differ from the table in keys that are not known.
	Round *OwedRound `json:"round,omitempty"`
}

// OwedKey is a key whose row must be read from the table.
type OwedKey struct {
	Key []byte `json:"key"`
	// Sent is the hash of what an earlier read published for it, or zero.
	Sent uint64 `json:"sent,string,omitempty"`
}

// OwedRound is a comparison of a table with its topic that must still be made.
type OwedRound struct {
	Cause string    `json:"cause"`
	Since time.Time `json:"since"`
	// Unguarded means that the log itself showed rows to be gone, so --max-delete-percent does not apply.
	Unguarded bool `json:"unguarded,omitempty"`
}
