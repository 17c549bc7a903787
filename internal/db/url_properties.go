package db

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
)

var (
	// A property's value may be in braces, within which }} stands for }.
	propertyPattern = regexp.MustCompile(`^\s*([A-Za-z][\w .-]*?)\s*=\s*(?:\{((?:[^}]|\}\})*)\}\s*|([^;{][^;]*)?)(?:;[;\s]*|$)`)
	sqlServerPlace  = whenNeeded(`^(?:\[([\w:.%]+)\]|([\pL\w.-]*))(?:\\([\w$#]+))?(?::(\d{1,5}))?(?:/([^/;=]*))?$`)
	db2Place        = regexp.MustCompile(`^(?:\[([\w:.%]+)\]|([\pL\w.-]+))(?::(\d{1,5}))?/([\w@#$]+)(?::((?s).*))?$`)
)

// parseSQLServerURL reads what follows the //. With a named instance and no
// port, Port is zero: the SQL Server Browser knows it.
func parseSQLServerURL(rest string, jdbc bool) (Config, error) {
	const form = `jdbc:sqlserver://host\instance:1433;databaseName=shop;user=app;password={secret}`
	if !jdbc {
		c, err := parseServerURL("sqlserver", rest)
		if name, named := c.Parameters["database"]; named { // go-mssqldb's form, in which the path is the instance
			delete(c.Parameters, "database")
			if c.Database != "" {
				c.Parameters["instancename"] = c.Database
			}
			c.Database = name
		}
		if c.Parameters["instancename"] != "" && c.Port == defaultPorts["sqlserver"] {
			c.Port = 0
		}
		return c, err
	}
	place, list, _ := strings.Cut(rest, ";")
	match := sqlServerPlace().FindStringSubmatch(place)
	p, ok := parseProperties(list)
	if match == nil || !ok {
		return Config{}, errProperties(form)
	}
	c := Config{
		Kind: "sqlserver", Host: cmp.Or(p.take("servername"), match[1]+match[2], "localhost"),
		Database: cmp.Or(p.take("databasename", "database"), match[5]),
		User:     p.take("user", "username"), Password: p.take("password"), Parameters: p,
	}
	port := cmp.Or(p.take("portnumber", "port"), match[4])
	if instance := cmp.Or(p.take("instancename", "instance"), match[3]); instance != "" && port == "" {
		p["instancename"] = instance
		return c, nil
	}
	return withPort(c, port)
}

// parseDB2URL reads what follows the //.
func parseDB2URL(rest string, jdbc bool) (c Config, err error) {
	if !jdbc {
		return parseServerURL("db2", rest)
	}
	const form = "jdbc:db2://host:50000/SHOP:user=app;password={secret};"
	match := db2Place.FindStringSubmatch(rest)
	if match == nil {
		return Config{}, errProperties(form)
	}
	p, ok := parseProperties(match[5])
	if !ok {
		return Config{}, errProperties(form)
	}
	return withPort(Config{
		Kind: "db2", Host: match[1] + match[2], Database: match[4], User: p.take("user"), Password: p.take("password"), Parameters: p,
	}, match[3])
}

func withPort(c Config, port string) (_ Config, err error) {
	c.Port, err = strconv.Atoi(cmp.Or(port, strconv.Itoa(defaultPorts[c.Kind])))
	if err != nil || c.Port < 1 || c.Port > 65535 {
		return Config{}, errURL("has a port that is not between 1 and 65535")
	}
	return c, nil
}

func errProperties(form string) error {
	return fault.Usagef("the database URL is not of the form %s (a value that holds a semicolon needs the braces)", form)
}

type properties map[string]string

// parseProperties reads a=1;b={2}.
func parseProperties(list string) (properties, bool) {
	p := properties{}
	for list = strings.TrimLeft(list, "; "); list != ""; {
		match := propertyPattern.FindStringSubmatch(list)
		if match == nil {
			return nil, false
		}
		p[strings.ToLower(match[1])] = strings.ReplaceAll(match[2], "}}", "}") + strings.TrimSpace(match[3])
		list = list[len(match[0]):]
	}
	return p, true
}

// take removes a property that has several names.
func (p properties) take(names ...string) (value string) {
	for _, name := range names {
		value = cmp.Or(value, p[name])
		delete(p, name)
	}
	return value
}

// ErrUnknownProperty does not name it, since it may be the rest of a password with a semicolon.
func ErrUnknownProperty(known string) error {
	return fault.Usagef("the database URL has a property that Ladle does not know; it takes %s "+
		"(a password that holds a semicolon goes in {braces})", known)
}
