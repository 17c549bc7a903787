package flags

import (
	"cmp"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ladle-cdc/ladle/internal/db"
	"github.com/ladle-cdc/ladle/internal/fs"
)

// Absolute gives a path as it is if there is no working directory.
func Absolute(path string) string {
	whole, _ := filepath.Abs(path)
	return cmp.Or(whole, path)
}

// Rebase makes a relative path start from a directory. It leaves a URL alone.
func Rebase(path, directory string) string {
	if path == "" || filepath.IsAbs(path) || strings.Contains(path, ":/") {
		return path
	}
	return filepath.Join(directory, path)
}

// IsLocalPath reports whether a flag's value is a path on this machine, which depends on the working directory.
func IsLocalPath(flag *kong.Flag, value string, hadoop fs.Hadoop) bool {
	switch flag.Tag.Get("path") {
	case "local":
		return true
	case "hadoop":
		_, onHDFS := hadoop.OnHDFS(value)
		return !onHDFS
	}
	return false
}

// Rebase makes the relative local paths in the flags start from a directory.
func (s Set) Rebase(directory string, hadoop fs.Hadoop) {
	for _, flag := range s {
		if flag.Target.Kind() == reflect.String && IsLocalPath(flag, flag.Target.String(), hadoop) {
			flag.Target.SetString(Rebase(flag.Target.String(), directory))
		}
	}
}

// MoveSQLite changes the path in a SQLite URL, and leaves any other URL alone.
func MoveSQLite(url string, move func(path string) string) string {
	config, err := db.ParseURL(url)
	if err != nil || config.Kind != "sqlite" {
		return url
	}
	scheme := strings.IndexByte(url, ':') + 1 // which a file named sqlite must not be taken for
	return url[:scheme] + strings.Replace(url[scheme:], config.Database, move(config.Database), 1)
}
