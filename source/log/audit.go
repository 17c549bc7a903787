package log

import (
	"cmp"
	"context"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/snapshot"
	"github.com/ladle-cdc/ladle/internal/stream"
)

// Unserved says why a log cannot serve a table, and is empty if it can.
// It fails with a *db.NotReadyError if the user could not make it do so.
func Unserved(ctx context.Context, log db.Log, selection snapshot.Selection) (_ string, err error) {
	s := new(Source)
	if s.shape, err = snapshot.Describe(ctx, selection); err != nil {
		return "", err
	}
	logged, err := log.Inspect(ctx, s.shape.Relation, s.keyColumns())
	return cmp.Or(logged.Unserved, s.whyUnserved()), err
}

// Audit finds, for --dry-run, what Open leaves to the first read. It follows an Open, also one that failed.
func (s *Source) Audit(ctx context.Context) (warnings []string, err error) {
	if s.shape.Out == nil {
		return nil, nil
	}
	_, _, err = snapshot.FirstRow(ctx, s.config.Database, db.Query{Table: s.shape.Read, From: s.shape.Relation.From, Where: "1 = 0"})
	if checker, ok := s.config.Database.(db.ReadChecker); ok && err != nil {
		return nil, cmp.Or(checker.CheckRead(ctx, s.shape.Relation), err)
	}
	if fallback, ok := s.fallback.(stream.Auditor); ok && err == nil {
		return fallback.Audit(ctx)
	}
	return nil, err
}
