package history

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// clone makes a file at path that shares the blocks of source. It reports false across volumes, and off APFS.
func clone(source *os.File, path string) bool {
	if unix.Fclonefileat(int(source.Fd()), unix.AT_FDCWD, path, 0) != nil {
		return false
	}
	// A clone has its source's flags and mode, which could keep fend from reading or deleting it.
	_ = unix.Chflags(path, 0)
	_ = os.Chmod(path, 0o600)
	return true
}

// setModified keeps only microseconds. Versions are then told apart by their sums.
func setModified(file *os.File, when time.Time) error {
	return unix.Futimes(int(file.Fd()), []unix.Timeval{unix.NsecToTimeval(time.Now().UnixNano()), unix.NsecToTimeval(when.UnixNano())})
}

func changeTimeOf(stat *syscall.Stat_t) time.Time { return time.Unix(stat.Ctimespec.Unix()) }
