package main

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ladle-cdc/ladle/integration/lineitem"
)

// logClient is a server's own program for receiving its log, which decodes nothing.
type logClient interface {
	// noteEnd follows the last change.
	noteEnd()
	// read is called once a round. It fails unless the program got as far as the end.
	read() cost
}

// newLogClient reads from the present on.
func (b *bench) newLogClient(server lineitem.Server) logClient {
	if server.Kind != "postgres" {
		c := &binlogClient{bench: b, server: server}
		c.first, c.start = lastBinlog(server)
		return c
	}
	c := &walClient{bench: b, server: server}
	must(server.Run("CREATE PUBLICATION floor FOR TABLE " + benchmarkTable))
	for range b.routeRounds {
		slot := b.newName()
		must(server.Run("SELECT pg_create_logical_replication_slot('" + slot + "', 'pgoutput')"))
		c.slots = append(c.slots, slot)
	}
	return c
}

type walClient struct {
	*bench
	server lineitem.Server
	slots  []string // that have not been read yet
	end    string
}

// noteEnd commits a message, since that flushes the log.
func (c *walClient) noteEnd() {
	c.end = must(c.server.Run("SELECT pg_logical_emit_message(true, 'bench', 'end')"))
}

func (c *walClient) read() cost {
	slot := c.slots[0]
	c.slots = c.slots[1:]
	took := together(c.limited(exec.Command("pg_recvlogical", "--dbname", c.server.URL, "--slot", slot, "--start", "--no-loop", "--endpos", c.end,
		"--option", "proto_version=1", "--option", "publication_names=floor", "--file", os.DevNull)))
	// The server notes the last acknowledgement after the program has ended.
	c.await("the slot of pg_recvlogical to reach the end", pollInterval, func() bool {
		return must(c.server.Run(fmt.Sprintf("SELECT confirmed_flush_lsn >= '%s' FROM pg_replication_slots WHERE slot_name = '%s'", c.end, slot))) == "t"
	})
	return took
}

type binlogClient struct {
	*bench
	server      lineitem.Server
	first, last string // files
	start, end  int64  // offsets in them
}

func lastBinlog(server lineitem.Server) (file string, size int64) {
	files := must(server.Run("SHOW BINARY LOGS"))
	must(fmt.Sscan(files[strings.LastIndex(files, "\n")+1:], &file, &size))
	return file, size
}

func (c *binlogClient) noteEnd() { c.last, c.end = lastBinlog(c.server) }

func (c *binlogClient) read() cost {
	address, directory := must(url.Parse(c.server.URL)), c.newPath(&c.round)
	check(os.Mkdir(directory, 0o755))
	password, _ := address.User.Password()
	program := map[string]string{"mysql": "mysqlbinlog", "mariadb": "mariadb-binlog"}[c.server.Kind]
	cmd := c.limited(exec.Command(program, "--no-defaults", "--read-from-remote-server", "--raw", "--to-last-log", "--result-file", directory+"/",
		"-h", address.Hostname(), "-P", address.Port(), "-u", address.User.Username(), "--start-position", strconv.FormatInt(c.start, 10), c.first))
	cmd.Env = append(os.Environ(), "MYSQL_PWD="+password)
	took, want := together(cmd), c.end
	if c.last == c.first {
		want -= c.start
	}
	if got := must(os.Stat(filepath.Join(directory, c.last))).Size(); got < want {
		check(fmt.Errorf("%s got %d bytes of %s, and not %d", program, got, c.last, want))
	}
	return took
}

// purgeAfter removes the binlog at the route's end, if the route makes enough changes for that to matter.
func (b *bench) purgeAfter(server lineitem.Server, changes int) {
	if changes < 1_000_000 {
		return
	}
	b.route.add(func() {
		must(server.Run("FLUSH BINARY LOGS"))
		file, _ := lastBinlog(server)
		must(server.Run("PURGE BINARY LOGS TO '" + file + "'"))
	})
}
