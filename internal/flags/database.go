package flags

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/secrets"
	"github.com/ladle-cdc/ladle/internal/settingsfile"
	"github.com/ladle-cdc/ladle/internal/sqoop"
)

// Database says how to reach a database.
type Database struct {
	Connect             string `group:"Database" target:"chooses" placeholder:"URL" help:"JDBC or native URL, such as postgres://app@db/shop, jdbc:mysql://db/shop or sqlite:shop.db."`
	Username            string `group:"Database" placeholder:"NAME" help:"User, if the URL has none."`
	Password            string `group:"Database" rival:"password" text:"" placeholder:"TEXT" help:"Password. Other users of the machine can see it; prefer -P, --password-file or LADLE_PASSWORD."`
	AskPassword         bool   `group:"Database" rival:"password" short:"P" help:"Ask for the password."`
	PasswordFile        string `group:"Database" rival:"password" path:"hadoop" placeholder:"PATH" help:"File that holds the password."`
	Schema              string `group:"Database" placeholder:"NAME" help:"Schema of the tables."`
	TableHints          string `group:"Database" placeholder:"LIST" help:"SQL Server table hints, such as NOLOCK."`
	IdentityInsert      bool   `hidden:"" set:"effect=none"` // identity values are always kept
	NonResilient        bool   `hidden:"" set:"effect=none"` // a retry never repeats a row
	ConnectionParamFile string `group:"Database" path:"local" placeholder:"PATH" help:"Java properties file with more URL parameters."`
	MaxConnections      int    `group:"Database" placeholder:"N" help:"Most connections to the database (8, or more for -m)."`
	sqoop.ClusterFlags  `set:"effect=none"`
}

// ErrNoConnect means that no database is named.
var ErrNoConnect = fault.Usagef("--connect is missing; give the database's URL, such as postgres://app@db/shop")

// Config gathers the connection's settings. Workers is how many will read or write at once.
func (f *Database) Config(ctx context.Context, env Env, workers int) (db.Config, error) {
	return f.config(env, workers, func(config db.Config) (string, error) { return f.password(ctx, env, config) })
}

// ConfigWith is Config for a command's second database, whose password has flags of its own.
func (f *Database) ConfigWith(ctx context.Context, env Env, workers int, password secrets.Source) (db.Config, error) {
	return f.config(env, workers, func(config db.Config) (string, error) {
		password.Written = config.Password
		return env.Secrets.Read(ctx, password)
	})
}

func (f *Database) config(env Env, workers int, readPassword func(db.Config) (string, error)) (config db.Config, err error) {
	if f.Connect == "" {
		return config, ErrNoConnect
	}
	if f.MaxConnections < 0 || f.MaxConnections == 1 {
		return config, fault.Usagef("--max-connections must be at least 2: one for rows, and one for the catalog")
	}
	if config, err = db.ParseURL(f.Connect); err != nil {
		return config, err
	}
	if config, err = f.addParameterFile(config); err != nil {
		return config, err
	}
	password, err := readPassword(config)
	if err != nil {
		return config, err
	}
	config = config.WithLogin(f.Username, password)
	config.TrustStorePassword, config.KeyStorePassword = os.Getenv("LADLE_TRUSTSTORE_PASSWORD"), os.Getenv("LADLE_KEYSTORE_PASSWORD")
	config.Schema = cmp.Or(f.Schema, config.Schema)
	config.TimeZone = strings.TrimSpace(env.Properties[sqoop.PropertyOracleZone])
	config.TableHints = f.TableHints
	if f.TableHints != "" && config.Kind != "sqlserver" {
		return config, fault.Usagef("--table-hints is for SQL Server; leave it out")
	}
	const besideWorkers = 2 // the catalog's, and the one that holds a snapshot
	config.MaxConnections = cmp.Or(f.MaxConnections, max(config.Connections(), workers+besideWorkers))
	return config, nil
}

// Open connects.
func (f *Database) Open(ctx context.Context, env Env, workers int) (db.Database, error) {
	config, err := f.Config(ctx, env, workers)
	if err != nil {
		return nil, err
	}
	return connect.Open(ctx, config)
}

func (f *Database) addParameterFile(config db.Config) (db.Config, error) {
	if f.ConnectionParamFile == "" {
		return config, nil
	}
	file, err := settingsfile.ReadProperties("--connection-param-file", f.ConnectionParamFile)
	if err != nil {
		return config, err
	}
	if config.Parameters == nil {
		config.Parameters = map[string]string{}
	}
	for name, value := range file {
		name = strings.ToLower(name)
		switch name {
		case "user":
			config.User = cmp.Or(config.User, value)
		case "password":
			config.Password = cmp.Or(config.Password, value)
		default:
			config.Parameters[name] = cmp.Or(config.Parameters[name], value)
		}
	}
	return config, nil
}

// PasswordVariable holds the password of one database server.
const PasswordVariable = "LADLE_PASSWORD"

// password prefers the flags to the URL's own.
func (f *Database) password(ctx context.Context, env Env, config db.Config) (string, error) {
	if f.AskPassword && (f.Password != "" || f.PasswordFile != "") || f.Password != "" && f.PasswordFile != "" {
		return "", fault.Usagef("give only one of --password, -P and --password-file")
	}
	password := secrets.Source{
		Name: "password", Ask: f.AskPassword, File: f.PasswordFile, FileFlag: "--password-file",
		Written: cmp.Or(f.Password, config.Password), Variable: PasswordVariable,
	}
	if config.Kind != "sqlite" {
		password.Server = config.Address()
	}
	return env.Secrets.Read(ctx, password)
}
