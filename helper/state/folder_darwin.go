package state

import (
	"time"

	"golang.org/x/sys/unix"
)

// statBirth returns the inode number of path, and its birth time or the zero time.
func statBirth(path string) (inode uint64, birth time.Time, err error) {
	var file unix.Stat_t
	var system unix.Statfs_t
	if err := unix.Stat(path, &file); err != nil {
		return 0, time.Time{}, err
	}
	if err := unix.Statfs(path, &system); err != nil {
		return 0, time.Time{}, err
	}
	// Other file systems may renumber their inodes at each mount, so the folder would seem to have been
	// replaced.
	if kind := unix.ByteSliceToString(system.Fstypename[:]); kind == "apfs" || kind == "hfs" {
		birth = time.Unix(file.Btim.Unix())
	}
	return file.Ino, birth, nil
}
