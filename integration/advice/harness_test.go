// Package advice checks that a message's advice, when it is followed on the input that
// caused the message, gives the right result.
package advice

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// step is one failure of a command, and what a user does about it.
type step struct {
	// says is a part of the message.
	says string
	// choice is which run of flags in the message the user takes, counted from 0.
	choice int
	// fill gives a value to each flag that the message shows with a placeholder, such as N,... or CHAR.
	fill map[string]string
}

// follow runs a command that must fail once for each step, each time with the flags
// that the message before it advised. It returns the run after the last step.
func follow(t *testing.T, command rig.Command, steps ...step) rig.Result {
	t.Helper()
	for _, s := range steps {
		result := command.Run(t)
		message := lastLine(result.Stderr)
		choices := advisedFlags(t, command.Args[0], message)
		if result.Exit == 0 || !strings.Contains(message, s.says) || s.choice >= len(choices) {
			t.Fatalf("ladle %q: %v\nwant a failure that says %q, with advice number %d", command.Args, result, s.says, s.choice)
		}
		t.Log(message)
		for _, f := range choices[s.choice] {
			if value, ok := s.fill[f[0]]; ok {
				f[1] = value
			}
			command.Args = withFlag(command.Args, f)
		}
	}
	return command.Run(t)
}

// advised runs a command that must fail with those words, and gives the part of its message that the pattern's group matches.
func advised(t *testing.T, args []string, words string, pattern *regexp.Regexp) string {
	t.Helper()
	result := rig.Run(t, args...)
	message := lastLine(result.Stderr)
	match := pattern.FindStringSubmatch(message)
	if result.Exit == 0 || !strings.Contains(message, words) || match == nil {
		t.Fatalf("%v\nwant a failure that says %q, and matches %s", result, words, pattern)
	}
	t.Log(message)
	return match[1]
}

func lastLine(text string) string {
	text = strings.TrimSpace(text)
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// flag is a name, and then its value if it takes one.
type flag []string

// withFlag replaces a flag that is already there.
func withFlag(args []string, f flag) []string {
	if at := slices.Index(args, f[0]); at >= 0 {
		args = slices.Concat(args[:at], args[at+len(f):])
	}
	return slices.Concat(args, f)
}

var (
	flagName = regexp.MustCompile(`--[a-z][a-z-]*`)
	// flagValue is one word of a shell's, without the punctuation of the sentence around it.
	flagValue = regexp.MustCompile(`^ (?:'([^']*)'|"([^"]*)"|(\S*[^\s,;.]))`)
)

// advisedFlags lists a message's runs of flags. Those of one run have only a space between them.
func advisedFlags(t *testing.T, subcommand, message string) (runs [][]flag) {
	t.Helper()
	help := helpOf(t, subcommand)
	for at := flagName.FindStringIndex(message); at != nil; at = flagName.FindStringIndex(message) {
		if len(runs) == 0 || message[:at[0]] != " " {
			runs = append(runs, nil)
		}
		f := flag{message[at[0]:at[1]]}
		message = message[at[1]:]
		if value := flagValue.FindStringSubmatch(message); value != nil && strings.Contains(help, f[0]+"=") {
			f, message = append(f, strings.Join(value[1:], "")), message[len(value[0]):]
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], f)
	}
	return runs
}

var helps sync.Map // by subcommand

// helpOf tells which flags take a value.
func helpOf(t *testing.T, subcommand string) string {
	t.Helper()
	help, known := helps.Load(subcommand)
	if !known {
		help = rig.Must(t, subcommand, "--help")
		helps.Store(subcommand, help)
	}
	return help.(string)
}
