package sqoop

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/settingsfile"
)

// ExpandOptionsFiles puts each --options-file's arguments in its place.
func ExpandOptionsFiles(typed []string) ([]string, error) {
	var expanded []string
	for i := 0; i < len(typed); i++ {
		path, joined := strings.CutPrefix(typed[i], "--options-file=")
		if !joined && typed[i] != "--options-file" {
			expanded = append(expanded, typed[i])
			continue
		}
		if !joined {
			i++
			if i == len(typed) {
				return nil, fault.Usagef("--options-file needs a value")
			}
			path = typed[i]
		}
		text, err := settingsfile.ReadFile("--options-file", path)
		if err != nil {
			return nil, err
		}
		args, err := parseOptions(text)
		if err != nil {
			return nil, fault.Usagef("--options-file %s: %w", path, err)
		}
		expanded = append(expanded, args...)
	}
	return expanded, nil
}

var flagWithValue = regexp.MustCompile(`^(--[A-Za-z][A-Za-z-]*|-[me])\s`)

// parseOptions reads Sqoop's format: one argument a line, # comments, outer
// quotes removed, and a final backslash to go on in the next line. Its errors
// show no line, which may hold a password.
func parseOptions(text string) (args []string, err error) {
	var begun string
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		switch {
		case line == "" || line[0] == '#':
		case strings.HasSuffix(line, `\`):
			if begun == "" && (line[0] == '"' || line[0] == '\'') {
				return nil, fmt.Errorf("line %d: a quoted argument cannot go on in the next line; remove the quotes", number)
			}
			begun += line[:len(line)-1]
		case begun != "":
			args, begun = append(args, begun+line), ""
		case line == "--options-file":
			return nil, fmt.Errorf("line %d: one options file cannot name another; give both on the command line", number)
		case flagWithValue.MatchString(line):
			return nil, fmt.Errorf("line %d has a flag and its value; put each on a line of its own", number)
		case len(line) > 1 && (line[0] == '"' || line[0] == '\''):
			if line[len(line)-1] != line[0] {
				return nil, fmt.Errorf("line %d starts with a quote and does not end with it; put the whole argument in quotes of the other kind", number)
			}
			args = append(args, line[1:len(line)-1])
		default:
			args = append(args, line)
		}
	}
	if begun != "" {
		return nil, fmt.Errorf("line %d ends with a backslash, and no line follows", number)
	}
	return args, nil
}
