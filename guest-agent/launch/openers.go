//go:build linux

package launch

import (
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/guest-agent/nested"
	"github.com/fend-dev/fend/guest-agent/procfs"
)

const (
	// openerWait allows for an emulated guest, where the script xdg-open takes seconds.
	openerWait = time.Minute
	// startWait is how long to wait for a process that may be about to exec an opener, as
	// after `xdg-open URL &`.
	startWait = 250 * time.Millisecond
)

// signals counts the signals that the launcher has been told to deliver, except SIGWINCH.
var signals atomic.Int64

// awaitOpeners waits for any browser opener, such as xdg-open, that the command has left
// running. npm's `open` starts one without waiting, and its caller often exits at once. A
// signal ends the wait.
func awaitOpeners() {
	for start, before := time.Now(), signals.Load(); time.Since(start) < waitLimit() && signals.Load() == before; {
		time.Sleep(time.Millisecond + time.Since(start)/20)
	}
}

// waitLimit returns how long the remaining processes are worth waiting for.
func waitLimit() (longest time.Duration) {
	if unix.Kill(-1, 0) != nil {
		return 0 // the launcher is alone
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || pid == 1 {
			continue
		}
		// The state comes first, since the process may call execve in between.
		busy, forked := stateOf(pid)
		words := strings.SplitN(procfs.Read(pid, "cmdline"), "\x00", 3)
		switch {
		// A script comes after its interpreter.
		case slices.Contains(nested.Openers, path.Base(words[0])), len(words) > 1 && path.Base(words[1]) == "xdg-open":
			return openerWait
		// In the middle of execve, a process has no arguments.
		case busy && (forked || words[0] == ""):
			longest = startWait
		}
	}
	return longest
}

// stateOf reports whether a process is neither asleep nor ending, and whether it has yet to call execve.
func stateOf(pid int) (busy, forked bool) {
	const flagsField, exiting, forkedWithoutExec = 6, 0x4, 0x40
	stat := procfs.Read(pid, "stat")
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) <= flagsField {
		return false, false
	}
	flags, _ := strconv.ParseUint(fields[flagsField], 10, 32)
	return (fields[0] == "R" || fields[0] == "D") && flags&exiting == 0, flags&forkedWithoutExec != 0
}
