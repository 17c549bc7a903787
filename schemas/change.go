package schemas

import "time"

// Change says where a row came from, for consumers that asked for --change-headers.
type Change struct {
	Operation Operation
	Time      time.Time // of the commit, or of the read
	Position  string    // in the database's log
}

// Operation is what was done to a row. Consumers see the words.
type Operation string

// A row is read, and not taken from the log, in a snapshot, in a round, and where the log gave only part of it.
const (
	Insert Operation = "insert"
	Update Operation = "update"
	Delete Operation = "delete"
	Read   Operation = "read"
)
