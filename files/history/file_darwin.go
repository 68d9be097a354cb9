package history

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A file with one of the undeletable flags is not cloned, since the clone would inherit the
// flag. Clearing flags afterwards is not safe: some need root, and a compressed file that
// loses its flag reads as empty.
const undeletable = unix.UF_IMMUTABLE | unix.UF_APPEND | unix.SF_IMMUTABLE | unix.SF_APPEND | unix.SF_NOUNLINK

// clone makes a file at path that shares the blocks of source. It reports false across volumes, and off APFS.
func clone(source *os.File, path string) bool {
	var stat unix.Stat_t
	if unix.Fstat(int(source.Fd()), &stat) != nil || stat.Flags&undeletable != 0 || unix.Fclonefileat(int(source.Fd()), unix.AT_FDCWD, path, 0) != nil {
		return false
	}
	// A clone has its source's mode, which could keep fend from reading it.
	if os.Chmod(path, 0o600) != nil {
		_ = os.Remove(path)
		return false
	}
	return true
}

func changeTimeOf(stat *syscall.Stat_t) time.Time { return time.Unix(stat.Ctimespec.Unix()) }
