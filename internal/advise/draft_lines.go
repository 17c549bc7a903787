package advise

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/pipelinefile"
)

func (d *draft) comment(indent, format string, args ...any) {
	d.WriteString(pipelinefile.Comment(indent, fmt.Sprintf(format, args...)))
}

func (d *draft) key(indent, key, value string) {
	fmt.Fprintf(d, "%s%s: %s\n", indent, key, pipelinefile.Quote(value))
}

func (d *draft) list(indent, key string, items []string) {
	quoted := make([]string, len(items))
	for i, item := range items {
		quoted[i] = pipelinefile.Quote(item)
	}
	if len(items) > 0 {
		fmt.Fprintf(d, "%s%s: [%s]\n", indent, key, strings.Join(quoted, ", "))
	}
}

func (d *draft) variable(indent, key, name string) {
	fmt.Fprintf(d, "%s%s: ${%s}\n", indent, key, name)
	d.variables = append(d.variables, name)
}

var loginInURL = regexp.MustCompile(`://[^/@]*:.*@`)

// settings refers to a variable for a value that holds a login.
func (d *draft) settings(indent string, settings []Setting) {
	for _, s := range settings {
		if loginInURL.MatchString(s.Value) {
			d.variable(indent, s.Key, "LADLE_"+strings.ToUpper(strings.ReplaceAll(s.Key, "-", "_")))
		} else {
			d.key(indent, s.Key, s.Value)
		}
	}
}

// connect begins an entry with its database's URL, and refers to a variable for the password.
func (d *draft) connect(c Connection, prefix string) {
	config, _ := db.ParseURL(c.URL) // the caller has checked it
	bare, ok := db.WithoutPassword(c.URL)
	if !ok {
		d.comment("  ", "The URL holds a password, so all of it comes from the environment.")
		d.variable("  - ", "connect", prefix+"_CONNECT")
		return
	}
	d.key("  - ", "connect", bare)
	if config.Kind != "sqlite" && (c.HasPassword || config.Password != "") {
		d.variable("    ", "password", prefix+"_PASSWORD")
	}
}
