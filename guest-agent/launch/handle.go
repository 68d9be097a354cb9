//go:build linux

package launch

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/guest-agent/boot"
	"github.com/fend-dev/fend/internal/weakened"
)

// Streams are the agent's ends of a command's streams; nil where there is none.
type Streams struct {
	Stdin, Stdout, Stderr *os.File
	// Terminal is the master side, and TTY the command's side.
	Terminal, TTY *os.File
	// Settings are the terminal's before the command started.
	Settings unix.Termios
}

func (s *Streams) all() []**os.File {
	return []**os.File{&s.Stdin, &s.Stdout, &s.Stderr, &s.Terminal, &s.TTY}
}

// Close closes every stream.
func (s *Streams) Close() {
	for _, file := range s.all() {
		if *file != nil {
			(*file).Close()
		}
	}
}

// A Launcher is the agent's handle on one command.
type Launcher struct {
	cmd    *exec.Cmd
	conn   *net.UnixConn
	events *json.Decoder
	calls  *os.File
	// listener is closed by Watch.
	listener listener
	// alone says that the launcher has outlived all of its command's processes.
	alone bool
}

// Start starts a launcher in the calling thread's network namespace. The launcher confines
// itself, and waits for [Launcher.Launch]. caller is set only for a nested command.
func Start(view View, caller *os.File) (_ *Launcher, err error) {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	calls := os.NewFile(uintptr(socket), "calls")
	defer func() {
		if err != nil {
			calls.Close()
		}
	}()
	view.Nested = caller != nil
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(fds[1]), "agent")
	defer theirs.Close()
	conn, err := unixConn(fds[0])
	if err != nil {
		return nil, err
	}
	if err := json.NewEncoder(conn).Encode(view); err != nil {
		conn.Close()
		return nil, fmt.Errorf("instruct the launcher: %w", err)
	}
	cmd := &exec.Cmd{
		Path: boot.Self, Args: []string{"fend-agent", Role}, Env: []string{"GOMAXPROCS=1"},
		Stderr: os.Stderr, ExtraFiles: []*os.File{theirs, calls, caller},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNS},
	}
	if view.Home != nil {
		cmd.SysProcAttr.Cloneflags |= unix.CLONE_NEWIPC
	}
	if err := cmd.Start(); err != nil {
		conn.Close()
		return nil, fmt.Errorf("start the launcher: %w", err)
	}
	return &Launcher{cmd: cmd, conn: conn, events: json.NewDecoder(conn), calls: calls}, nil
}

// Launch starts the command. The launcher answers with one byte that has a bit
// for each stream whose descriptor comes with it, and then the terminal's
// settings; or with failed and a message.
func (l *Launcher) Launch(spec Spec) (*Streams, error) {
	if err := json.NewEncoder(l.conn).Encode(spec); err != nil {
		return nil, fmt.Errorf("instruct the launcher: %w", err)
	}
	var streams Streams
	files := append(streams.all(), &l.listener.File)
	present, rights := make([]byte, 1), make([]byte, unix.CmsgSpace(4*len(files)))
	_, n, _, _, err := l.conn.ReadMsgUnix(present, rights)
	if err != nil {
		return nil, fmt.Errorf("the launcher ended early: %w", err)
	}
	if present[0] == failed {
		message, _ := io.ReadAll(l.conn)
		return nil, errors.New(string(message))
	}
	fds := parseRights(rights[:n])
	for i, file := range files {
		if present[0]&(1<<i) == 0 {
			continue
		}
		if len(fds) == 0 {
			streams.Close()
			return nil, errors.New("the sandbox has too many open files")
		}
		*file, fds = os.NewFile(uintptr(fds[0]), "stream"), fds[1:]
	}
	if err := l.events.Decode(&streams.Settings); err != nil {
		streams.Close()
		l.listener.Close()
		return nil, fmt.Errorf("the launcher ended early: %w", err)
	}
	return &streams, nil
}

// PID returns the launcher's process id, as the agent sees it.
func (l *Launcher) PID() int { return l.cmd.Process.Pid }

// Signal delivers sig as a terminal or a shell would have.
func (l *Launcher) Signal(sig syscall.Signal) {
	_ = json.NewEncoder(l.conn).Encode(sig) // fails only once the command has ended
}

// Next waits for the command to stop or end.
func (l *Launcher) Next() Event {
	var event Event
	if err := l.events.Decode(&event); err != nil {
		return Event{Status: 128 + int(unix.SIGKILL), Signal: unix.SIGKILL}
	}
	l.alone = !event.Stopped && !weakened.Build
	return event
}

// Kill ends the command's whole process tree.
func (l *Launcher) Kill() {
	if !weakened.Off(weakened.KillAtEnd) {
		_ = l.cmd.Process.Kill()
	}
}

// Close ends the launcher. None of the command's processes is left when it returns.
func (l *Launcher) Close() {
	if weakened.Off(weakened.KillAtEnd) {
		return
	}
	l.Kill()
	l.conn.Close()
	l.calls.Close()
	reap := func() { _ = l.cmd.Wait() } // the command's status came as an event
	if l.alone {
		go reap() // the kernel takes milliseconds to dismantle the namespaces
	} else {
		reap()
	}
}
