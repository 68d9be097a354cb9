//go:build linux

package command

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/callers"
	"github.com/fend-dev/fend/guest-agent/procfs"
	"github.com/fend-dev/fend/guest-agent/workspace"
)

// OwnerOf names the command, the process and the package that hold a socket to remote.
func (r *Runner) OwnerOf(inode uint32, remote netip.AddrPort, project *workspace.Workspace) *control.Owner {
	command, ancestry := r.holderOf(inode)
	if len(ancestry) == 0 {
		return &control.Owner{}
	}
	owner := &control.Owner{
		CommandId: command.id, Process: processName(ancestry[0].PID),
		Package: label(callers.Finder{Places: r.Places, ReadLink: project.ReadLink}.Package(ancestry, remote)),
	}
	if command.files != nil {
		owner.SecretFiles = command.files.SecretsRead()
	}
	return owner
}

// CommandOf returns the id of the command that holds a socket, or nothing.
func (r *Runner) CommandOf(inode uint32) string {
	command, _ := r.holderOf(inode)
	return command.id
}

// holderOf returns the process that holds a socket, followed by its parents, and their command.
func (r *Runner) holderOf(inode uint32) (_ runningCommand, ancestry []callers.Process) {
	// The launcher adopts orphans, so every process's ancestors lead to a launcher.
	for pid, _ := r.sockets.holder(inode); pid > 1; {
		r.mu.Lock()
		command, isLauncher := r.running[pid]
		r.mu.Unlock()
		if isLauncher {
			return command, ancestry
		}
		status := procfs.Read(pid, "status")
		ancestry = append(ancestry, callers.Process{PID: pid, InnerPID: lastNumber(status, "NSpid:")})
		pid = lastNumber(status, "PPid:")
	}
	return runningCommand{}, ancestry
}

// processName returns the file name of the process's program. It avoids comm and argv, which
// Node rewrites.
func processName(pid int) string {
	path, err := os.Readlink(procfs.Path(pid, "exe"))
	if err != nil {
		return ""
	}
	return label(filepath.Base(path))
}

// label makes a name fit for a message, which must be short and valid UTF-8.
func label(name string) string { return strings.ToValidUTF8(name[:min(len(name), 300)], "?") }

// socketIndex remembers the last scan of every process's descriptors, since
// connections come in bursts.
type socketIndex struct {
	mu      sync.Mutex
	holders map[uint32]int
	// last is the latest holder that was asked for.
	last int
}

func (x *socketIndex) holder(inode uint32) (pid int, ok bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if pid, ok = x.holders[inode]; !ok {
		if isAmongNewest(x.last, inode) {
			return x.last, true
		}
		x.scan()
		pid, ok = x.holders[inode]
	}
	x.last = pid
	return pid, ok
}

// isAmongNewest reports whether the socket is among pid's last few descriptors. That saves a
// full scan for each connection of a process that opens them one by one.
func isAmongNewest(pid int, inode uint32) bool {
	const newest = 8
	fds := dirNames(procfs.Path(pid, "fd"))
	return slices.ContainsFunc(fds[max(0, len(fds)-newest):], func(fd string) bool {
		found, ok := socketAt(pid, fd)
		return ok && found == inode
	})
}

func socketAt(pid int, fd string) (inode uint32, ok bool) {
	target, _ := os.Readlink(procfs.Path(pid, "fd/"+fd))
	number, ok := strings.CutPrefix(target, "socket:[")
	parsed, _ := strconv.ParseUint(strings.TrimSuffix(number, "]"), 10, 32)
	return uint32(parsed), ok
}

func (x *socketIndex) scan() {
	x.holders = map[uint32]int{}
	for _, name := range dirNames("/proc") {
		pid, err := strconv.Atoi(name)
		if err != nil || pid == 1 {
			continue
		}
		for _, fd := range dirNames(procfs.Path(pid, "fd")) {
			if inode, ok := socketAt(pid, fd); ok {
				x.holders[inode] = pid
			}
		}
	}
}
