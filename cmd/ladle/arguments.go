package main

import (
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/flags"
	"github.com/ladle-cdc/ladle/internal/sqoop"
)

// commandLine is what was typed, with Sqoop's spellings turned into kong's.
type commandLine struct {
	sqoop.Line
	global *globalFlags
	parser *kong.Kong
	parsed *kong.Context
}

// selected is a pointer to the command that was typed.
func (line *commandLine) selected() any { return line.parsed.Selected().Target.Addr().Interface() }

// set gives a flag of the command a value, as if it had been typed. A command without that flag is left alone.
func (line *commandLine) set(name string, value any) {
	if flag := flags.Set(line.parsed.Flags()).Find(name); flag != nil {
		flag.Target.Set(reflect.ValueOf(value))
		line.parsed.Path = append(line.parsed.Path, &kong.Path{Flag: flag})
	}
}

// envOf is what the flags of a command line are read with.
func (a *app) envOf(line commandLine) flags.Env {
	env := flags.Env{Process: a.env.Process, Saved: a.env.Saved, Properties: line.Properties}
	for _, step := range line.parsed.Path {
		if step.Flag != nil {
			env.Given = append(env.Given, step.Flag.Name)
		}
	}
	return env
}

// givenOf names the first flag that was given, if any was, of those that are
// stored in some parts of the command. A part is a pointer to a field or to a struct of flags.
func (line *commandLine) givenOf(parts ...any) string {
	effective := flags.Set(line.parsed.Flags()).Effective()
	for _, step := range line.parsed.Path {
		if slices.Contains(effective, step.Flag) && isStoredIn(step.Flag, parts...) {
			return step.Flag.Name
		}
	}
	return ""
}

func isStoredIn(flag *kong.Flag, parts ...any) bool {
	at := flag.Target.Addr().Pointer()
	return slices.ContainsFunc(parts, func(part any) bool {
		pointer := reflect.ValueOf(part)
		return pointer.Pointer() <= at && at < pointer.Pointer()+pointer.Elem().Type().Size()
	})
}

// translate gives a line that is not parsed yet. Its parser has the flags of the command that was typed.
func (a *app) translate(typed []string) (commandLine, error) {
	typed, err := sqoop.ExpandOptionsFiles(typed)
	if err != nil {
		return commandLine{}, err
	}
	line := commandLine{global: new(globalFlags)}
	line.parser = a.newParser(line.global, typed)
	line.Line, err = sqoop.Translate(line.parser.Model, typed)
	return line, err
}

var errHelpShown = errors.New("help was shown")

// parse reads and checks a command line, in Ladle's spelling or Sqoop's.
func (a *app) parse(typed []string) (commandLine, error) {
	line, err := a.translate(typed)
	if err != nil {
		return commandLine{}, err
	}
	helped := false
	line.parser.Exit = func(int) { helped = true }
	line.parsed, err = line.parser.Parse(line.Args)
	switch {
	case helped:
		return line, errHelpShown
	case err != nil:
		return line, fault.Usagef("%s; see '%s'", strings.TrimSuffix(err.Error(), "?"), line.HelpCommand())
	}
	return line, sqoop.RefuseFlags(line.parsed)
}
