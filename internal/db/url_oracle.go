package db

import (
	"cmp"
	"maps"
	"net"
	"regexp"
	"strings"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// Parameters that an Oracle URL's form implies.
const (
	OracleSID        = "sid"        // Database is a SID, and not a service
	OracleDescriptor = "descriptor" // the whole (DESCRIPTION=...)
)

const oracleHost = `(\[[\w:.%]+\]|[\pL\w.-]+)`

var (
	oracleDriver     = regexp.MustCompile(`(?i)^(?:thin|oci8?):`)
	oracleSID        = whenNeeded(`^(?://)?` + oracleHost + `:(\d+):([\w$#.-]+)(\?.*)?$`)
	oracleService    = whenNeeded(`(?i)^(?:(tcps?):)?(?://)?` + oracleHost + `(:\d+)?/([\w$#.-]+)(?::(?:dedicated|shared))?(\?.*)?$`)
	oracleDescriptor = regexp.MustCompile(`(?is)^(\(\s*DESCRIPTION.*\))\s*(\?.*)?$`)
)

// parseOracleURL reads what follows "oracle:".
func parseOracleURL(rest string) (Config, error) {
	if native, ok := strings.CutPrefix(rest, "//"); ok {
		c, err := parseServerURL("oracle", native)
		if c.Database = cmp.Or(c.Parameters[OracleSID], c.Database); err == nil && c.Database != "" {
			return c, nil
		}
	} else if driver := oracleDriver.FindString(rest); driver != "" {
		rest = rest[len(driver):]
		at := strings.LastIndexByte(rest, '@') // a password may hold an @, and so may a parameter
		if strings.HasPrefix(rest, "@") {
			at = 0
		}
		for ; at >= 0; at = strings.LastIndexByte(rest[:at], '@') {
			if c, ok := parseOracleTarget(strings.TrimSpace(rest[at+1:])); ok {
				user, password, _ := strings.Cut(rest[:at], "/")
				if len(password) > 1 && password[0] == '"' && password[len(password)-1] == '"' {
					password = password[1 : len(password)-1]
				}
				return c.WithLogin(user, password), nil
			}
		}
	}
	return Config{}, fault.Usagef("write Oracle's URL as jdbc:oracle:thin:@//host:1521/service, jdbc:oracle:thin:@host:1521:SID " +
		"or oracle://user@host:1521/service; for a name from tnsnames.ora, put its (DESCRIPTION=...) after the @")
}

func parseOracleTarget(target string) (Config, bool) {
	var native string
	implied := map[string]string{}
	if m := oracleSID().FindStringSubmatch(target); m != nil {
		native, implied[OracleSID] = m[1]+":"+m[2]+"/"+m[3]+m[4], m[3]
	} else if m := oracleService().FindStringSubmatch(target); m != nil {
		if native = m[2] + m[3] + "/" + m[4] + m[5]; strings.EqualFold(m[1], "tcps") {
			implied["ssl"] = "true"
		}
	} else if m := oracleDescriptor.FindStringSubmatch(target); m != nil {
		first := func(name string) string {
			if found := regexp.MustCompile(`(?i)\(\s*` + name + `\s*=\s*([^()\s]+)\s*\)`).FindStringSubmatch(m[1]); found != nil {
				return found[1]
			}
			return ""
		}
		host, service := first("HOST"), cmp.Or(first("SERVICE_NAME"), first("SID"))
		if host == "" || service == "" {
			return Config{}, false
		}
		address := net.JoinHostPort(strings.Trim(host, "[]"), cmp.Or(first("PORT"), "1521"))
		native, implied[OracleDescriptor] = address+"/"+service+m[2], m[1]
	} else {
		return Config{}, false
	}
	c, err := parseServerURL("oracle", native)
	if err != nil {
		return Config{}, false
	}
	maps.Copy(c.Parameters, implied)
	return c, true
}
