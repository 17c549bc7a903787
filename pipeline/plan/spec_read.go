package plan

import (
	"cmp"
	"fmt"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/offsets"
	"github.com/ladle-cdc/ladle/source/table"
)

// ReadFlags apply to every table that a command reads.
type ReadFlags struct {
	NumMappers    int        `group:"Reading" short:"m" default:"4" placeholder:"N" help:"Connections that read a table at once (${default})."`
	MapColumnJava flags.List `group:"Reading" placeholder:"COLUMN=TYPE,..." help:"Give columns another type, checked for each value."`
	MapType       flags.List `group:"Reading" placeholder:"SQLTYPE=TYPE,..." help:"The same for all columns of a SQL type, as in 'numeric=decimal(38,10)'."`
	MaxRate       int        `group:"Reading" placeholder:"ROWS" help:"Most rows a second, over all tables."`
}

// SelectionFlags choose rows and columns.
type SelectionFlags struct {
	Query         string     `group:"Reading" short:"e" placeholder:"SQL" help:"Read a SELECT instead of a table."`
	Columns       flags.List `group:"Reading" placeholder:"A,B" help:"Read only these columns, in this order."`
	Where         string     `group:"Reading" placeholder:"SQL" help:"Read only the rows that meet this condition."`
	SplitBy       string     `group:"Reading" placeholder:"COLUMN" help:"Column that shares out a query, or a table without a key, among the workers."`
	BoundaryQuery string     `group:"Reading" placeholder:"SQL" help:"Query for the least and greatest split value; rows beyond them are left out."`
	MergeKey      flags.List `group:"Reading" placeholder:"A,B" help:"Columns that identify a row, instead of the primary key."`

	Incremental    string        `group:"Changes" placeholder:"MODE" help:"append for rows that never change, or lastmodified; for a source also log, which reads the database's log."`
	CheckColumn    string        `group:"Changes" placeholder:"COLUMN" help:"Id or timestamp that rises with each new or changed row."`
	LastValue      string        `group:"Changes" placeholder:"VALUE" help:"Start from this value of the check column, without the older rows."`
	MaxSkew        time.Duration `group:"Changes" default:"1m" placeholder:"TIME" help:"Longest time from choosing a check value to opening its transaction (${default})."`
	MaxTransaction time.Duration `group:"Changes" placeholder:"TIME" help:"Assume that no transaction lasts longer, where open ones cannot be seen."`
}

// Config is the table source's settings, apart from the table and the database.
func (f *ReadFlags) Config(env flags.Env, rows SelectionFlags) (c table.Config, err error) {
	if err := cmp.Or(CheckWorkers(f.NumMappers), CheckRate(f.MaxRate)); err != nil {
		return c, err
	}
	c = table.Config{
		MaxRate: f.MaxRate,
		Query:   rows.Query, Columns: rows.Columns, Where: rows.Where, MergeKey: rows.MergeKey,
		Workers: f.NumMappers, SplitBy: rows.SplitBy, BoundaryQuery: rows.BoundaryQuery,
		Incremental: rows.Incremental, CheckColumn: rows.CheckColumn, LastValue: rows.LastValue, MaxSkew: rows.MaxSkew,
		Budget: offsets.NewBudget(offsets.DefaultBudgetBytes),
	}
	if c.MapColumn, err = f.MapColumnJava.Pairs("--map-column-java"); err != nil {
		return c, err
	}
	if c.MapType, err = f.MapType.Pairs("--map-type"); err != nil {
		return c, err
	}
	if precision, ok := env.Properties[sqoop.PropertyPrecision]; ok && c.MapType["numeric"] == "" {
		c.MapType["numeric"] = fmt.Sprintf("decimal(%s,%s)", precision, cmp.Or(env.Properties[sqoop.PropertyScale], "0"))
	}
	return c, nil
}

// CheckWorkers checks --num-mappers.
func CheckWorkers(count int) error {
	if count < 1 || count > table.MaxWorkers {
		return fault.Usagef("--num-mappers is %d; it must be from 1 to %d", count, table.MaxWorkers)
	}
	return nil
}

// CheckRate checks --max-rate.
func CheckRate(rows int) error {
	if rows < 0 {
		return fault.Usagef("--max-rate cannot be negative; leave it out for no limit")
	}
	return nil
}

// Attach gives the settings their database.
func (f SelectionFlags) Attach(c table.Config, database db.Database) table.Config {
	c.Database, c.Observer = database, table.NewObserver(database, f.MaxTransaction)
	return c
}

// reconcileFlags are for the changes that no poll can see.
type reconcileFlags struct {
	ReconcileInterval string  `group:"Changes" default:"auto" placeholder:"TIME" help:"Pause between comparisons that mend the topic; auto for 1% of the time, or never (${default})."`
	Deletes           bool    `group:"Changes" help:"Publish a tombstone for each row that reconciling finds gone."`
	MaxDeletePercent  float64 `group:"Changes" default:"10" placeholder:"N" help:"Delete nothing if more of the rows than this are gone at once (${default})."`
	SoftDeleteColumn  string  `group:"Changes" placeholder:"COLUMN" help:"Flag or time that, when set, makes a row a tombstone."`
}

func (f reconcileFlags) apply(c *table.Config) (err error) {
	switch f.ReconcileInterval {
	case "auto":
	case "never":
		c.ReconcileInterval = table.Never
	default:
		if c.ReconcileInterval, err = time.ParseDuration(f.ReconcileInterval); err != nil || c.ReconcileInterval <= 0 {
			return fault.Usagef("--reconcile-interval is %q; give a time such as 10m, auto or never", f.ReconcileInterval)
		}
	}
	if !(f.MaxDeletePercent > 0 && f.MaxDeletePercent <= 100) {
		return fault.Usagef("--max-delete-percent must be above 0 and at most 100; to delete nothing, leave out --deletes")
	}
	c.Deletes, c.MaxDeletePercent, c.SoftDeleteColumn = f.Deletes, f.MaxDeletePercent, f.SoftDeleteColumn
	return nil
}
