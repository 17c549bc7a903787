package db

import "strings"

// ExactName spells a name from the catalog so that a dot in it is not read as a schema.
func ExactName(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
