// Package state keeps each project's folder under FEND_HOME: which project it belongs to, its
// sandbox's disk, and when it can be deleted. The folder is named after the project's path, and
// [Store.Follow] moves its contents when that changes. Start with [Store].
package state

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/fend-dev/fend/internal/atomicfile"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/removal"
	"github.com/fend-dev/fend/project"
)

// format covers the record, and the layout of the disk and the data folder.
const format = 1

const (
	recordFile = "state.json"
	diskFile   = "disk.img"
	dataFolder = "data"
	// changesFolder has held changes, and what undo needs.
	changesFolder = "changes"
)

// A Store is the folder that holds every project's state.
type Store struct{ home, dir string }

// In returns the store of the helper whose FEND_HOME is home.
func In(home string) Store { return Store{home, filepath.Join(home, "state")} }

// Record is what fend remembers of a project.
type Record struct {
	Format  int    `json:"format"`
	Project string `json:"project"`
	// Volume identifies the file system that the project was last seen on.
	Volume string `json:"volume"`
	// Folder identifies the folder that the state belongs to. Older records have none.
	Folder folderID `json:"folder,omitempty"`
	// Left says that Folder has taken its state elsewhere, and left only its restrictions.
	Left bool `json:"left,omitempty"`
	// Parked says that another folder has taken Folder's path. Project is then a label, not a path.
	Parked bool `json:"parked,omitempty"`
	// Driver and Accelerated describe the last sandbox, if there was one.
	Driver      string `json:"driver,omitempty"`
	Accelerated bool   `json:"accelerated,omitempty"`
	// DiskSize is the size of the file system on the disk.
	DiskSize int64 `json:"disk_size,omitempty"`
	// WasEmpty says that the folder became a project only by being empty.
	WasEmpty bool `json:"was_empty,omitempty"`
	// MissingSince is when the folder was first found to be gone, in Unix seconds, or 0.
	MissingSince int64 `json:"missing_since,omitempty"`
	// Used is the record file's modification time.
	Used time.Time `json:"-"`
}

// Dir returns the folder of the project at root, which need not exist.
func (s Store) Dir(root string) string {
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(s.dir, hex.EncodeToString(sum[:8]))
}

// Known reports whether the project at root has state.
func (s Store) Known(root string) bool {
	_, err := os.Lstat(filepath.Join(s.Dir(root), recordFile))
	return err == nil
}

var errNewer = errors.New("a newer version of fend wrote it")

func read(dir string) (Record, error) {
	path := filepath.Join(dir, recordFile)
	info, err := os.Stat(path)
	if err != nil {
		return Record{}, err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return Record{}, err
	}
	// The version comes first, since a later format may give the rest other types.
	var version struct{ Format int }
	if json.Unmarshal(content, &version) == nil && version.Format > format {
		return Record{}, hint.Wrap(fmt.Errorf("%s has format %d: %w", path, version.Format, errNewer), "upgrade fend")
	}
	record := Record{Used: info.ModTime()}
	if err := json.Unmarshal(content, &record); err != nil || record.Project == "" {
		// Treat a damaged record as missing: all that it holds can be found out again.
		return Record{}, fmt.Errorf("%s is damaged: %w", path, fs.ErrNotExist)
	}
	return record, nil
}

// Update changes the project's record, creating it if need be, and marks the
// project as used now. change may be nil.
func (s Store) Update(root string, change func(*Record)) (Record, error) {
	updating.Lock()
	defer updating.Unlock()
	dir := s.Dir(root)
	before, err := read(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Record{}, err
	}
	record := before
	record.Format, record.Project, record.MissingSince = format, root, 0
	if volume, err := volumeOf(root); err == nil {
		record.Volume = volume
	}
	if record.Folder == "" {
		record.Folder = identify(root)
	}
	if change != nil {
		change(&record)
	}
	if record == before {
		return record, os.Chtimes(filepath.Join(dir, recordFile), time.Time{}, time.Now())
	}
	record.Used = time.Now()
	return record, s.write(record)
}

// write saves a record with its time of last use, and lists it in the index.
func (s Store) write(record Record) error {
	record.Format = format
	content, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	dir := s.Dir(record.Project)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path := filepath.Join(dir, recordFile)
	if err := atomicfile.Write(path, append(content, '\n')); err != nil {
		return err
	}
	return errors.Join(os.Chtimes(path, time.Time{}, record.Used), s.index(record))
}

var updating sync.Mutex

// List returns the records that this version can read.
func (s Store) List() []Record {
	entries, _ := os.ReadDir(s.dir)
	var records []Record
	for _, entry := range entries {
		dir := filepath.Join(s.dir, entry.Name())
		if record, err := read(dir); err == nil && s.Dir(record.Project) == dir {
			if record.Parked {
				record.Driver = "" // It has no sandbox to show.
			}
			records = append(records, record)
		}
	}
	return records
}

// Remove deletes all of the project's state, and reports whether it had any.
// Its sandbox must not be running.
func (s Store) Remove(root string) (bool, error) {
	dir := s.Dir(root)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	record, err := read(dir)
	if errors.Is(err, errNewer) {
		return false, err
	}
	// The record goes last, so that what an interruption leaves is found again.
	if err := removeData(dir); err != nil {
		return false, err
	}
	return true, errors.Join(s.unindex(record), removal.Tree(dir))
}

// Clean is [Store.Remove], but keeps what is about the project's own files: held
// changes, what undo needs, and the installs that were cut off.
func (s Store) Clean(root string) (removed bool, _ error) {
	dir := s.Dir(root)
	record, err := read(dir)
	if errors.Is(err, errNewer) {
		return false, err
	}
	var toRemove []string
	kept := false
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch name := entry.Name(); {
		case name == changesFolder && !project.IsEmpty(path), strings.HasPrefix(name, installPrefix):
			kept = true
		case name != recordFile:
			toRemove = append(toRemove, path)
		}
	}
	if !kept || err != nil || record.Parked || gone(record) {
		return s.Remove(root)
	}
	for _, path := range toRemove {
		if err := removal.Tree(path); err != nil {
			return false, err
		}
	}
	_, err = s.Update(root, func(r *Record) { r.Driver, r.Accelerated, r.DiskSize = "", false, 0 })
	return len(toRemove) > 0, err
}
