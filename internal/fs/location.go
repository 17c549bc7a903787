package fs

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/colinmarc/hdfs/v2/hadoopconf"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kerberos"
)

const defaultNameNodePort = "8020"

// Hadoop is what the command line adds to Hadoop's configuration.
type Hadoop struct {
	// DefaultFS, from the -fs option, wins over fs.defaultFS.
	DefaultFS string
	// Login is for a secured cluster. Nil means the keytab or ticket that the environment names.
	Login *kerberos.Login
}

// Open connects to the file system that a user's location names, and returns the
// location's absolute path there, which need not exist. A location without a
// scheme is on fs.defaultFS when Hadoop's configuration is present, and else on
// the local disk. ctx bounds only the connecting.
func (h Hadoop) Open(ctx context.Context, location string) (FS, string, error) {
	if location == "" {
		return nil, "", fault.Usagef("the path is empty")
	}
	place, conf, err := h.locate(location)
	if err != nil {
		return nil, "", err
	}
	switch place.scheme {
	case "file":
		if place.authority != "" && place.authority != "localhost" {
			return nil, "", fault.Usagef("a file:// URL takes no host; write file:///absolute/path, with three slashes")
		}
		absolute, err := filepath.Abs(place.path)
		if err != nil {
			return nil, "", err
		}
		return Local(), filepath.ToSlash(absolute), nil
	case "hdfs":
		addresses, err := nameNodes(conf, place.authority)
		if err != nil {
			return nil, "", err
		}
		cluster, err := connectHDFS(ctx, conf, h.Login.OrDefault(), place.authority, addresses)
		if err != nil {
			return nil, "", err
		}
		if !path.IsAbs(place.path) {
			place.path = path.Join(cluster.Home(), place.path)
		}
		if err := cluster.refuseZone(path.Clean(place.path)); err != nil {
			_ = cluster.Close()
			return nil, "", cluster.explain("open", path.Clean(place.path), err)
		}
		return cluster, path.Clean(place.path), nil
	}
	return nil, "", fault.Usagef("%s:// paths are not supported; use hdfs://HOST:PORT/path or file:///path", place.scheme)
}

// locate fills in what a location leaves to the default file system.
func (h Hadoop) locate(text string) (place location, conf hadoopconf.HadoopConf, err error) {
	place = splitLocation(text)
	if place.scheme == "" || place.scheme == "hdfs" {
		if conf, err = HadoopConf(); err != nil {
			return place, nil, err
		}
	}
	defaultFS := splitLocation(cmp.Or(h.DefaultFS, conf["fs.defaultFS"], conf["fs.default.name"], "file:///"))
	if place.scheme == "" {
		// Hadoop reads a bare host:port in this setting as HDFS.
		if defaultFS.scheme == "" {
			defaultFS = splitLocation("hdfs://" + defaultFS.path)
		}
		place.scheme = defaultFS.scheme
	}
	if place.authority == "" && place.scheme == defaultFS.scheme {
		place.authority = defaultFS.authority
	}
	return place, conf, nil
}

// OnHDFS reports whether Open would look for a location on HDFS, and gives a URL to
// show for it. It does not connect, so the user's home directory is written as ~.
func (h Hadoop) OnHDFS(location string) (url string, ok bool) {
	place, _, err := h.locate(location)
	if err != nil || place.scheme != "hdfs" {
		return "", false
	}
	if !path.IsAbs(place.path) {
		place.path = "/~/" + place.path
	}
	return "hdfs://" + place.authority + path.Clean(place.path), true
}

type location struct{ scheme, authority, path string }

var locationPattern = regexp.MustCompile(`(?s)^([a-zA-Z][a-zA-Z0-9+.-]*):(?://([^/]*)(.*)|(/.*))$`)

// splitLocation takes the path literally, as Hadoop does: Hive's partition
// directories have percent signs in their names.
func splitLocation(text string) location {
	match := locationPattern.FindStringSubmatch(text)
	if match == nil {
		return location{path: text}
	}
	return location{strings.ToLower(match[1]), match[2], cmp.Or(match[3], match[4], "/")}
}

// HadoopConf reads core-site.xml and hdfs-site.xml. Having none is no error.
func HadoopConf() (hadoopconf.HadoopConf, error) {
	conf, err := hadoopconf.LoadFromEnvironment()
	if err != nil {
		return nil, fmt.Errorf("read Hadoop's configuration: %w", err)
	}
	for name, value := range conf {
		conf[name] = strings.TrimSpace(value)
	}
	return conf, nil
}

// nameNodes returns the addresses behind a nameservice, a host or a host:port.
func nameNodes(conf hadoopconf.HadoopConf, authority string) ([]string, error) {
	switch {
	case authority == "":
		return nil, fault.Usagef("the hdfs:// path names no NameNode; write hdfs://HOST:PORT/path, or set HADOOP_CONF_DIR")
	case strings.Contains(authority, "@"):
		return nil, fault.Usagef("an hdfs:// URL takes no user or password; set HADOOP_USER_NAME instead")
	}
	addresses := conf.NamenodesForNameservice(authority)
	if len(addresses) == 0 {
		addresses = []string{authority}
	}
	for i, address := range addresses {
		_, port, err := net.SplitHostPort(address)
		if err != nil {
			addresses[i] = net.JoinHostPort(strings.Trim(address, "[]"), defaultNameNodePort)
		} else if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, fault.Usagef("the NameNode's port is not a number up to 65535; write hdfs://HOST:PORT/path")
		}
	}
	return addresses, nil
}
