package vzhost

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// The signal belongs to the first thread, which init keeps for TestMain.
func init() { runtime.LockOSThread() }

// ignoreParentDeath leaves fend-vm as it is on macOS, with only its socket to go by.
func ignoreParentDeath() { _ = unix.Prctl(unix.PR_SET_PDEATHSIG, 0, 0, 0, 0) }
