// Package log follows tables through their database's log of changes.
//
// Each table is a job with its own topic, status and retries. The tables of one
// database share a Stream, which reads the log once and commits the rows of all
// of them, with its position, in one Kafka transaction.
//
// Rows are also read from the table itself: in the snapshot, where the log gave a
// row only in part, and in a round of reconciling. All three keep one rule:
//
//  1. Wait until every transaction that the stream has read is visible.
//  2. Read. Then put a fence into the log.
//  3. Once the stream has passed the fence, publish the rows whose keys it has not settled meanwhile.
//
// Invariant: a read neither repeats a change nor undoes a newer one. Without the
// first step it could publish a row that is older than the topic's, and without the
// fence one that the log gives again. See TestSimulation and TestSimulationNeedsEachWait.
//
// Invariant: a table is in the stream's list only while it has missed no change, and
// whatever it is owed commits with the position that passed the cause. Otherwise a
// crash would forget a gap, a truncate or a partial row. See TestSimulation.
//
// Invariant: the server may discard only the log before a stored position. So a
// slot that is further on than the position is a gap. See TestSimulation.
package log
