package completion

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func testModel() *kong.Node {
	return kong.Must(new(struct {
		JSON bool
		Sink struct {
			Topic  string `help:"A topic's [name]."`
			Driver string `hidden:""`
		} `cmd:""`
		Shell struct {
			Name string `arg:"" enum:"bash,zsh"`
		} `cmd:""`
	})).Model.Node
}

func TestBashCompletesCommandsFlagsAndChoices(t *testing.T) {
	for typed, want := range map[string]string{"s": "sink shell", "sink --": "--help --json --topic", "--json shell z": "zsh"} {
		ask := "COMP_WORDS=(ladle " + typed + "); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _ladle; echo \"${COMPREPLY[*]}\""
		got, err := exec.CommandContext(t.Context(), "bash", "-c", Script("bash", testModel())+ask).CombinedOutput()
		if strings.TrimSpace(string(got)) != want || err != nil {
			t.Errorf("%q is completed as %q (%v), want %q", typed, got, err, want)
		}
	}
}

func TestHelpIsQuotedForEachShell(t *testing.T) {
	for shell, want := range map[string]string{"zsh": `'--topic=[A topic'\''s \[name\].]`, "fish": `-l topic -r -d 'A topic\'s [name].'`} {
		if script := Script(shell, testModel()); !strings.Contains(script, want) || strings.Contains(script, "driver") {
			t.Errorf("%s has the script\n%s", shell, script)
		}
	}
}
