package db

import (
	"cmp"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"github.com/ladle-cdc/ladle/internal/fault"
)

var (
	kinds = map[string]string{
		"postgres": "postgres", "postgresql": "postgres", "mysql": "mysql", "mariadb": "mysql",
		"sqlite": "sqlite", "sqlite3": "sqlite", "sqlserver": "sqlserver", "mssql": "sqlserver", "db2": "db2",
	}
	otherDatabases = map[string]string{
		"jtds": "jTDS for anything but SQL Server", "as400": "DB2 for i",
		"h2": "H2", "hsqldb": "HSQLDB", "derby": "Derby", "teradata": "Teradata", "netezza": "Netezza",
		"cubrid": "CUBRID", "redshift": "Redshift", "snowflake": "Snowflake", "sybase": "Sybase", "odbc": "ODBC",
		"mongodb": "MongoDB", "clickhouse": "ClickHouse", "hive2": "HiveServer2",
	}
	defaultPorts = map[string]int{"oracle": 1521, "postgres": 5432, "mysql": 3306, "sqlserver": 1433, "db2": 50000}

	parametersStart = regexp.MustCompile(`\?(?:[A-Za-z_][\w.-]*=|$)`)
	joinedPassword  = regexp.MustCompile(`(?i)[;?,\s](?:password|pwd)=`)
	hostPortPath    = whenNeeded(`^(?:\[([\w:.%]+)\]|([\pL\w.%-]*))(?::(\d{1,5}))?(?:/([^/?;=]*)/?)?$`)
)

// whenNeeded is for a pattern with all of Unicode's letters, which would slow the start of every command.
func whenNeeded(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// ParseURL reads the JDBC or native URL of a database. A password needs no
// percent-encoding, except for an & in a parameter and a % that would decode.
// Its errors are usage errors, and show no part of the URL.
func ParseURL(text string) (Config, error) {
	config, err := parseURL(text)
	if match := driverPrefix.FindStringSubmatch(strings.ToLower(text)); match != nil && err == nil {
		config.Parameters[JDBCDriver] = match[1]
	}
	return config, err
}

// JDBCDriver is a parameter that the start of a URL implies, where two drivers
// for one database protect a connection differently. It is "mysql" or one of the others here.
const (
	JDBCDriver    = "jdbcdriver"
	MariaDBDriver = "mariadb"
	JTDSDriver    = "jtds"
)

var driverPrefix = regexp.MustCompile(`^\s*jdbc:(mysql|mariadb|jtds):`)

// StorePath takes a key store's location, which JDBC's drivers write as a file: URL.
func StorePath(location string) string {
	if path, isURL := strings.CutPrefix(location, "file:"); isURL {
		return strings.TrimPrefix(path, "//")
	}
	return location
}

func parseURL(text string) (Config, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(text), ":")
	jdbc := strings.EqualFold(scheme, "jdbc")
	if jdbc {
		if strings.HasPrefix(rest, "jtds:sqlserver:") {
			rest = rest[len("jtds:"):]
		}
		scheme, rest, found = strings.Cut(rest, ":")
	}
	scheme = strings.ToLower(scheme)
	if scheme == "oracle" {
		return parseOracleURL(rest)
	}
	if name, known := otherDatabases[scheme]; known {
		return Config{}, fault.Usagef("%s is not supported; Ladle connects to PostgreSQL, MySQL, MariaDB, SQLite, Oracle, SQL Server and DB2", name)
	}
	switch kind := kinds[scheme]; {
	case !found || kind == "":
		return Config{}, errURL("does not start with a kind of database that Ladle knows")
	case kind == "sqlite":
		return parseFileURL(rest)
	case kind == "sqlserver" && strings.HasPrefix(rest, "//"):
		return parseSQLServerURL(rest[2:], jdbc)
	case kind == "db2" && strings.HasPrefix(rest, "//"):
		return parseDB2URL(rest[2:], jdbc)
	case strings.HasPrefix(rest, "//"):
		return parseServerURL(kind, rest[2:])
	case kind == "postgres" && !strings.ContainsAny(strings.Split(rest, "?")[0], ":@/"): // jdbc:postgresql:shop
		return parseServerURL(kind, "/"+rest)
	}
	return Config{}, errURL("has no // before the host")
}

func parseFileURL(rest string) (Config, error) {
	path, query, _ := strings.Cut(strings.TrimPrefix(rest, "file:"), "?")
	if path = strings.TrimPrefix(path, "//"); path == "" {
		return Config{}, errURL("names no file")
	}
	parameters, err := parseParameters(query)
	delete(parameters, "password")
	return Config{Kind: "sqlite", Database: unescape(path), Parameters: parameters}, err
}

// parseServerURL does not use url.Parse, which takes a password's / ? or # as
// the end of the host, and quotes the URL in its errors.
func parseServerURL(kind, rest string) (Config, error) {
	// A password may hold what looks like the start of the parameters.
	for _, start := range append(parametersStart.FindAllStringIndex(rest, -1), []int{len(rest)}) {
		location, query := rest[:start[0]], strings.TrimPrefix(rest[start[0]:], "?")
		at := strings.LastIndexByte(location, '@')
		match := hostPortPath().FindStringSubmatch(location[at+1:])
		if match == nil {
			continue
		}
		parameters, err := parseParameters(query)
		if err != nil {
			return Config{}, err
		}
		take := func(name, otherwise string) string {
			value := cmp.Or(parameters[name], unescape(otherwise))
			delete(parameters, name)
			return value
		}
		user, password, _ := strings.Cut(location[:max(at, 0)], ":")
		c := Config{
			Kind: kind, Host: cmp.Or(take("host", match[1]+match[2]), "localhost"), Database: take("dbname", match[4]),
			User: take("user", user), Password: take("password", password), Parameters: parameters,
		}
		c.Port, err = strconv.Atoi(cmp.Or(take("port", match[3]), strconv.Itoa(defaultPorts[kind])))
		if err != nil || c.Port < 1 || c.Port > 65535 {
			return Config{}, errURL("has a port that is not between 1 and 65535")
		}
		return c, nil
	}
	return Config{}, errURL("does not have one host, a numeric port, a database, and parameters as in ?a=1&b=2")
}

func parseParameters(query string) (map[string]string, error) {
	parameters := map[string]string{}
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, errURL("has a parameter without a value (an & in a password is written %26)")
		}
		// The server would quote it, as part of a user's name or another setting.
		if name = strings.ToLower(name); !strings.HasSuffix(name, "password") && joinedPassword.MatchString(value) {
			return nil, errURL("has no & between its password and the parameter before it")
		}
		parameters[name] = unescape(value)
	}
	return parameters, nil
}

// unescape leaves alone text that is not percent-encoded, such as "100%".
func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}
