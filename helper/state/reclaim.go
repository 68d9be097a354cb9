package state

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// MaxUnused is how long fend keeps an unused download, or the approvals of a missing project.
const MaxUnused = 30 * 24 * time.Hour

// MaxMissing is how long a disk outlives its folder. A folder that has moved looks
// deleted until fend runs in it again.
const MaxMissing = 7 * 24 * time.Hour

// Reclaim deletes the disk of a project whose folder has been gone for [MaxMissing]. Age alone deletes no disk,
// because logins and a coding agent's sessions cannot be fetched again. The rest
// stays, since a folder that is gone may have moved, and forgetting a deny rule
// would loosen its policy. The project's sandbox must not be running.
func (s Store) Reclaim(root string) error {
	if !following.TryLock() {
		return nil // Waiting could deadlock with a move. The next pass tries again.
	}
	defer following.Unlock()
	dir := s.Dir(root)
	record, err := read(dir)
	if err != nil {
		return err
	}
	if isGone := record.Parked || gone(record); !isGone || renamed(record) {
		return s.refresh(root, false)
	}
	// Only a folder with an exact ID can get its disk back.
	if record.Folder.exact() && hasData(dir) && (record.MissingSince == 0 || time.Since(time.Unix(record.MissingSince, 0)) < MaxMissing) {
		return s.refresh(root, true)
	}
	if err := removeData(dir); err != nil {
		return err
	}
	// Without an exact ID, the next folder at this path would get the approvals.
	if time.Since(record.Used) >= MaxUnused || !record.Folder.exact() {
		if err := s.keepRestrictions(dir); err != nil {
			return err
		}
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 1 {
		return errors.Join(err, s.refresh(root, true))
	}
	_, err = s.Remove(root)
	return err
}

// refresh updates a record without marking the project as used. It adds the folder's ID to an old
// record, so that a move before the project's next command is still followed.
func (s Store) refresh(root string, missing bool) error {
	updating.Lock()
	defer updating.Unlock()
	before, err := read(s.Dir(root))
	if err != nil {
		return err
	}
	record := before
	id := identify(root)
	if record.Folder == "" || backdated(record, id) {
		record.Folder = id
	}
	// A reboot can renumber a volume. With the old number, the folder would never count as gone.
	if volume, err := volumeOf(root); err == nil && id.exact() && id == record.Folder {
		record.Volume = volume
	}
	if missing {
		record.Driver, record.MissingSince = "", cmp.Or(record.MissingSince, time.Now().Unix())
	} else {
		record.MissingSince = 0
	}
	if record == before {
		return s.index(record)
	}
	return s.write(record)
}

// renamed reports whether a missing folder, or one above it, only has another
// name. A folder that has moved further cannot be told from a deleted one.
func renamed(record Record) bool {
	path := strings.TrimSuffix(record.Project, parkedSuffix(record.Folder))
	for dir := path; record.Folder.exact() && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		siblings, err := os.ReadDir(filepath.Dir(dir))
		for _, sibling := range siblings {
			if sibling.IsDir() && identify(filepath.Join(filepath.Dir(dir), sibling.Name(), path[len(dir):])) == record.Folder {
				return true
			}
		}
		if !errors.Is(err, fs.ErrNotExist) {
			break
		}
	}
	return false
}

// gone reports whether the project is missing from the very file system that it was on. A project on
// an unplugged drive is not gone: its path then leads to another file system.
func gone(record Record) bool {
	for path := record.Project; ; path = filepath.Dir(path) {
		volume, err := volumeOf(path)
		if !errors.Is(err, fs.ErrNotExist) {
			return err == nil && path != record.Project && volume == record.Volume
		}
	}
}

func volumeOf(path string) (string, error) {
	var file unix.Stat_t
	var system unix.Statfs_t
	if err := unix.Stat(path, &file); err != nil {
		return "", err
	}
	if err := unix.Statfs(path, &system); err != nil {
		return "", err
	}
	return fmt.Sprintf("%x:%x:%x", file.Dev, uint32(system.Fsid.Val[0]), uint32(system.Fsid.Val[1])), nil
}

func hasData(dir string) bool {
	_, noDisk := os.Lstat(filepath.Join(dir, diskFile))
	_, noFolder := os.Lstat(filepath.Join(dir, dataFolder))
	return noDisk == nil || noFolder == nil
}
