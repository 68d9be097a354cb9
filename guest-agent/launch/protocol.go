//go:build linux

// Package launch starts a command and supervises it. For each command the agent starts its
// own program again, as the first process of new PID and mount namespaces. That process, the
// launcher, gives up its privileges and starts the command as its child, since a first
// process would ignore signals. The launcher kills whatever the command leaves behind, and
// so does the kernel if the launcher is killed.
//
// [Start] and [Launcher] are the agent's side, and [Main] is the launcher's.
package launch

import (
	"errors"
	"net"
	"os"
	"syscall"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/boot"
)

// Role is the argument that makes the agent's program a launcher.
const Role = "launch"

// What a launcher inherits.
const (
	// agentFD is its socket to the agent.
	agentFD = 3 + iota
	// callsFD is the socket on which the agent will take the command's calls.
	callsFD
	// callerFD, for a nested command, is the connection to the process that asked for it.
	callerFD
)

// A View is what a launcher needs to confine itself, before it knows its command.
type View struct {
	Runtime *control.Runtime
	// Home, if set, replaces the project's home. The command then also has its own shared
	// memory and System V IPC, so that no other command can leave code for it there.
	Home *boot.Home
	// Places stay visible, even if they are below a temporary folder that Home replaces.
	Places guest.Places
	// Install is set for an install, whose Home is its own.
	Install *InstallView
	// Nested says that the command takes its streams and signals from the process that asked for it.
	Nested bool
	// SharedKernel says that /proc is the host kernel's.
	SharedKernel bool
}

// Spec describes a command. It travels over a socket, so that the environment
// is in no argument list and on no disk.
type Spec struct {
	Argv, Env [][]byte
	Dir       string
	Umask     int
	// Ignored names the signals that the command starts out ignoring.
	Ignored []string
	// Stdio is stdin, stdout and stderr.
	Stdio         [3]api.Stdio_Kind
	Rows, Columns uint16
	Erase         byte
	// HoldPolls makes [Launcher.Watch] report the system calls that may test for input. HoldReads adds the
	// reads of stdin.
	HoldPolls, HoldReads bool
}

// An Event is the launcher's report on the command. Any event but a stop is the last, and
// means that none of the command's processes is left.
type Event struct {
	Stopped bool
	Status  int
	Signal  syscall.Signal
	// Reason says why the command could not start.
	Reason string
}

// failed is the launcher's answer to a [Spec] that it cannot run. A message follows.
const failed = 0xff

// unixConn takes over fd.
func unixConn(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		conn.Close()
		return nil, errors.New("not a Unix socket")
	}
	return socket, nil
}
