package advise

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/schemas"
)

// The names must be about the whole row: password_changed_at rises with few of its changes.
const (
	namePrefix = `^(?:sys|row|rec|record|gmt|date|time|dt|ts|when)?(?:last)?`
	nameSuffix = `(?:at|on|date|time|stamp|ts|dt|dttm|tm|utc|gmt)*$`
)

var (
	updatedName = regexp.MustCompile(namePrefix + `(?:updated?|upd|modified|modify|modification|mod|changed?|edited|write|mtime)` + nameSuffix)
	createdName = regexp.MustCompile(namePrefix + `(?:created?|creation|inserted|insert|added|logged|recorded|ctime)` + nameSuffix)
	notALetter  = regexp.MustCompile(`[^a-z]`)
)

// survey is what the catalog says of a table.
type survey struct {
	*db.Relation
	db.Traits
	updated, created, id string // columns, or empty
	rows                 int64  // an estimate
	whyNoID              string
}

func surveyTable(ctx context.Context, source Source, name string, listed bool) (s survey, err error) {
	if s.Relation, err = source.Describe(ctx, name, listed); err != nil {
		return s, err
	}
	if s.Traits, err = source.Database.Traits(ctx, s.Relation); err != nil {
		return s, err
	}
	s.updated, s.created = s.bestTime(updatedName, s.Stamped), s.bestTime(createdName, nil)
	if err := s.findID(ctx, source.Database); err != nil {
		return s, err
	}
	s.rows, err = source.Database.EstimateRows(ctx, s.Relation)
	return s, err
}

// findID looks for a column that the database numbers in rising order.
func (s *survey) findID(ctx context.Context, database db.Database) error {
	for i, column := range s.Table.Columns {
		isKey := slices.Equal(s.Table.Key, []int{i})
		isWhole := slices.Contains([]schemas.Kind{schemas.Int, schemas.Long, schemas.Decimal, schemas.Number}, column.Kind) && column.Scale == 0
		if !isWhole || !isKey && !slices.Contains(s.Indexed, column.Name) && !strings.EqualFold(column.Name, "id") {
			continue
		}
		switch sequence, err := database.Sequence(ctx, s.Relation, column.Name); {
		case fault.IsTransient(err):
			return err
		case err != nil:
			s.whyNoID = err.Error()
		case sequence != nil && sequence.Unordered != "":
			s.whyNoID = sequence.Unordered
		case sequence != nil || isKey && database.Kind() == "sqlite" && strings.EqualFold(column.SQLType, "integer"):
			s.id, s.whyNoID = column.Name, ""
			return nil
		}
	}
	return nil
}

// bestTime prefers a column that the database stamps, then a time to a date, then an indexed one.
func (s survey) bestTime(name *regexp.Regexp, stamped []string) (best string) {
	var most int
	for _, column := range s.Table.Columns {
		isStamped, isTime := slices.Contains(stamped, column.Name), column.Kind.IsTimestamp()
		if !isTime && column.Kind != schemas.Date || !isStamped && !name.MatchString(notALetter.ReplaceAllString(strings.ToLower(column.Name), "")) {
			continue
		}
		score := 1
		for _, merit := range []bool{isStamped, isTime, slices.Contains(s.Indexed, column.Name)} {
			score *= 2
			if merit {
				score++
			}
		}
		if score > most {
			best, most = column.Name, score
		}
	}
	return best
}
