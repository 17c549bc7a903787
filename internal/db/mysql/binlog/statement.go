package binlog

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Statement is SQL that the log has as text.
type Statement struct {
	// Schema is the session's default database.
	Schema, Text []byte
	// Cut means that Text is only the start.
	Cut     bool
	session uint32
}

func (s *Statement) parse(e *event, inflater *inflater) (err error) {
	c := cursor{rest: e.body}
	s.session = uint32(c.fixed(4))
	c.bytes(4) // how long it took
	schemaSize := int(c.fixed(1))
	c.bytes(2) // its error
	settingsSize := int(c.fixed(2))
	if e.kind == executeLoadEvent {
		c.bytes(13) // about the file
	}
	c.bytes(settingsSize)
	s.Schema = c.bytes(schemaSize)
	c.bytes(1)
	s.Text, s.Cut = c.rest, e.cut
	if e.kind == compressedQueryEvent && !e.cut {
		s.Text, s.Cut, err = inflater.inflate(c.rest)
		return err
	}
	return c.err()
}

// Words is the words of some SQL, in lower case. It includes those in quotes and
// comments, since how those end depends on the session's mode and character set.
type Words struct {
	set map[string]bool
	// foreign means that the text is not UTF-8, so it may spell any word that is not ASCII.
	foreign bool
}

// mostWords bounds Words, which then has every word.
const mostWords = 200_000

func separatesWords(r rune) bool {
	return r < utf8.RuneSelf && r != '_' && r != '$' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
}

// Add adds the words of a text.
func (w *Words) Add(text string) {
	if w.set == nil {
		w.set = map[string]bool{}
	}
	w.foreign = w.foreign || !utf8.ValidString(text)
	for word := range strings.FieldsFuncSeq(text, separatesWords) {
		const longestName = 64 * utf8.UTFMax
		if len(word) <= longestName && len(w.set) < mostWords {
			w.set[strings.ToLower(word)] = true
		}
	}
}

// Has reports whether the text may name something.
func (w *Words) Has(name string) bool {
	for word := range strings.FieldsFuncSeq(name, separatesWords) {
		if !w.set[strings.ToLower(word)] && (!w.foreign || utf8.RuneCountInString(word) == len(word)) {
			return len(w.set) == mostWords
		}
	}
	return true
}

const (
	spacing    = `(?:\s|/\*[^!M](?s:.*?)\*/|(?:--\s|#).*\n)*`
	identifier = "(?:`(?:[^`]|``)+`" + `|"(?:[^"]|"")+"|[\w$\x{80}-\x{ffff}]+)`
	tableName  = `(?:(` + identifier + `)\s*\.\s*)?(` + identifier + `)`
)

var (
	verbPattern     = regexp.MustCompile(`^` + spacing + `(?:/\*M?!\d*\s*)?(\w*)`)
	truncatePattern = regexp.MustCompile(`(?i)^` + spacing + `(?:truncate\b` + spacing + `(?:table\b` + spacing + `)?` + tableName +
		`|alter\s+table\b\s*` + tableName + `\s*\b(?:truncate|drop)\s+partition\b)`)
)

// Verb is the first word, in lower case.
func (s *Statement) Verb() string { return string(bytes.ToLower(verbPattern.FindSubmatch(s.Text)[1])) }

// Truncated names the table that the statement empties, or of which it empties partitions.
func (s *Statement) Truncated() (schema, table string, found bool) {
	match := truncatePattern.FindSubmatch(s.Text)
	if match == nil {
		return "", "", false
	}
	if schema = unquote(string(match[1]) + string(match[3])); schema == "" {
		schema = string(s.Schema)
	}
	return schema, unquote(string(match[2]) + string(match[4])), true
}

func unquote(name string) string {
	if name == "" || name[0] != '`' && name[0] != '"' {
		return name
	}
	return strings.ReplaceAll(name[1:len(name)-1], name[:1]+name[:1], name[:1])
}
