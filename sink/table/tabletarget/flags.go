package tabletarget

import (
	"cmp"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/sqoop"
	"github.com/ladle-cdc/ladle/sink/table"
)

// Flags describe a database table as a target.
type Flags struct {
	Table      string     `group:"Table" placeholder:"NAME" help:"Table to write to."`
	Columns    flags.List `group:"Table" placeholder:"A,B" help:"Columns to write; for text files, in the order of their fields."`
	UpdateKey  flags.List `group:"Table" placeholder:"A,B" help:"Columns that decide which row a record replaces."`
	UpdateMode string     `group:"Table" placeholder:"MODE" help:"updateonly, allowinsert or insert."`
}

type sharedFlag struct {
	SharedTable bool `group:"Table" help:"Write to a table that another topic feeds too. No key may be in both topics."`
}

type copyFlags struct {
	TargetConnect      string `group:"Target table" placeholder:"URL" help:"The copy's database (that of --connect)."`
	TargetTable        string `group:"Target table" placeholder:"NAME" help:"The copy (the original's name)."`
	TargetSchema       string `group:"Target table" placeholder:"NAME" help:"Its schema."`
	TargetUsername     string `group:"Target table" placeholder:"NAME" help:"User, if the URL has none."`
	TargetAskPassword  bool   `group:"Target table" help:"Ask for the password."`
	TargetPasswordFile string `group:"Target table" path:"hadoop" placeholder:"PATH" help:"File that holds the password, which may also be in LADLE_TARGET_PASSWORD."`
}

// Config is the sink's settings, apart from its database and its bad rows.
func (f Flags) Config(p sqoop.Properties) (table.Config, error) {
	config := table.Config{
		Table: f.Table, Columns: f.Columns, UpdateKey: f.UpdateKey, UpdateMode: strings.ToLower(f.UpdateMode), Filter: p[sqoop.PropertyFilter],
	}
	switch strings.ToUpper(cmp.Or(p[sqoop.PropertyConstraints], "YES")) {
	case "YES", "TRUE":
	case "NO", "FALSE":
		config.UncheckedConstraints = true
	default:
		return config, fault.Usagef("%s must be YES or NO", sqoop.PropertyConstraints)
	}
	return config, nil
}
