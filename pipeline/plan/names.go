package plan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

var illegalInTopic = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// TopicPrefix is what comes before a table's name in its topic's. Given is --topic-prefix.
func TopicPrefix(given *string, database string) string {
	if given != nil {
		return *given
	}
	return illegalInTopic.ReplaceAllString(database, "_") + "."
}

// TopicName is where a table goes without --topic.
func TopicName(prefix, name string) string {
	// A dot goes too, since a directory is named after what follows the topic's last one.
	return prefix + strings.ReplaceAll(illegalInTopic.ReplaceAllString(name, "_"), ".", "_")
}

// LastPart is a topic's name without its prefix.
func LastPart(topic string) string { return cmp.Or(topic[strings.LastIndexByte(topic, '.')+1:], topic) }

// sourceGroupName has the server's address, so that a staging copy is not handed the real one's tables.
func sourceGroupName(database, address string) string {
	return fmt.Sprintf("ladle-source-%s-%.6x", illegalInTopic.ReplaceAllString(database, "_"), sha256.Sum256([]byte(address)))
}

// sinkGroupName has a word that people know the target by, and a hash of all that tells it from others.
func sinkGroupName(identity string) string {
	place, _, _ := strings.Cut(identity, " ")
	word := illegalInTopic.ReplaceAllString(filepath.Base(place), "_")
	return fmt.Sprintf("ladle-sink-%.40s-%.6x", word, sha256.Sum256([]byte(identity)))
}
