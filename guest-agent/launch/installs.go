//go:build linux

package launch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/guest-agent/nested"
	"github.com/fend-dev/fend/guest-agent/procfs"
	"github.com/fend-dev/fend/internal/facts"
)

// startCall is the system call at which the agent looks at each new program.
// glibc and musl make it once, before any of the program's code runs. It suits
// better than execve: a script's interpreter is known by then, and no signal
// handler exists yet that could make the wait fail with EINTR.
const startCall = unix.SYS_SET_TID_ADDRESS

// programStarts lets a new program run, unless it is an install, which it replaces with
// [nested.InstallProxy]. Shims on the PATH would miss most installs, since package managers
// start each other by absolute path, and put their own folders first.
//
// This keeps dependencies' scripts from running under the looser rules of an honest command.
// A hostile command can evade it, but gains no rights that it did not have.
func (l listener) programStarts(n notification) {
	argv := strings.Split(strings.TrimSuffix(procfs.Read(int(n.tid), "cmdline"), "\x00"), "\x00")
	if !install.Is(argv) {
		l.resume(n.id)
		return
	}
	// ptrace accepts requests only from the thread that attached.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pid := int(n.tid)
	if unix.PtraceSeize(pid) != nil {
		if l.waits(n.id) {
			refuseInstall(pid, errors.New("it is being traced, or the kernel allows no ptrace"))
		}
		return
	}
	// Check that the pid was not reused by another process before the attach.
	same := l.waits(n.id)
	_ = unix.PtraceInterrupt(pid) // it fails for one that has ended, as the wait then says
	status := waitFor(pid)
	if !status.Stopped() {
		return
	}
	if same {
		sealInput(pid)
		if err := execProxy(pid, len(argv), uintptr(n.next)); err != nil {
			refuseInstall(pid, err)
		}
	}
	var signal uintptr
	if status>>16 != unix.PTRACE_EVENT_STOP {
		signal = uintptr(status.StopSignal()) // a signal stopped it first, and must still be delivered
	}
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(pid), 0, signal, 0, 0); errno != 0 {
		waitFor(pid) // it was killed, and its parent is notified only after the tracer has waited
	}
}

func waitFor(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, unix.WALL, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}

// execProxy makes a process that was stopped in startCall call execve on the proxy instead.
func execProxy(pid, argc int, next uintptr) error {
	stack, err := startOfStack(pid)
	if err != nil {
		return err
	}
	// The stack starts with argc, argv and envp. Overwriting argc with the proxy's path makes
	// the new argv. If execve fails, the process dies at the next instruction.
	const word = 8
	path := next + uintptr(len(illegalInstruction))
	_, codeErr := unix.PtracePokeText(pid, next, []byte(illegalInstruction+nested.InstallProxy+"\x00"))
	_, stackErr := unix.PtracePokeData(pid, stack, binary.NativeEndian.AppendUint64(nil, uint64(path)))
	var registers unix.PtraceRegs
	if err := errors.Join(codeErr, stackErr, unix.PtraceGetRegs(pid, &registers)); err != nil {
		return err
	}
	callExecve(&registers, uint64(next), uint64(path), uint64(stack), uint64(stack)+word*uint64(argc+2))
	return unix.PtraceSetRegs(pid, &registers)
}

// withStream calls use with a /proc path for a process's descriptor, and the target of that
// link. It opens the file only with O_PATH, since the agent must not use the project's
// mount.
func withStream(pid int, fd string, use func(path, target string)) {
	if stream, err := unix.Open(procfs.Path(pid, "fd/"+fd), unix.O_PATH|unix.O_CLOEXEC, 0); err == nil {
		defer unix.Close(stream)
		path := fmt.Sprint("/proc/self/fd/", stream)
		target, _ := os.Readlink(path)
		use(path, target)
	}
}

// sealInput keeps an install from reopening its stdin for writing through /proc, because a
// shell may be reading its script from the same pipe. It gives the pipe to root, so it works
// only in a VM.
func sealInput(pid int) {
	withStream(pid, "0", func(path, target string) {
		if strings.HasPrefix(target, "pipe:") && unix.Chown(path, 0, 0) == nil {
			_ = unix.Chmod(path, 0o444) // without it the pipe is root's alone
		}
	})
}

// refuseInstall kills a process that would otherwise install under its parent command's rules.
func refuseInstall(pid int, why error) {
	withStream(pid, "2", func(path, target string) {
		if !strings.HasPrefix(target, "pipe:") && !strings.HasPrefix(target, "/dev/pts/") {
			return
		}
		if fd, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0); err == nil {
			_, _ = unix.Write(fd, fmt.Appendf(nil, "fend: cannot give this install its own rules: %v\nhint: %s\n", why, facts.RunInstallAlone))
			unix.Close(fd)
		}
	})
	_ = unix.Kill(pid, unix.SIGKILL)
}

func startOfStack(pid int) (uintptr, error) {
	// startstack is the 28th field of stat. Count from the end of the second, a name that may hold spaces.
	const afterName = 28 - 3
	stat := procfs.Read(pid, "stat")
	if fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:]); len(fields) > afterName {
		if address, _ := strconv.ParseUint(fields[afterName], 10, 64); address != 0 {
			return uintptr(address), nil
		}
	}
	return 0, errors.New("its memory cannot be read")
}
