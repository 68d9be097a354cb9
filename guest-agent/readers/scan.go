//go:build linux

package readers

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Scan returns how much of the input some process waits for, or 0. It looks at
// all of the user's processes, since another command may have been given the
// input. One goroutine at a time may call it.
func (in *Input) Scan(uid int) int {
	pids, err := numbered("/proc")
	if err != nil {
		return Any
	}
	earlier, hidden := in.retries, in.hidden
	in.retries, in.hidden = map[int]readCount{}, nil
	for _, pid := range pids {
		var stat unix.Stat_t
		if pid == os.Getpid() || unix.Stat("/proc/"+strconv.Itoa(pid), &stat) != nil || int(stat.Uid) != uid {
			continue
		}
		size, err := in.scanProcess(pid, earlier)
		if errors.Is(err, fs.ErrPermission) && in.mayBeWaiting(pid) {
			// Wait for a second scan: the first may have caught the process just before its exec.
			if in.hidden = append(in.hidden, pid); slices.Contains(hidden, pid) {
				return Any
			}
		}
		if size > 0 {
			return size
		}
	}
	return 0
}

// mayBeWaiting guesses whether a process that cannot be inspected, such as a non-dumpable
// one, waits for input. The launcher, and its child before exec, are also non-dumpable, but
// never count.
func (in *Input) mayBeWaiting(pid int) bool {
	const exiting, onlyForked = 0x4, 0x40 // PF_EXITING and PF_FORKNOEXEC
	s := statusOf(pid)
	return pid != in.launcher && s.session == in.launcher && s.state == "S" && s.flags&(exiting|onlyForked) == 0
}

func (in *Input) scanProcess(pid int, earlier map[int]readCount) (size int, err error) {
	inputs, epolls, err := in.descriptors(pid)
	// A launcher that is being started still has copies of the agent's descriptors, its epoll included.
	if len(inputs) == 0 || statusOf(pid).parent == os.Getpid() {
		return 0, err
	}
	isInput := func(fd int) bool { return slices.Contains(inputs, fd) }
	if slices.ContainsFunc(epolls, func(epoll int) bool { return epollWatches(pid, epoll, isInput) }) {
		return Any, nil
	}
	threads, _ := numbered(fmt.Sprintf("/proc/%d/task", pid))
	for _, tid := range threads {
		call, err := blockedCall(pid, tid)
		if errors.Is(err, fs.ErrPermission) {
			return 0, err
		}
		if err == nil {
			size = max(size, call.asks(isInput))
		}
	}
	if size == 0 && slices.ContainsFunc(inputs, func(fd int) bool { return isNonBlocking(pid, fd) }) {
		count, known := earlier[pid]
		if in.retries[pid] = count.next(pid, known); in.retries[pid].emptyReads >= enoughEmptyReads {
			return Any, nil
		}
	}
	return size, nil
}

// descriptors returns the process's descriptors of the input, and those of its epolls.
func (in *Input) descriptors(pid int) (inputs, epolls []int, err error) {
	dir := fmt.Sprintf("/proc/%d/fd/", pid)
	fds, err := numbered(dir)
	pipe := fmt.Sprintf("pipe:[%d]", in.id.inode)
	for _, fd := range fds {
		switch target, err := os.Readlink(dir + strconv.Itoa(fd)); {
		case errors.Is(err, fs.ErrPermission):
			return nil, nil, err
		case target == "anon_inode:[eventpoll]":
			epolls = append(epolls, fd)
		case !in.terminal && target == pipe, in.terminal && strings.Contains(target, "/dev/") && in.isAt(pid, fd):
			inputs = append(inputs, fd)
		}
	}
	return inputs, epolls, err
}

func epollWatches(pid, epoll int, isInput func(fd int) bool) bool {
	info, _ := read(pid, "fdinfo/"+strconv.Itoa(epoll))
	for line := range strings.Lines(info) {
		if strings.HasPrefix(line, "tfd:") && isInput(int(field(line, "tfd:", 10))) && field(line, "events:", 16)&unix.EPOLLIN != 0 {
			return true
		}
	}
	return false
}

// blockedCall fails for a thread that is running.
func blockedCall(pid, tid int) (Call, error) {
	text, err := read(pid, fmt.Sprintf("task/%d/syscall", tid))
	if err != nil {
		return Call{}, err
	}
	c := Call{TID: tid}
	_, err = fmt.Sscan(text, &c.Number, &c.Args[0], &c.Args[1], &c.Args[2], &c.Args[3], &c.Args[4], &c.Args[5])
	return c, err
}

func isNonBlocking(pid, fd int) bool {
	info, _ := read(pid, "fdinfo/"+strconv.Itoa(fd))
	return field(info, "flags:", 8)&unix.O_NONBLOCK != 0
}

// A readCount detects a process that never blocks, but keeps retrying reads that [Filter]
// does not report. A non-blocking descriptor alone proves nothing, since Node makes stdin
// non-blocking for any script that touches it.
type readCount struct {
	calls, bytes uint64
	// emptyReads counts the scans in a row in which the process made more reads than it got bytes.
	emptyReads int
}

// enoughEmptyReads is more than reaching the end of a file or of a child's output would explain.
const enoughEmptyReads = 4

func (before readCount) next(pid int, known bool) readCount {
	text, err := read(pid, "io")
	now := readCount{calls: field(text, "syscr:", 10), bytes: field(text, "rchar:", 10)}
	switch {
	case !known:
	case err != nil: // A kernel that keeps no counts leaves it in doubt.
		now.emptyReads = before.emptyReads + 1
	case now.calls == before.calls:
		now.emptyReads = before.emptyReads
	case now.calls-before.calls > now.bytes-before.bytes:
		now.emptyReads = before.emptyReads + 1
	}
	return now
}
