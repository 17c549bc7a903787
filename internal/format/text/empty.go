package text

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"

	"github.com/ladle-cdc/ladle/schemas"
)

// This file decides what empty fields mean.

var (
	// PostgreSQL has countless types, and few of them take an empty string.
	emptyInPostgres = regexp.MustCompile(`^(\S+\.)?(text|character|character varying|bpchar|name|"char"|citext|xml|bit varying|` +
		`tsvector|tsquery|ltree|hstore|int2vector|oidvector)(\(\d+\))?$`)
	neverEmptyElsewhere = regexp.MustCompile(`(?i)^(uuid|uniqueidentifier|json|inet[46]|time(\(\d\))?|interval .*|enum\(.*)$`)
	emptyLabel          = regexp.MustCompile(`[(,]''[,)]`)
)

// neverEmpty reports whether a column travels as text, and has a type such as uuid of which "" is no value.
func neverEmpty(t *schemas.Table, c schemas.Column) bool {
	switch {
	case c.Kind != schemas.String || c.SQLType == "" || t.Origin == "sqlite":
		return false
	case t.Origin == "postgres":
		return !emptyInPostgres.MatchString(c.SQLType)
	}
	return neverEmptyElsewhere.MatchString(c.SQLType) && !emptyLabel.MatchString(c.SQLType)
}

// refusingHiveNull gives the error of a misspelled NULL here, where it can name the flag, and not in the database.
func refusingHiveNull(c schemas.Column, parse schemas.ParseFunc) schemas.ParseFunc {
	return func(row, text []byte) ([]byte, error) {
		if string(text) == hiveNull {
			return row, fmt.Errorf("%s is not a value of type %s", hiveNull, c.SQLType)
		}
		return parse(row, text)
	}
}

// isBlank reports whether the line last split is white space that cannot be a row.
func (d *Decoder) isBlank() bool {
	return d.count == 1 && (len(d.columns) > 1 && d.skipped == nil || errors.Is(d.err, errNoSkippedField)) && !d.shortRows &&
		!d.fields[0].quoted && len(bytes.TrimSpace(d.fields[0].text)) == 0
}

var (
	errBlankValue = errors.New("a blank line in a file of one column could be a value or nothing; " +
		`remove it, or give --input-null-string '' --input-null-non-string '' to load it as NULL`)
	errBlankText = fmt.Errorf(`%w, or --input-optionally-enclosed-by '"' to load it as empty text`, errBlankValue)

	errOnlyDelimiters = errors.New("the row has nothing but delimiters, as a spreadsheet saves a blank row; " +
		"remove it, or give --input-null-non-string '' to load it")
)

// checkNotEmpty refuses a row of empty fields that the writer would have spelled otherwise.
func (d *Decoder) checkNotEmpty() error {
	for i := range d.fields {
		if len(d.fields[i].text) > 0 || d.fields[i].quoted {
			return nil
		}
	}
	switch first := &d.columns[0]; {
	case d.hive || d.count != len(d.columns) || d.skipped != nil:
	case d.count == 1 && d.implied && first.null != "" && first.kind == schemas.String && !first.neverEmpty:
		return errBlankText
	case d.count == 1 && d.implied && first.null != "":
		return errBlankValue
	case d.count == 1 || d.nullOther.text == "":
	case d.leavesNullsEmpty():
		return errOnlyDelimiters
	case d.options.Wary && d.options.Header != nil && *d.options.Header && d.nullString.text != "": // Sqoop writes no header
		return errOnlyDelimiters
	}
	return nil
}
