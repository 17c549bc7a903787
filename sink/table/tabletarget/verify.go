package tabletarget

import (
	"context"
	"fmt"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/db/connect"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/secrets"
	"github.com/ladle-cdc/ladle/internal/target"
)

// verifyKind has flags of its own, since verify's --connect and --table name the original.
type verifyKind struct {
	kind
	copy *copyFlags
}

func (k *verifyKind) Chosen() bool { return *k.copy != copyFlags{} }

func (k *verifyKind) Check(flags.Env, *target.ImportRequest) error {
	c := k.copy
	if c.TargetConnect == "" && (c.TargetUsername != "" || c.TargetAskPassword || c.TargetPasswordFile != "" || c.TargetSchema != "") {
		return fault.Usagef("the target's user, password and schema need --target-connect")
	}
	return nil
}

func (k *verifyKind) Locate(flags.Env, target.Table) (target.Location, error) {
	return target.Location{Fixed: k.copy.TargetTable}, nil
}

// Copy never offers the source's password to the target's server.
func (k *verifyKind) Copy(ctx context.Context, env flags.Env, r target.CopyRequest) (target.Copy, error) {
	c := k.copy
	login := flags.Database{Connect: c.TargetConnect, Username: c.TargetUsername, Schema: c.TargetSchema, MaxConnections: r.SourceFlags.MaxConnections}
	return openCopy(ctx, r, login, c.TargetTable, func() (db.Config, error) {
		return login.ConfigWith(ctx, env, r.Workers, secrets.Source{
			Name: "target's password", Ask: c.TargetAskPassword, File: c.TargetPasswordFile, FileFlag: "--target-password-file",
			Variable: "LADLE_TARGET_PASSWORD",
		})
	})
}

// Copy logs in as the sink does.
func (k *kind) Copy(ctx context.Context, env flags.Env, r target.CopyRequest) (target.Copy, error) {
	found, err := openCopy(ctx, r, *k.login, k.own.Table, func() (db.Config, error) { return k.login.Config(ctx, env, r.Workers) })
	found.Columns = k.own.Columns
	return found, err
}

func openCopy(ctx context.Context, r target.CopyRequest, login flags.Database, name string, configure func() (db.Config, error)) (target.Copy, error) {
	found := &target.TableCopy{Database: r.Source, Name: name}
	// One database under two handles would hide that the target is the table itself.
	source := r.SourceFlags
	if login.Connect == "" || login.Connect == source.Connect && login.Schema == source.Schema && login.Username == source.Username {
		return target.Copy{Table: found}, nil
	}
	config, err := configure()
	if err == nil {
		found.Database, err = connect.Open(ctx, config)
	}
	if err != nil {
		return target.Copy{}, fmt.Errorf("--target-connect: %w", err)
	}
	return target.Copy{Table: found}, nil
}
