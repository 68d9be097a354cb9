//go:build linux

package launch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/guest-agent/readers"
)

var notify = bpf.RetConstant{Val: unix.SECCOMP_RET_USER_NOTIF}

// listen installs a seccomp filter that reports some system calls of the calling thread's
// children, and returns its listener. Calls of another ABI never get here: [filter] refuses
// them.
func listen(installs, polls, reads bool) (int, error) {
	program := pathCallFilter()
	if installs {
		program = append(program, when(bpf.JumpEqual, startCall, notify)...)
	}
	if polls {
		program = slices.Concat(program, readers.Filter(reads))
	}
	listener, err := addFilter(append(program, allow), unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if errors.Is(err, unix.EBUSY) {
		return none, fmt.Errorf("the container that fend runs in has taken seccomp's one listener, so use --isolation vm (%w)", err)
	}
	return listener, err
}

// The kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	notification struct {
		id         uint64
		tid, flags uint32
		call, arch uint32
		// next is the address of the instruction after the call.
		next uint64
		args [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
)

// A listener is the agent's end of a command's seccomp notifications.
type listener struct{ *os.File }

// use calls act with the listener's descriptor. It fails once the listener is closed, so act
// never gets a reused number.
func (l listener) use(act func(fd uintptr) bool) (ok bool) {
	if raw, err := l.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { ok = act(fd) })
	}
	return ok
}

// ioctl reports whether the request succeeded. It fails if a signal has interrupted either
// side. A command's thread that survives the signal then repeats its call.
func (l listener) ioctl(request uintptr, argument unsafe.Pointer) bool {
	return l.use(func(fd uintptr) bool {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(argument))
		return errno == 0
	})
}

// await waits for a notification. It returns false once no process is left that could send one.
func (l listener) await() bool {
	return l.use(func(fd uintptr) bool {
		for {
			fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			if _, err := unix.Poll(fds, -1); err == nil && fds[0].Revents&(unix.POLLIN|unix.POLLHUP) != 0 {
				return fds[0].Revents&unix.POLLIN != 0
			}
		}
	})
}

func (l listener) resume(id uint64) {
	l.answer(response{id: id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE})
}

func (l listener) answer(r response) {
	for !l.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) && l.waits(r.id) {
		continue
	}
}

// waits reports whether the thread is still in the call of that notification.
func (l listener) waits(id uint64) bool {
	return l.use(func(fd uintptr) bool {
		for {
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, uintptr(unsafe.Pointer(&id))); errno != unix.EINTR {
				return errno == 0
			}
		}
	})
}

// Watch answers the command's seccomp notifications until the launcher has ended. Call it
// after [Launcher.Launch]. hold gets the calls that [Spec.HoldPolls] asks for. It must not
// block, and must call resume exactly once, now or later.
func (l *Launcher) Watch(hold func(call readers.Call, resume func()), vacate Vacate) {
	defer l.listener.Close()
	// From Linux 6.6, this flag makes the command and the agent switch on one CPU, which is faster.
	l.listener.use(func(fd uintptr) bool {
		return unix.IoctlSetInt(int(fd), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP) == nil
	})
	for l.listener.await() {
		var n notification
		switch {
		case !l.listener.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)):
		case n.call == startCall:
			l.listener.programStarts(n)
		case pathCalls[n.call].paths != nil:
			l.listener.pathChanges(n, pathCalls[n.call], vacate)
		default:
			hold(readers.Call{TID: int(n.tid), Number: int(n.call), Args: n.args}, func() { l.listener.resume(n.id) })
		}
	}
}
