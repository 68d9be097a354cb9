//go:build linux

package launch

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/weakened"
)

// Main runs the launcher process: it confines itself, starts the command, and reports its end.
func Main() error {
	// From anywhere else, killRest would end all of the user's processes.
	if os.Getpid() != 1 {
		return errors.New("a launcher must be the first process of its namespace")
	}
	// The command inherits its confinement from the thread that starts it.
	runtime.LockOSThread()
	// Catch these signals, because the command may send them to process 1. Catching also
	// resets them to their defaults in the command, even if whoever started the helper was
	// ignoring them.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT, unix.SIGPIPE,
		unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)

	agent, err := unixConn(agentFD)
	if err != nil {
		return err
	}
	requests := json.NewDecoder(agent)
	var view View
	if err := requests.Decode(&view); err != nil {
		return err
	}
	var caller *net.UnixConn
	if view.Nested {
		if caller, err = unixConn(callerFD); err != nil {
			return err
		}
	}
	err = confine(view)
	var spec Spec
	if err := requests.Decode(&spec); errors.Is(err, io.EOF) {
		return nil // a spare that was never needed
	} else if err != nil {
		return err
	}
	var stdio *stdio
	unix.Umask(spec.Umask)
	if err == nil && view.Nested {
		stdio, err = callerStdio(caller)
	} else if err == nil {
		// Made by the command's own user, so that it can reopen /dev/stderr.
		stdio, err = openStdio(spec)
	}
	if err == nil {
		// Inside an install, a further install needs no rules of its own, so it is not intercepted.
		stdio.agent[listenerAt], err = listen(view.Install == nil, spec.HoldPolls, spec.HoldReads)
	}
	if err != nil {
		_, err = agent.Write(append([]byte{failed}, err.Error()...))
		return err
	}
	if err := stdio.sendAgentEnds(agent); err != nil {
		return err
	}
	events := json.NewEncoder(agent)
	pid, failure := spawn(spec, stdio)
	if failure != nil {
		return events.Encode(failure)
	}
	stdio.closeCommandEnds()
	go deliverSignals(requests, pid, stdio.tty)
	if view.Nested {
		go deliverSignals(json.NewDecoder(caller), pid, none)
	}
	return supervise(pid, events)
}

// supervise reaps orphans, as process 1 must, until the command has ended.
func supervise(command int, events *json.Encoder) error {
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED, nil)
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return os.NewSyscallError("wait4", err)
		case pid != command:
		case status.Stopped():
			if err := events.Encode(Event{Stopped: true}); err != nil {
				return err
			}
		default:
			if status.Exited() {
				awaitOpeners()
			}
			if weakened.Build {
				// A launcher cannot see which guard is off, so it leaves the killing to the agent.
				defer time.Sleep(time.Hour)
			} else if err := killRest(); err != nil {
				return err
			}
			return events.Encode(ending(status))
		}
	}
}

func ending(status unix.WaitStatus) Event {
	if status.Signaled() {
		return Event{Status: 128 + int(status.Signal()), Signal: status.Signal()}
	}
	return Event{Status: status.ExitStatus()}
}

// killRest kills every other process in the launcher's PID namespace, and waits for them.
// kill(-1) reaches them all at once, so no fork can escape it.
func killRest() error {
	if err := unix.Kill(-1, unix.SIGKILL); err != nil && !errors.Is(err, unix.ESRCH) {
		return os.NewSyscallError("kill", err)
	}
	for {
		switch _, err := unix.Wait4(-1, nil, unix.WALL, nil); {
		case errors.Is(err, unix.ECHILD):
			return nil
		case err != nil && !errors.Is(err, unix.EINTR):
			return os.NewSyscallError("wait4", err)
		}
	}
}

// deliverSignals sends what a terminal raises to the foreground job, what a
// shell raises to the command's job, and the rest to the command alone.
func deliverSignals(requests *json.Decoder, command, tty int) {
	for {
		var sig syscall.Signal
		if requests.Decode(&sig) != nil {
			return
		}
		if sig != unix.SIGWINCH {
			signals.Add(1)
		}
		target := command
		switch sig {
		case unix.SIGINT, unix.SIGQUIT, unix.SIGTSTP:
			target = -command
			if foreground, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP); err == nil && foreground > 1 {
				target = -int(foreground)
			}
		case unix.SIGHUP, unix.SIGCONT, unix.SIGWINCH:
			target = -command
		}
		if unix.Kill(target, sig) != nil {
			_ = unix.Kill(command, sig) // it has left its group, or has just ended
		}
	}
}
