package main

import (
	"cmp"

	"github.com/ladle-cdc/ladle/internal/logging"
)

type logFlags struct {
	Verbose   bool   `help:"Log in detail, as --log-level debug does."`
	LogLevel  string `placeholder:"LEVEL" help:"debug, info, warn or error (info)."`
	LogFormat string `placeholder:"FORMAT" help:"text or json (text)."`
	LogFile   string `path:"local" placeholder:"PATH" help:"Append the log to this file, in place of standard error."`
}

// over fills in the flags that a saved job's command line leaves out.
func (f logFlags) over(base logFlags) logFlags {
	return logFlags{
		f.Verbose || base.Verbose, cmp.Or(f.LogLevel, base.LogLevel), cmp.Or(f.LogFormat, base.LogFormat), cmp.Or(f.LogFile, base.LogFile),
	}
}

func (f logFlags) check() error { return logging.Options(f).Check() }
