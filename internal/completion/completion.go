// Package completion writes the scripts with which a shell completes Ladle's commands and flags.
package completion

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

var writers = map[string]func(io.Writer, *kong.Node){"bash": completeBash, "zsh": completeZsh, "fish": completeFish}

// Script completes the commands and flags under root. The shell is bash, zsh or fish.
func Script(shell string, root *kong.Node) string {
	var script strings.Builder
	writers[shell](&script, root)
	return script.String()
}

func shownCommands(root *kong.Node) []*kong.Node {
	return slices.DeleteFunc(slices.Clone(root.Children), func(command *kong.Node) bool { return command.Hidden })
}

// shownFlags are a command's own flags, and those of the whole program.
func shownFlags(command *kong.Node) []*kong.Flag { return slices.Concat(command.AllFlags(true)...) }

// choices are the words that may follow a command, if it takes one out of a few.
func choices(command *kong.Node) string {
	if len(command.Positional) == 0 {
		return ""
	}
	return strings.ReplaceAll(command.Positional[0].Enum, ",", " ")
}

func flagWords(command *kong.Node) string {
	var words []string
	for _, flag := range shownFlags(command) {
		words = append(words, "--"+flag.Name)
	}
	return strings.Join(words, " ")
}

// completeBash leaves the values of flags to bash, which offers files.
func completeBash(w io.Writer, root *kong.Node) {
	var names []string
	for _, command := range shownCommands(root) {
		names = append(names, command.Name)
	}
	fmt.Fprintf(w, `_ladle() {
	local word command='' flags='%s' words='%s'
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		[[ -n $command || " $words " != *" $word "* ]] || command=$word
	done
	case $command in
	'') words+=' help' ;;
`, flagWords(root), strings.Join(names, " "))
	for _, command := range shownCommands(root) {
		fmt.Fprintf(w, "\t%s) words='%s' flags='%s' ;;\n", command.Name, choices(command), flagWords(command))
	}
	fmt.Fprint(w, `	esac
	word=${COMP_WORDS[COMP_CWORD]}
	[[ $word != -* ]] || words=$flags
	COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _ladle ladle
`)
}

func completeZsh(w io.Writer, root *kong.Node) {
	quote := strings.NewReplacer(`'`, `'\''`, `\`, `\\`, `[`, `\[`, `]`, `\]`).Replace
	fmt.Fprint(w, "#compdef ladle\n\n_ladle() {\n\tif ((CURRENT == 2)); then\n\t\tlocal -a names=(\n")
	for _, command := range shownCommands(root) {
		fmt.Fprintf(w, "\t\t\t'%s:%s'\n", command.Name, quote(command.Help))
	}
	fmt.Fprint(w, "\t\t)\n\t\t_describe command names\n\t\treturn\n\tfi\n\tshift words\n\t((CURRENT--))\n\tcase $words[1] in\n")
	for _, command := range shownCommands(root) {
		fmt.Fprintf(w, "\t%s) _arguments", command.Name)
		for _, flag := range shownFlags(command) {
			spec := "--%s=[%s]:value:_files"
			if flag.IsBool() {
				spec = "--%s[%s]"
			}
			fmt.Fprintf(w, " \\\n\t\t'"+spec+"'", flag.Name, quote(flag.Help))
		}
		if words := choices(command); words != "" {
			fmt.Fprintf(w, " ':choice:(%s)'", words)
		} else if len(command.Positional) > 0 {
			fmt.Fprint(w, " ':file:_files'")
		}
		fmt.Fprint(w, " ;;\n")
	}
	// The script works both from a directory of $fpath and when it is sourced.
	fmt.Fprint(w, "\tesac\n}\n\nif [[ $funcstack[1] == _ladle ]]; then _ladle \"$@\"; else compdef _ladle ladle; fi\n")
}

func completeFish(w io.Writer, root *kong.Node) {
	quote := strings.NewReplacer(`'`, `\'`, `\`, `\\`).Replace
	for _, command := range shownCommands(root) {
		fmt.Fprintf(w, "complete -c ladle -n __fish_use_subcommand -f -a %s -d '%s'\n", command.Name, quote(command.Help))
		within := fmt.Sprintf("complete -c ladle -n '__fish_seen_subcommand_from %s'", command.Name)
		if words := choices(command); words != "" {
			fmt.Fprintf(w, "%s -f -a '%s'\n", within, words)
		}
		for _, flag := range shownFlags(command) {
			needsValue := " -r"
			if flag.IsBool() {
				needsValue = ""
			}
			fmt.Fprintf(w, "%s -l %s%s -d '%s'\n", within, flag.Name, needsValue, quote(flag.Help))
		}
	}
}
