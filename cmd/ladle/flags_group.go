package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/kafka"
)

const defaultSessionTimeout = 10 * time.Second

// groupFlags say how the processes that run one command share its work.
type groupFlags struct {
	Group          string        `group:"Several machines" xor:"group" placeholder:"NAME" help:"Consumer group whose members share the work (named after the database, or a sink's target)."`
	NoGroup        bool          `group:"Several machines" xor:"group" help:"Join no group: take all the work at once, and stop any process that has it."`
	SessionTimeout time.Duration `group:"Several machines" placeholder:"TIME" help:"How long a silent process keeps its work (10s)."`
}

// group is the zero Group under --no-group.
func (f groupFlags) group(name string, consumes bool) kafka.Group {
	if f.NoGroup {
		return kafka.Group{}
	}
	return kafka.Group{Name: cmp.Or(f.Group, name), Consumes: consumes, SessionTimeout: cmp.Or(f.SessionTimeout, defaultSessionTimeout)}
}

// sourceGroup has the server's address, so that a staging copy is not handed the real one's tables.
func (f groupFlags) sourceGroup(database, address string) kafka.Group {
	return f.group(fmt.Sprintf("ladle-source-%s-%.6x", illegalInTopic.ReplaceAllString(database, "_"), sha256.Sum256([]byte(address))), false)
}

// sinkGroup has a word that people know the target by, and a hash of all that tells it from others.
func (f groupFlags) sinkGroup(target string) kafka.Group {
	place, _, _ := strings.Cut(target, " ")
	word := illegalInTopic.ReplaceAllString(filepath.Base(place), "_")
	return f.group(fmt.Sprintf("ladle-sink-%.40s-%.6x", word, sha256.Sum256([]byte(target))), true)
}

// placesTables matches the URL parameters that decide where a table of some name is.
var placesTables = regexp.MustCompile(`schema|search_?path|^options$|instance|service|socket$|^descriptor$`)

// tablesTarget tells a database from any other that a sink could write to. It holds no password.
func (c *consumeFlags) tablesTarget(connection db.Config) string {
	if connection.Kind == "sqlite" {
		connection.Database = absolute(connection.Database)
	}
	words := []string{connection.String(), connection.Schema, c.Table}
	for _, name := range slices.Sorted(maps.Keys(connection.Parameters)) {
		if placesTables.MatchString(name) {
			words = append(words, name+"="+connection.Parameters[name])
		}
	}
	return nameTarget(connection.Host, words...)
}

// filesTarget does the same for a directory or a Hive database.
func (c *consumeFlags) filesTarget(a *app) (string, error) {
	var partition []string
	fixed, err := c.partition()
	if err != nil {
		return "", err
	}
	for _, key := range fixed {
		partition = append(partition, key.Key+"="+key.Value)
	}
	if c.toHive() {
		addresses, err := c.metastore(a).Addresses()
		if err != nil {
			return "", err
		}
		first := slices.Min(addresses)
		host, _, _ := net.SplitHostPort(first)
		place := "hive://" + first + "/" + cmp.Or(c.HcatalogDatabase, c.HiveDatabase, "default")
		return nameTarget(host, append([]string{place, cmp.Or(c.HcatalogTable, c.HiveTable)}, partition...)...), nil
	}
	system, path, err := fs.Open(a.ctx, cmp.Or(c.WarehouseDir, c.TargetDir))
	if err != nil {
		return "", err
	}
	defer system.Close()
	if c.WarehouseDir != "" {
		partition = append([]string{"(a directory for each table)"}, partition...)
	}
	host := ""
	if root, err := url.Parse(system.URL("/")); err == nil {
		host = root.Hostname()
	}
	return nameTarget(host, append([]string{system.URL(path)}, partition...)...), nil
}

// nameTarget adds this machine's name to a place that each machine has one of.
func nameTarget(host string, words ...string) string {
	ip := net.ParseIP(host)
	if host == "" || strings.EqualFold(host, "localhost") || filepath.IsAbs(host) || ip.IsLoopback() || ip.IsUnspecified() {
		words = append(words, "on", machineName())
	}
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}

// machineName differs even between machines that were given one host name.
func machineName() string {
	host, _ := os.Hostname()
	id, err := os.ReadFile("/etc/machine-id")
	if err != nil || len(id) == 0 {
		return host
	}
	return fmt.Sprintf("%s#%.3x", host, sha256.Sum256(append(id, "ladle"...))) // the id itself is private
}
