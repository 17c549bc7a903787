// Package partfiles writes rows into data files: it finds each row's partition, keeps
// the files few and near their size, and bounds the memory that this takes. It does not
// commit. A sink takes the finished files from the Stage, and publishes them in its own way.
//
// Invariant: every row that was written before a Flush is in exactly one finished file, of
// its own partition. See TestRowsReachTheirPartitions.
//
// Invariant: memory does not grow with the number of rows, lanes or open partitions; what
// does not fit goes to a temporary file. See TestSpilledRowsKeepTheirPartitions and
// TestLanesShareMemory.
//
// Invariant: a file whose writing failed is never among the finished ones, or a sink would
// commit part of it. See TestFailedFileIsNotListed.
package partfiles
