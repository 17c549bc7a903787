package postgres

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/db"
)

var _ db.LogPartitioner = (*changeLog)(nil)

// VersionsBeforeEmptyPartitions looks at the 64 newest. One that was truncated has another
// file node than its OID, and does not count as empty, since the log does not give its truncate.
func (l *changeLog) VersionsBeforeEmptyPartitions(ctx context.Context, id string) (versions []string, _ error) {
	answers, err := l.ask(ctx, l.catalog, question{`
		SELECT ` + l.versionWith("m.oid = c.oid OR m.oid < newest.oid") + `,
		  newest.relkind = 'p' OR newest.relfilenode = newest.oid AND pg_relation_size(newest.oid) = 0
		FROM pg_class c LEFT JOIN pg_publication p ON pubname = $2, LATERAL (
		  SELECT m.oid, m.relkind, m.relfilenode FROM pg_class m WHERE ` + inFamily + ` AND m.oid <> c.oid ORDER BY m.oid DESC LIMIT 64) newest
		WHERE c.oid = $1 ORDER BY newest.oid DESC`, []string{id, l.publication}})
	if hasState(err, lockNotAvailable) { // a partition's size cannot be asked for now
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, row := range answers[0] {
		if row[1] != "t" {
			break
		}
		versions = append(versions, row[0])
	}
	return versions, nil
}
