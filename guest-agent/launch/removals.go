//go:build linux

package launch

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/guest-agent/procfs"
)

// Vacate is called before a command removes a folder, or renames or replaces a path, so that
// a mount there can be removed first. The agent can resolve path. An error fails the
// command's system call.
type Vacate func(path string, removes bool) error

// A pathCall is a system call that the kernel refuses for a mount point.
type pathCall struct {
	removes bool
	// paths are the indexes of the path arguments. If at is set, a folder's descriptor precedes each.
	paths []int
	at    bool
}

var pathCalls = func() map[uint32]pathCall {
	calls := map[uint32]pathCall{
		unix.SYS_UNLINKAT:  {removes: true, paths: []int{1}, at: true},
		unix.SYS_RENAMEAT:  {paths: []int{1, 3}, at: true},
		unix.SYS_RENAMEAT2: {paths: []int{1, 3}, at: true},
	}
	maps.Copy(calls, olderPathCalls)
	return calls
}()

// pathCallFilter returns the seccomp program that reports those calls. It skips an unlinkat of a file.
func pathCallFilter() []bpf.Instruction {
	program := []bpf.Instruction{loadCall}
	for call := range pathCalls {
		body := []bpf.Instruction{notify}
		if call == unix.SYS_UNLINKAT {
			body = slices.Concat([]bpf.Instruction{loadArgument(2)}, when(bpf.JumpBitsSet, unix.AT_REMOVEDIR, notify), []bpf.Instruction{allow})
		}
		program = append(program, when(bpf.JumpEqual, call, body...)...)
	}
	return program
}

// pathChanges calls vacate for the paths of a system call. It is not a security check: if a
// command hides a path from it, the kernel just refuses to touch the mount point.
func (l listener) pathChanges(n notification, call pathCall, vacate Vacate) {
	for _, i := range call.paths {
		name, from := readString(int(n.tid), uintptr(n.args[i])), "cwd/"
		if strings.HasPrefix(name, "/") {
			from = "root"
		} else if call.at && int32(n.args[i-1]) != unix.AT_FDCWD {
			from = fmt.Sprintf("fd/%d/", int32(n.args[i-1]))
		}
		if errno, ok := errors.AsType[unix.Errno](vacate(procfs.Path(int(n.tid), from+name), call.removes)); ok {
			l.answer(response{id: n.id, errno: -int32(errno)})
			return
		}
	}
	l.resume(n.id)
}

// readString returns nothing for memory that cannot be read.
func readString(pid int, address uintptr) string {
	var buf [unix.PathMax]byte
	// Read in two parts, since the string may end just before a page that is not mapped.
	first := len(buf) - int(address%unix.PathMax)
	into := []unix.Iovec{{Base: &buf[0], Len: uint64(len(buf))}}
	n, _ := unix.ProcessVMReadv(pid, into, []unix.RemoteIovec{{Base: address, Len: first}, {Base: address + uintptr(first), Len: len(buf) - first}}, 0)
	text, _, _ := bytes.Cut(buf[:max(n, 0)], []byte{0})
	return string(text)
}
