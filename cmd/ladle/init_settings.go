package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ladle-cdc/ladle/internal/advise"
	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/pipeline/plan"
	"github.com/ladle-cdc/ladle/pipeline/specfile"
)

func (c *initCommand) advise(a *app, database db.Database, hasPassword bool) (*advise.Advice, error) {
	chosen := plan.TableChoice{Database: database, Patterns: c.Table, Excluded: c.ExcludeTables}
	source, err := plan.AdviceSource(a.ctx, chosen, c.TopicPrefix, c.StreamFlags)
	if err != nil {
		return nil, err
	}
	if c.Poll {
		source.Log = nil
	}
	advice, err := advise.Choose(a.ctx, source, c.request(a, hasPassword))
	if err != nil {
		return nil, err
	}
	if advice.Tables() > 1 && c.Files.FixedName() != "" {
		return nil, plan.ErrOneTarget(advice.Tables())
	}
	if _, err := db.ParseURL(c.TargetConnect); err != nil && c.TargetConnect != "" {
		return nil, fmt.Errorf("--target-connect: %w", err)
	}
	return advice, nil
}

func (c *initCommand) request(a *app, hasPassword bool) advise.Request {
	passwordInFile := c.PasswordFile != "" || c.ConnectionParamFile != "" && c.Password == "" && !c.AskPassword
	return advise.Request{
		Tables: c.Table, ExcludeTables: c.ExcludeTables, Deletes: c.Deletes, NoDeletes: c.NoDeletes,
		HasMaxTransaction: c.MaxTransaction != "",
		HasBrokers:        len(c.Brokers) > 0 || a.line.givenOf(&c.KafkaConfig) != "",
		ToFiles:           a.line.givenOf(&c.Files) != "",
		ToHive:            c.Files.ToHive(),
		From:              advise.Connection{URL: flags.MoveSQLite(c.Connect, c.path), HasPassword: hasPassword && !passwordInFile},
		To:                advise.Connection{URL: flags.MoveSQLite(c.TargetConnect, c.path), HasPassword: os.Getenv("LADLE_TARGET_PASSWORD") != ""},
		Process:           c.settings(a, &a.line.global.Kerberos),
		Defaults:          c.settings(a, &c.Kafka),
		Log:               c.settings(a, &c.StreamFlags),
		Files:             c.settings(a, &c.Files),
		Source: c.settings(a, &c.Username, &c.PasswordFile, &c.Schema, &c.TableHints, &c.ConnectionParamFile, &c.MaxConnections,
			&c.MaxTransaction, &c.TopicPrefix),
	}
}

// settings are the flags that were typed, of those in some parts of the command.
func (c *initCommand) settings(a *app, parts ...any) (settings []advise.Setting) {
	for _, flag := range a.line.parsed.Flags() {
		values := a.line.Values("--" + flag.Name)
		if len(values) == 0 || !isStoredIn(flag, parts...) {
			continue
		}
		value := values[len(values)-1]
		switch {
		case flags.IsList(flag):
			value = strings.Join(values, ",")
		case flags.IsLocalPath(flag, value, a.env.Hadoop):
			value = c.path(value)
		}
		settings = append(settings, advise.Setting{Key: flag.Name, Value: value})
	}
	return settings
}

// path keeps a relative path's meaning in a file that is written elsewhere.
func (c *initCommand) path(typed string) string {
	if flags.Absolute(filepath.Dir(c.Output)) == flags.Absolute(".") {
		return typed
	}
	return flags.Rebase(typed, flags.Absolute("."))
}

// checkFile reads the text as 'ladle run' will, so that flags which do not go together are refused now.
func (c *initCommand) checkFile(a *app, text string) error {
	file := specfile.Parse(c.Output, text, processFlags(), func(string) (string, bool) { return "set", true })
	file.Entries(a.env)
	var problems []error
	for _, problem := range file.Problems {
		if !slices.ContainsFunc(problems, func(err error) bool { return err.Error() == problem.Text }) {
			problems = append(problems, fault.Usagef("%s", problem.Text))
		}
	}
	return errors.Join(problems...)
}
