package flags

import (
	"github.com/ladle-cdc/ladle/internal/badrows"
	"github.com/ladle-cdc/ladle/internal/sqoop"
)

// BadRowLog says what becomes of the rows that a target cannot store.
type BadRowLog struct {
	MaxBadRows int64  `group:"Bad rows" placeholder:"N" help:"Set aside up to N rows that cannot be stored, instead of stopping."`
	BadRows    string `group:"Bad rows" path:"local" placeholder:"PATH" help:"Local file for those rows, with the reasons."`
}

// Open checks that the file can be written. The caller closes the log.
func (f BadRowLog) Open(p sqoop.Properties) (*badrows.Log, error) {
	limits := badrows.Config{Path: f.BadRows, Max: f.MaxBadRows}
	for name, limit := range map[string]**int64{sqoop.PropertyParseErrors: &limits.ParseErrors, sqoop.PropertyDuplicateErrors: &limits.DuplicateErrors} {
		if typed, ok := p[name]; ok {
			n, err := badrows.ParseLimit(name, typed)
			if err != nil {
				return nil, err
			}
			*limit = &n
		}
	}
	rejects, err := badrows.New(limits)
	if err != nil {
		return nil, err
	}
	return rejects, rejects.Check()
}
