// Package formatversion refuses what a later release of Ladle has stored. Every
// stored format has a version, and its reader checks that here before it reads on.
package formatversion

import "fmt"

// Check fails if a stored version is past the newest one that this release
// reads. The subject begins the message, as in "the stored position".
func Check(subject string, stored, newest int) error {
	if stored <= newest {
		return nil
	}
	return fmt.Errorf("%s has format version %d, and this Ladle reads up to %d; upgrade Ladle", subject, stored, newest)
}
