package table

import (
	"context"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/snapshot"
)

// Selection is the part of the settings that a log source shares.
func (c Config) Selection() snapshot.Selection {
	return snapshot.Selection{
		Database: c.Database, Table: c.Table, Query: c.orderedQuery(), Name: c.Name, Columns: c.Columns,
		Chosen: c.Chosen, MergeKey: c.MergeKey, MapColumn: c.MapColumn, MapType: c.MapType,
	}
}

func describe(ctx context.Context, c Config) (snapshot.Shape, error) {
	s, err := snapshot.Describe(ctx, c.Selection())
	if err != nil {
		return s, err
	}
	c.Deletes = c.deletesFrom(s)
	changes := c.Incremental == LastModified || c.sendsTombstones() || c.Incremental == "" && c.asksToReconcile()
	// An import replaces rows only when asked to merge.
	s.Out.Mutable = len(c.MergeKey) > 0 && (c.Import || !s.KeyIsUnique()) ||
		!c.Import && changes && len(s.Out.Key) > 0
	if !c.Import && c.sendsTombstones() && len(s.Out.Key) == 0 {
		return s, fault.Usagef("table %s has no key among the columns read, so a delete cannot name its row; give --merge-key", s.Out.Name)
	}
	return s, nil
}

func (c Config) deletesFrom(s snapshot.Shape) bool {
	return c.Deletes && (!c.InsteadOfLog || len(s.Out.Key) > 0)
}

func (s *Source) openDeleteFlag() error {
	if s.SoftDeleteColumn != "" && s.hasVersions() {
		return fault.Usagef("table %s: --soft-delete-column cannot apply, since several rows may share the --merge-key", s.Out.Name)
	}
	return s.UseDeleteFlag(s.SoftDeleteColumn)
}

func (s *Source) chunking(filter string) snapshot.Chunking {
	return snapshot.Chunking{
		Database: s.Database, Relation: s.Relation, Filter: filter, Selective: s.filter != "" || s.lastValue != nil,
		Estimate: s.estimate, Workers: s.Workers, MaxRate: s.MaxRate, FewestRows: s.fewestChunkRows,
	}
}

func (s *Source) server() snapshot.Server {
	return snapshot.Server{Identity: s.Observer.identity, Address: s.Address, MovedFrom: s.MovedFrom}
}
