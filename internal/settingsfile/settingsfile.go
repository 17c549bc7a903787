// Package settingsfile reads the small text files that hold options, properties, a pipeline or a password.
package settingsfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	javaproperties "github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/ladle-cdc/ladle/internal/fault"
)

// maxBytes bounds a file of options, properties or a password.
const maxBytes = 4 << 20

// Decode turns text that starts with a byte order mark into UTF-8.
func Decode(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// Read reads a small text file, as any editor saves it.
func Read(r io.Reader) (string, error) {
	text, err := io.ReadAll(io.LimitReader(Decode(r), maxBytes+1))
	if len(text) > maxBytes {
		return "", fmt.Errorf("it is larger than %d MiB", maxBytes>>20)
	}
	return string(text), err
}

// ReadFile is Read for a local file. Its errors name the flag that gave the path.
func ReadFile(flag, path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fault.Usagef("%s: %w", flag, err)
	}
	defer file.Close()
	text, err := Read(file)
	if err != nil {
		return "", fault.Usagef("%s %s: %w", flag, path, err)
	}
	return text, nil
}

// ReadProperties reads a Java properties file.
func ReadProperties(flag, path string) (map[string]string, error) {
	text, err := ReadFile(flag, path)
	if err != nil {
		return nil, err
	}
	// The library takes the \n of a \r\n for the end of a line that goes on.
	text = strings.ReplaceAll(text, "\r\n", "\n")
	file, err := (&javaproperties.Loader{Encoding: javaproperties.UTF8, DisableExpansion: true}).LoadBytes([]byte(text))
	if err != nil { // its text may quote a password
		return nil, fault.Usagef("%s %s is not a Java properties file", flag, path)
	}
	return file.Map(), nil
}
