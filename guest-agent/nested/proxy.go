//go:build linux

package nested

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"unicode/utf8"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/internal/wire"
)

// forwarded are the signals that the proxy passes on to its command.
var forwarded = []os.Signal{
	unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGWINCH, unix.SIGTSTP,
}

// proxy asks the helper to run argv as a separate command: an install, or one with fend's
// flags. To its parent, this process behaves like that command: it forwards signals to it,
// and ends as it does. proxy returns the answer for [report].
func proxy(argv []string, flags *api.Start) *control.CallAnswer {
	dir, err := unix.Getwd()
	if err == nil && !utf8.ValidString(dir) {
		err = errors.New("its name is not UTF-8")
	}
	if err != nil {
		return failure(fmt.Errorf("find the command's folder: %w", err), "run it in another folder")
	}
	// The helper tells by the path whether Python is that of a virtual environment.
	if program, err := exec.LookPath(argv[0]); err == nil && filepath.IsAbs(program) && install.Is(argv) {
		argv = append([]string{program}, argv[1:]...)
	}
	umask := unix.Umask(0)
	unix.Umask(umask)
	command := &control.NestedCommand{Argv: wire.Bytes(argv), Env: wire.Bytes(os.Environ()), Dir: dir, Umask: uint32(umask), Flags: flags}
	input := 0
	if inputIsAScript() {
		if input, err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return failure(err, "give the shell its script as a file")
		}
	}
	caught := slices.Clone(forwarded)
	for _, sig := range []syscall.Signal{unix.SIGHUP, unix.SIGINT} {
		if signal.Ignored(sig) {
			command.IgnoredSignals = append(command.IgnoredSignals, unix.SignalName(sig))
			caught = slices.DeleteFunc(caught, func(other os.Signal) bool { return other == sig })
		}
	}
	conn, err := dial(&control.Call{Call: &control.Call_Command{Command: command}})
	if err != nil {
		return failure(err, "run the command by itself, as in `fend npm install`")
	}
	defer conn.Close()

	answer := conn.answer()
	if answer.GetReady() {
		// Before this point, a signal kills the proxy, which cancels the call.
		signals := make(chan os.Signal, len(caught))
		signal.Notify(signals, caught...)
		_, _, _ = conn.WriteMsgUnix([]byte{0}, unix.UnixRights(input, 1, 2), nil) // the answer tells of a failure
		go forward(signals, conn)
		answer = conn.answer()
	}
	if sig := unix.SignalNum(answer.GetSignal()); sig != 0 {
		raise(sig) // a shell stops its script only if the child has died of the signal
	}
	return answer
}

func forward(signals <-chan os.Signal, conn *connection) {
	for received := range signals {
		sig, _ := received.(syscall.Signal)
		fmt.Fprintln(conn, int(sig))
		if sig == unix.SIGTSTP {
			raise(sig)
			fmt.Fprintln(conn, int(unix.SIGCONT))
		}
	}
}

// raise lets sig have its default effect, which Go's runtime has no call for. It
// returns once a stopped process is continued.
func raise(sig syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	const maskSize = 8
	var byDefault, before [4]uint64 // the kernel's struct sigaction
	swap := func(set, old *[4]uint64) {
		_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(set)), uintptr(unsafe.Pointer(old)), maskSize, 0, 0)
	}
	swap(&byDefault, &before)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig)
	swap(&before, nil)
}
