//go:build linux

package launch

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/wire"
)

// spawn starts the command as a shell would: as a job of its own, in the
// foreground of its terminal. It returns an event if it cannot.
func spawn(spec Spec, stdio *stdio) (int, *Event) {
	if err := os.Chdir(spec.Dir); err != nil {
		return 0, &Event{Status: api.StatusFailed, Reason: err.Error()}
	}
	argv, env := wire.Strings(spec.Argv), withOwnEditors(wire.Strings(spec.Env))
	path, err := lookPath(argv[0], env)
	if err != nil {
		return 0, cannotStart(argv[0], err)
	}
	for _, name := range spec.Ignored {
		if sig := unix.SignalNum(name); sig == unix.SIGHUP || sig == unix.SIGINT || sig == unix.SIGQUIT {
			signal.Ignore(sig) // the command inherits that
		}
	}
	attr := &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{uintptr(stdio.command[0]), uintptr(stdio.command[1]), uintptr(stdio.command[2])},
		Sys:   &syscall.SysProcAttr{Setpgid: true, Foreground: stdio.tty != none, Ctty: max(stdio.tty, 0)},
	}
	pid, err := syscall.ForkExec(path, argv, attr)
	if errors.Is(err, unix.ENOEXEC) && isText(path) {
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", path}, argv[1:]...), attr)
	}
	if errors.Is(err, unix.ENOENT) {
		err = errNoInterpreter
	}
	if err != nil {
		return 0, cannotStart(argv[0], err)
	}
	return pid, nil
}

var (
	errNotFound      = errors.New("command not found")
	errNoInterpreter = errors.New("its interpreter is not in the sandbox, or its first line ends in a carriage return")
)

func cannotStart(name string, err error) *Event {
	event := &Event{Status: api.StatusNotExecutable, Reason: fmt.Sprintf("%s: %v", name, err)}
	if errors.Is(err, errNotFound) || errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		event.Status = api.StatusNotFound
	}
	return event
}

// lookPath differs from exec.LookPath in that it searches the command's PATH,
// and tells a missing program from one that may not be run.
func lookPath(name string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return name, executable(name)
	}
	var search string
	for _, pair := range env {
		if value, ok := strings.CutPrefix(pair, "PATH="); ok {
			search = value
		}
	}
	failure := errNotFound
	for _, dir := range filepath.SplitList(search) {
		path := filepath.Join(dir, name)
		switch err := executable(path); {
		case err == nil:
			return path, nil
		case errors.Is(err, unix.EACCES):
			failure = err
		}
	}
	return "", failure
}

func executable(path string) error {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return unix.EISDIR
	}
	return unix.Access(path, unix.X_OK)
}

// isText tells a script with no #! line from a program for another system.
func isText(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head := make([]byte, 128)
	n, _ := file.Read(head)
	return !bytes.Contains(head[:n], []byte{0})
}
