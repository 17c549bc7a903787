package main

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fs"
	"github.com/ladle-cdc/ladle/internal/kafka"
	"github.com/ladle-cdc/ladle/internal/status"
)

// shownAs is where, and under what name, a task appears in ladle status. The
// name is the same for every run, whoever logs in and from whatever directory.
type shownAs struct {
	cluster kafka.Config
	status.Name
}

func shownSource(cluster kafka.Config, table, topic string) shownAs {
	return shownAs{cluster, status.Name{Topic: topic, Table: table}}
}

var userInURL = regexp.MustCompile(`://[^/]*@`)

func (c *consumeFlags) shownInFiles(cluster kafka.Config, topic string) shownAs {
	target := c.directory(lastPart(topic))
	if url, ok := fs.OnHDFS(target); ok {
		target = url
	}
	switch {
	case c.toHive():
		table := cmp.Or(c.HcatalogTable, c.HiveTable, lastPart(topic))
		if !strings.Contains(table, ".") {
			table = cmp.Or(c.HcatalogDatabase, c.HiveDatabase, "default") + "." + table
		}
		target = "hive:" + strings.ToLower(table)
	case strings.Contains(target, ":/"):
		target = strings.TrimSuffix(userInURL.ReplaceAllString(target, "://"), "/")
	default:
		target = absolute(target)
	}
	return shownAs{cluster, status.Name{Topic: topic, Target: target}}
}

func (c *consumeFlags) shownInDatabase(cluster kafka.Config, topic string, database db.Config) shownAs {
	return shownAs{cluster, status.Name{Topic: topic, Target: databaseKey(database) + "/" + cmp.Or(c.Table, lastPart(topic))}}
}

func absolute(path string) string {
	whole, _ := filepath.Abs(path) // empty without a working directory
	return cmp.Or(whole, path)
}
