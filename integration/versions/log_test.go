package versions

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/integration/rig"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// TestSlowLogVersions runs the tests of PostgreSQL's log reader on the oldest and the newest server that it supports.
func TestSlowLogVersions(t *testing.T) {
	rig.Slow(t)
	const directory = "../../internal/db/postgres"
	declaration := regexp.MustCompile(`(?m)^func (Test\w+)`)
	var names []string
	for _, file := range ok(filepath.Glob(directory + "/log*_test.go"))(t) {
		for _, match := range declaration.FindAllSubmatch(ok(os.ReadFile(file))(t), -1) {
			names = append(names, string(match[1]))
		}
	}
	if len(names) == 0 {
		t.Fatalf("%s has no tests of the log", directory)
	}
	for _, version := range []string{"14", "18"} {
		t.Run(version, func(t *testing.T) {
			rig.StartStack(t, "postgres"+version)
			checkVersion(t, serverOf(testenv.Postgres(t)), "SHOW server_version", version+".")
			testenv.Output(t, "go", "test", "-count=1", "-run", "^("+strings.Join(names, "|")+")$", directory)
		})
	}
}
