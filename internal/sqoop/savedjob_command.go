package sqoop

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
)

// SetCommand keeps a command line in the job, without its passwords.
func (j *SavedJob) SetCommand(line Line) error {
	for _, arg := range line.Args {
		switch flag, value, _ := strings.Cut(arg, "="); flag {
		case "--password":
			j.AsksPassword = true
		case "--last-value":
			j.LastValue = value
		case "--connect":
			address, hadPassword, err := withoutPassword(value)
			if err != nil {
				return err
			}
			j.Args = append(j.Args, flag+"="+address)
			j.AsksPassword = j.AsksPassword || hadPassword
		default:
			j.Args = append(j.Args, arg)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(line.Properties)) {
		if slices.Contains(actedOnProperties, name) { // others may hold secrets
			j.Args = append(j.Args, "-D"+name+"="+line.Properties[name])
		}
	}
	return nil
}

// withoutPassword spells a database's URL again, with no secret in it.
func withoutPassword(typed string) (address string, hadPassword bool, err error) {
	config, err := db.ParseURL(typed)
	if err != nil || config.Kind == "sqlite" {
		return typed, false, err
	}
	parameters := url.Values{"host": {config.Host}, "dbname": {config.Database}}
	if config.Port != 0 { // a named instance has none
		parameters.Set("port", strconv.Itoa(config.Port))
	}
	if config.User != "" {
		parameters.Set("user", config.User)
	}
	hasSecret := config.Password != ""
	for name, value := range config.Parameters {
		if strings.Contains(name, "password") {
			hasSecret = true
		} else {
			parameters.Set(name, value)
		}
	}
	if !hasSecret {
		return typed, false, nil
	}
	return config.Kind + "://?" + strings.ReplaceAll(parameters.Encode(), "+", "%20"), config.Password != "", nil
}

// Describe is what --show prints, with the command quoted for a shell.
func (j *SavedJob) Describe() string {
	words := slices.Clone(j.Args)
	for i, word := range words {
		if strings.ContainsAny(word, " \t\n\\'\"$*?[]()<>|&;`#!~{}") {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	text := fmt.Sprintf("Job: %s\nTool: %s\nCommand: ladle %s", j.Name, j.Args[0], strings.Join(words, " "))
	if j.LastValue != "" {
		text += "\nincremental.last.value = " + j.LastValue // as Sqoop spells it, for scripts that look for it
	}
	return text
}

// Run is the command of a job's next run.
type Run struct {
	// Args are the saved arguments that stay, and then the overrides.
	Args []string
	// AskPassword and LastValue are for the flags of those names, once Args are parsed.
	AskPassword bool
	LastValue   string
}

// Resume gives the job's next run. Extras is what follows -- in 'ladle job --exec', and
// overrides is the same, translated. A --last-value among them also drops a pending import.
func (j *SavedJob) Resume(extras []string, overrides Line) Run {
	kept := slices.DeleteFunc(slices.Clone(j.Args), func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return flag != overrides.Command && overrides.replaces(flag)
	})
	run := Run{Args: append(kept, extras...)}
	run.AskPassword = j.AsksPassword && os.Getenv("LADLE_PASSWORD") == "" && !slices.ContainsFunc(passwordFlags, overrides.Has)
	switch {
	case overrides.Has("--last-value"):
		j.Pending = nil
	case j.Args[0] != "import": // an import takes it from the job itself
		run.LastValue = j.LastValue
	}
	return run
}

// replaces reports whether the line has a flag, or one that cannot go with it.
func (line Line) replaces(flag string) bool {
	return line.Has(flag) || slices.ContainsFunc(alternatives, func(flags []string) bool {
		return slices.Contains(flags, flag) && slices.ContainsFunc(flags, line.Has)
	})
}

var passwordFlags = []string{"--password", "--password-file", "--ask-password"}

// alternatives are flags that exclude each other, so that an override with one replaces the saved other.
var alternatives = [][]string{
	passwordFlags, {"--target-dir", "--warehouse-dir"}, {"--table", "--query"},
	{"--as-textfile", "--as-parquetfile", "--as-avrodatafile", "--as-sequencefile"},
}
