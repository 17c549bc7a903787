// Package table is the sink that writes to a table of a database, for sink,
// replay and export.
//
// Each lane encodes its rows into chunks, which a link (one connection and its
// transaction) loads while the lane encodes the next. Inserts go straight into
// the table. Other rows go into the link's stage, a temporary table, and a few
// set-based statements apply all of it at the commit. When the database refuses
// a statement because of a row, halving the rows under savepoints finds which.
//
// Invariants:
//   - A partition's rows and its line in ladle_offsets commit together, and only
//     while the line names this sink as its owner. Otherwise a restart or a zombie
//     would repeat rows. See TestConformance and TestFenceHoldsWithoutEviction.
//   - An export without checkpoints, and a replay, change the table in one
//     transaction. See TestFailedExportLeavesTableAsItWas and TestReplay.
//   - Only the database compares keys, so the last record of a key wins under the
//     table's own collation. See TestLastRecordWins.
//   - A row is deleted only when no spelling of its key lives. Otherwise a key that
//     changes its case would lose its row. See TestRespelledKeysInAnyOrder.
//   - A table takes a second topic only when asked to. Otherwise each would overwrite
//     the other's rows. See TestSecondTopicIsRefused.
//   - A value is stored exactly or refused. See TestEdgeValues and TestInexactValuesAreRefused.
package table
