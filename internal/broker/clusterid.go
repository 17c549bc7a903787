package broker

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
)

const (
	// metaFile is kfake's. It keeps there the cluster id that it was first started with.
	metaFile = "meta.json"
	// sharedClusterID is what every directory of the first release has.
	sharedClusterID = "kfake"
)

func newClusterID() string { return "ladle-" + rand.Text() }

// replaceSharedClusterID gives an old directory an id of its own. Log streams are named
// after the id, so two brokers with the same one would take each other's slot.
func replaceSharedClusterID(dir string) error {
	path := filepath.Join(dir, metaFile)
	content, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var meta map[string]any
	if err := json.Unmarshal(content, &meta); err != nil || meta["cluster_id"] != sharedClusterID {
		return err
	}
	meta["cluster_id"] = newClusterID()
	if content, err = json.Marshal(meta); err != nil {
		return err
	}
	file, err := os.Create(path + ".tmp") // kfake removes what a kill leaves under such a name
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
