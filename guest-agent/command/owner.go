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
	command, line := r.holderOf(inode)
	if len(line) == 0 {
		return &control.Owner{}
	}
	owner := &control.Owner{
		CommandId: command.id, Process: processName(line[0].PID),
		Package: label(callers.Finder{Places: r.Places, ReadLink: project.ReadLink}.Package(line, remote)),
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
func (r *Runner) holderOf(inode uint32) (_ runningCommand, line []callers.Process) {
	// Orphans pass to their launcher, so every line of parents leads to one.
	for pid, _ := r.sockets.holder(inode); pid > 1; {
		r.mu.Lock()
		command, isLauncher := r.running[pid]
		r.mu.Unlock()
		if isLauncher {
			return command, line
		}
		status := procfs.Read(pid, "status")
		line = append(line, callers.Process{PID: pid, InnerPID: lastNumber(status, "NSpid:")})
		pid = lastNumber(status, "PPid:")
	}
	return runningCommand{}, line
}

// processName is the program's file name: Node rewrites the other names.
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

// isAmongNewest spares a scan for each connection of a process that opens them one by one.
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
