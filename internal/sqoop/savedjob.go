package sqoop

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/gofrs/flock"

	"github.com/ladle-cdc/ladle/internal/fault"
	"github.com/ladle-cdc/ladle/internal/formatversion"
	"github.com/ladle-cdc/ladle/internal/fs"
)

// Jobs of version 1 were saved before --time-zone existed, and are in UTC.
const savedJobVersion = 2

// SavedJob is a command kept in a file, with how far its imports have come.
type SavedJob struct {
	Version int      `json:"version"`
	Args    []string `json:"args"`
	// AsksPassword means that a password was given, and left out.
	AsksPassword bool   `json:"asksPassword,omitempty"`
	LastValue    string `json:"lastValue,omitempty"`
	// Pending is saved just before an import is published. If the process then
	// dies, the receipt in the target tells whether its last value applies.
	Pending  *PendingImport `json:"pending,omitempty"`
	Checksum string         `json:"checksum"`

	Name string `json:"-"`
	path string
}

// PendingImport is an import that may or may not have been published.
type PendingImport struct {
	Receipt   string   `json:"receipt"`
	LastValue string   `json:"lastValue"`
	Target    []string `json:"target"` // the flags that name it
}

// PredatesZones reports whether the job was saved before --time-zone existed.
func (j *SavedJob) PredatesZones() bool { return j.Version < 2 }

// Store is the directory of saved jobs.
type Store string

// NewStore takes the value of --meta-connect, which may be empty.
func NewStore(metaConnect string) (Store, error) {
	if strings.HasPrefix(metaConnect, "jdbc:") {
		return "", fault.Usagef("--meta-connect is a directory here, not a database; give one that all who run the jobs can reach, " +
			"and create each job again with the --last-value that 'sqoop job --show' prints")
	}
	if metaConnect != "" {
		directory, err := filepath.Abs(metaConnect)
		return Store(directory), err
	}
	home, err := os.UserHomeDir()
	return Store(filepath.Join(home, ".ladle", "jobs")), err
}

// Job names a job, which need not exist. It reads nothing.
func (s Store) Job(name string) (*SavedJob, error) {
	if !regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`).MatchString(name) || utf8.RuneCountInString(name) > 100 {
		return nil, fault.Usagef("a job's name is up to 100 letters, digits, dots, dashes and underscores")
	}
	return &SavedJob{Version: savedJobVersion, Name: name, path: filepath.Join(string(s), name+".json")}, nil
}

// Names lists the jobs.
func (s Store) Names() (names []string, err error) {
	entries, err := os.ReadDir(string(s))
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), ".json"); ok {
			names = append(names, name)
		}
	}
	if errors.Is(err, os.ErrNotExist) {
		err = nil
	}
	return names, err
}

// Lock keeps two runs of a job from importing the same rows.
func (j *SavedJob) Lock() (unlock func() error, err error) {
	if err := os.MkdirAll(filepath.Dir(j.path), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(j.path + ".lock")
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("job %s is running in another process; wait for it to end", j.Name)
	}
	return lock.Unlock, err
}

// Load reads the job from its file.
func (j *SavedJob) Load() error {
	content, err := os.ReadFile(j.path)
	if errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("there is no job %s; 'ladle job --list' shows the saved ones", j.Name)
	}
	if err != nil {
		return err
	}
	err = json.Unmarshal(content, j)
	if newer := formatversion.Check("job "+j.Name, j.Version, savedJobVersion); newer != nil {
		return newer
	}
	if err == nil && failsChecksum(content, j.Checksum) {
		return fmt.Errorf("job %s fails its checksum; delete it, and create it again with the greatest value that its target holds as --last-value; "+
			"or, if you edited %s yourself, set its checksum to \"\"", j.Name, j.path)
	}
	if err == nil && len(j.Args) == 0 {
		err = errors.New("it has no command")
	}
	if err != nil {
		return fmt.Errorf("job %s is damaged; delete it and create it again: %s: %w", j.Name, j.path, err)
	}
	return nil
}

// Save needs the lock.
func (j *SavedJob) Save() error {
	j.Checksum = ""
	content, err := json.MarshalIndent(j, "", "  ")
	if err != nil {
		return err
	}
	disk, temporary := fs.Local(), j.path+".new"
	if err := disk.RemoveAll(temporary); err != nil {
		return err
	}
	if err := fs.WriteFile(disk, temporary, append(withChecksum(content), '\n')); err != nil {
		return err
	}
	return disk.Replace(temporary, j.path)
}

// CheckNew refuses a job that has been saved already.
func (j *SavedJob) CheckNew() error {
	if _, err := os.Stat(j.path); err != nil {
		return nil //nolint:nilerr // saving it reports any other cause
	}
	exists := fmt.Errorf("job %s exists; delete it first with 'ladle job --delete %[1]s'", j.Name)
	old := SavedJob{Name: j.Name, path: j.path}
	switch err := old.Load(); {
	case err != nil || old.Pending != nil:
		return fmt.Errorf("%w, and give the new job the greatest value that its target holds as --last-value, or it imports those rows again", exists)
	case old.LastValue != "":
		return fmt.Errorf("%w, and give the new job --last-value '%s', or it imports the earlier rows again", exists, old.LastValue)
	}
	return exists
}

// Delete needs the lock. It also deletes a damaged job.
func (j *SavedJob) Delete() error {
	err := os.Remove(j.path)
	if err == nil {
		return nil
	}
	return cmp.Or(j.Load(), err) // Load says it better if there is no such job
}
