package rig

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/testenv"
)

// The servers of the three-node clusters. Starting them also starts the controller and the NameNode.
var (
	Brokers   = []string{"broker1", "broker2", "broker3"}
	DataNodes = []string{"datanode1", "datanode2", "datanode3"}
)

// Stack is a set of servers that no other test uses, so its test may kill and pause them.
type Stack struct {
	PortBase int
	script   string
}

// StartStack starts the named servers of integration/stack, empty, and removes them when the test ends.
// It points testenv and the PATH at them, so the test cannot be parallel. For any other server,
// testenv keeps giving the shared one.
func StartStack(t *testing.T, names ...string) Stack {
	t.Helper()
	if testing.Short() {
		t.Skip("-short skips tests that need servers")
	}
	module := strings.TrimSpace(testenv.Output(t, "go", "env", "GOMOD"))
	s := Stack{PortBase: reservePorts(t), script: filepath.Join(filepath.Dir(module), "integration", "stack")}
	s.Must(t, "down") // what an interrupted run left
	t.Cleanup(func() { s.Must(t, "down") })
	s.Must(t, "up", names...)
	t.Setenv("LADLE_STACK_DIR", "")
	t.Setenv("LADLE_STACK_PORT_BASE", fmt.Sprint(s.PortBase))
	variables := testenv.Output(t, "bash", "-c", `eval "$("$0" env)" && env -0`, s.script)
	for variable := range strings.SplitSeq(variables, "\x00") {
		name, value, _ := strings.Cut(variable, "=")
		if name == "PATH" || name == "PGSSLMODE" || strings.HasPrefix(name, "LADLE_TEST_") {
			t.Setenv(name, value)
		}
	}
	return s
}

// reservePorts holds the last port of a range, so that two runs never share a stack.
func reservePorts(t *testing.T) int {
	const first, size, ranges = 23400, 40, 15
	for base := first; base < first+size*ranges; base += size {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", base+size-1)); err == nil {
			t.Cleanup(func() { _ = listener.Close() })
			return base
		}
	}
	t.Fatalf("other runs hold all the ports from %d to %d", first, first+size*ranges-1)
	return 0
}

// Run runs a command of integration/stack, such as "kill" or "start", and returns what it printed.
func (s Stack) Run(command string, names ...string) (string, error) {
	cmd := exec.Command(s.script, append([]string{command}, names...)...)
	cmd.Env = append(os.Environ(), "LADLE_STACK_DIR=", fmt.Sprint("LADLE_STACK_PORT_BASE=", s.PortBase))
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("stack %s %v: %w\n%s", command, names, err, output)
	}
	return string(output), nil
}

// Must is like Run, and fails the test on an error.
func (s Stack) Must(t testing.TB, command string, names ...string) string {
	t.Helper()
	output, err := s.Run(command, names...)
	if err != nil {
		t.Fatal(err)
	}
	return output
}

// DataDirectory is where a database server keeps its files.
func (s Stack) DataDirectory(server string) string {
	return fmt.Sprintf("/tmp/ladle-stack-%d-%d/%s/db", os.Geteuid(), s.PortBase, server)
}

// CopyData replaces a database server's files with those of another stack. Both servers must be stopped.
func (s Stack) CopyData(t testing.TB, from Stack, server string) {
	t.Helper()
	if err := os.RemoveAll(s.DataDirectory(server)); err != nil {
		t.Fatal(err)
	}
	testenv.Output(t, "cp", "-a", from.DataDirectory(server), s.DataDirectory(server))
}
