package metastore

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/kerberos"
)

const defaultPort = "9083"

// Config says where the metastore is.
type Config struct {
	URIs string // --hive-metastore: thrift://HOST:PORT, or several with commas
	Home string // --hive-home: where conf/hive-site.xml is
	// Login is for a secured metastore. Nil means the keytab or ticket that the environment names.
	Login *kerberos.Login
}

// site is hive-site.xml.
type site struct {
	path     string
	settings map[string]string
}

// get also knows the names of the stand-alone metastore, which lack "hive.".
func (s site) get(name string) string {
	return cmp.Or(s.settings["hive.metastore."+name], s.settings["metastore."+name])
}

// isSecured reports whether the metastore takes Kerberos logins.
func (s site) isSecured() bool {
	return s.isOn("sasl.enabled") || strings.EqualFold(s.get("authentication"), "kerberos")
}

func (s site) isOn(name string) bool { return strings.EqualFold(s.get(name), "true") }

// loadSite reads the first hive-site.xml that it finds. Having none is no error.
func loadSite(home string) (site, error) {
	conf := func(home string) string {
		if home == "" {
			return ""
		}
		return filepath.Join(home, "conf")
	}
	for _, dir := range []string{conf(home), os.Getenv("HIVE_CONF_DIR"), conf(os.Getenv("HIVE_HOME")), "/etc/hive/conf"} {
		if dir == "" {
			continue
		}
		path := filepath.Join(dir, "hive-site.xml")
		content, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			path = filepath.Join(dir, "metastore-site.xml") // the stand-alone metastore's name for it
			content, err = os.ReadFile(path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		var file struct {
			Properties []struct {
				Name  string `xml:"name"`
				Value string `xml:"value"`
			} `xml:"property"`
		}
		if err == nil {
			err = xml.Unmarshal(content, &file)
		}
		if err != nil {
			return site{}, fmt.Errorf("read %s: %w; repair it, or point HIVE_CONF_DIR at another", path, err)
		}
		s := site{path: path, settings: map[string]string{}}
		for _, p := range file.Properties {
			s.settings[strings.TrimSpace(p.Name)] = strings.TrimSpace(p.Value)
		}
		return s, nil
	}
	return site{}, nil
}

// resolve gives the addresses to try, in order, and the settings that go with
// them. A file that names other metastores than the flag says nothing about these.
func (c Config) resolve() ([]string, site, error) {
	s, err := loadSite(c.Home)
	if err != nil {
		return nil, s, err
	}
	ofSite := cmp.Or(s.get("uris"), s.get("thrift.uris"))
	uris := cmp.Or(c.URIs, ofSite)
	if uris == "" {
		return nil, s, fault.Usagef("no Hive metastore is known; give --hive-metastore thrift://HOST:%s, "+
			"or set HIVE_CONF_DIR to the directory of a hive-site.xml that has hive.metastore.uris", defaultPort)
	}
	var addresses []string
	described := false
	for uri := range strings.SplitSeq(uris, ",") {
		address, err := parseURI(strings.TrimSpace(uri))
		if err != nil {
			return nil, s, err
		}
		addresses = append(addresses, address)
		for other := range strings.SplitSeq(ofSite, ",") {
			known, _ := parseURI(strings.TrimSpace(other))
			described = described || known == address
		}
	}
	if !described && ofSite != "" {
		s = site{}
	}
	return addresses, s, nil
}

func parseURI(uri string) (address string, err error) {
	if !strings.Contains(uri, "://") {
		uri = "thrift://" + uri
	}
	u, err := url.Parse(uri)
	if err != nil || u.Scheme != "thrift" || u.Hostname() == "" || u.User != nil || strings.Trim(u.Path, "/") != "" {
		// The text is left out: a HiveServer2 URL given by mistake may hold a password.
		return "", fault.Usagef("a Hive metastore is named as thrift://HOST:%s; "+
			"give --hive-metastore the value of hive.metastore.uris, not the URL of HiveServer2", defaultPort)
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPort)), nil
}
