package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// MaxUnused is how long fend keeps what nothing uses.
const MaxUnused = 30 * 24 * time.Hour

// Reclaim deletes the state of a project that is gone, and the disk of one that
// is long unused. That one keeps its settings, if it has any: forgetting a deny
// rule would loosen its policy. The project's sandbox must not be running.
func (s Store) Reclaim(root string) error {
	dir := s.Dir(root)
	record, err := read(dir)
	if err != nil {
		return err
	}
	if !gone(record) {
		if time.Since(record.Used) < MaxUnused {
			return nil
		}
		if err := removeData(dir); err != nil {
			return err
		}
		if left, err := os.ReadDir(dir); err != nil || len(left) > 1 {
			return err
		}
	}
	_, err = s.Remove(root)
	return err
}

// gone is true only if the project is missing from the very file system that it
// was on. Where a drive is unplugged, another one shows through.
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
