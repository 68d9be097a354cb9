package state

import (
	"time"

	"golang.org/x/sys/unix"
)

// statBirth returns the inode number of path, and its birth time or the zero time.
func statBirth(path string) (inode uint64, birth time.Time, err error) {
	var file unix.Statx_t
	var system unix.Statfs_t
	if err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &file); err != nil {
		return 0, time.Time{}, err
	}
	if err := unix.Statfs(path, &system); err != nil {
		return 0, time.Time{}, err
	}
	switch uint32(system.Type) {
	case unix.MSDOS_SUPER_MAGIC, unix.EXFAT_SUPER_MAGIC, unix.FUSE_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC,
		unix.OVERLAYFS_SUPER_MAGIC:
		// Return no birth time, or the folder would seem to have been replaced. These file systems may
		// renumber their inodes at each mount, and overlayfs recreates a folder at the first write to it.
	default:
		if file.Mask&unix.STATX_BTIME != 0 {
			birth = time.Unix(file.Btime.Sec, int64(file.Btime.Nsec))
		}
	}
	return file.Ino, birth, nil
}
