package fs

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/testenv"
)

// configure gives the test a Hadoop configuration of names and values.
func configure(t *testing.T, pairs ...string) {
	var properties string
	for i := 0; i < len(pairs); i += 2 {
		properties += fmt.Sprintf("<property><name>%s</name><value>\n %s\n</value></property>", pairs[i], pairs[i+1])
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte("<configuration>"+properties+"</configuration>"), 0o600))
	t.Setenv("HADOOP_CONF_DIR", dir)
}

func wantURLs(t *testing.T, urls map[string]string) {
	t.Helper()
	for location, want := range urls {
		if fsys, path := mustOpen(t, location); fsys.URL(path) != want {
			t.Errorf("%s: got %s, want %s", location, fsys.URL(path), want)
		}
	}
}

// silentServer takes connections and never answers.
func silentServer(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func stoppedServer(t *testing.T) string {
	listener := silentServer(t)
	must(t, listener.Close())
	return listener.Addr().String()
}

func TestLocalLocations(t *testing.T) {
	configure(t)
	here, err := os.Getwd()
	must(t, err)
	wantURLs(t, map[string]string{
		"out/../a:b/": "file://" + here + "/a:b", "/x/%41": "file:///x/%41",
		"file:/x": "file:///x", "FILE:///x//y/": "file:///x/y", "file://localhost/x": "file:///x",
	})
}

func TestHDFSLocations(t *testing.T) {
	nameNode := splitLocation(testenv.HDFS(t)).authority
	t.Setenv("HADOOP_USER_NAME", "etl")
	configure(t, "fs.defaultFS", "hdfs://dw", "dfs.nameservices", "dw", "dfs.ha.namenodes.dw", "a,b",
		"dfs.namenode.rpc-address.dw.a", stoppedServer(t), "dfs.namenode.rpc-address.dw.b", nameNode)
	wantURLs(t, map[string]string{
		"orders": "hdfs://dw/user/etl/orders", "/data/": "hdfs://dw/data", "hdfs:///data": "hdfs://dw/data",
		"hdfs://dw": "hdfs://dw/", "hdfs://" + nameNode + "/a": "hdfs://" + nameNode + "/a", "file:///a": "file:///a",
	})
}

func TestDefaultPort(t *testing.T) {
	for authority, want := range map[string]string{"nn": "nn:8020", "nn:9000": "nn:9000", "[::1]": "[::1]:8020"} {
		if got, err := nameNodes(nil, authority); err != nil || got[0] != want {
			t.Errorf("%s: got %q, %v", authority, got, err)
		}
	}
}

func TestRefusedLocations(t *testing.T) {
	configure(t)
	for location, want := range map[string]string{
		"": "empty", "s3a://key:secret@bucket/a": "s3a:// paths are not supported", "file://data/a": "three slashes",
		"hdfs:///a": "names no NameNode", "hdfs://me:secret@127.0.0.1/a": "HADOOP_USER_NAME", "hdfs://127.0.0.1:x/a": "port",
	} {
		_, _, err := Hadoop{}.Open(t.Context(), location)
		if !fault.IsUsage(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want a usage error with %q", location, err, want)
		}
	}
}

func TestNameNodeDown(t *testing.T) {
	configure(t)
	for _, address := range []string{stoppedServer(t), silentServer(t).Addr().String()} {
		_, _, err := Hadoop{}.Open(t.Context(), "hdfs://"+address+"/a")
		if !fault.IsTransient(err) || !strings.Contains(err.Error(), address) || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v, want one transient line with %s", err, address)
		}
	}
}

type sentException struct {
	exception
	class, message string
}

func (e sentException) Exception() string { return e.class }
func (e sentException) Message() string   { return e.message + "\n\tat org.apache.hadoop" }

func TestExceptionsThatPass(t *testing.T) {
	for sent, want := range map[sentException]bool{
		{class: "org.apache.hadoop.hdfs.server.namenode.SafeModeException"}:                 true,
		{class: "org.apache.hadoop.ipc.StandbyException"}:                                   true,
		{class: "java.io.IOException", message: "File /a could only be written to 0 nodes"}: true,
		{class: "org.apache.hadoop.hdfs.protocol.DSQuotaExceededException"}:                 false,
		{class: "org.apache.hadoop.security.AccessControlException"}:                        false,
	} {
		err := new(cluster).explain("create", "/a", &os.PathError{Err: sent})
		if fault.IsTransient(err) != want || strings.Contains(err.Error(), "\n") {
			t.Errorf("%s: got %v, want one line with transient = %v", sent.class, err, want)
		}
	}
}
