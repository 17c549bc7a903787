// Package remedy words the advice that many messages share, so that none of them leaves out its cost.
// integration/advice follows each piece of it.
package remedy

const (
	// ResetEffect ends a message that advises a new snapshot, since a target may hold rows that the table has lost.
	ResetEffect = " (after a reset, the targets keep only the rows that the table has now)"

	// ReplayEffect ends a message that advises a replay of a target that still has rows.
	ReplayEffect = " (a replay removes every row that the topic does not hold)"

	// MaxTransaction is what to give where Ladle cannot see open transactions.
	MaxTransaction = "--max-transaction TIME with the longest that one stays open" + tooShort

	// MaxTransactionOnReplica is the same for a server that only receives the rows.
	MaxTransactionOnReplica = "--max-transaction TIME with the longest that one stays open, plus the replica's lag" + tooShort

	tooShort = " (polling can miss the rows of a transaction that takes longer)"
)
