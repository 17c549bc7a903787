// Package snapshot reads a table as the flags select it, in chunks of its key.
// The polling source and the log source both take their snapshots and scans with it.
//
// Invariant: only the database compares keys, so chunks cover every row once
// under any collation. See TestChunks in source/table.
package snapshot
