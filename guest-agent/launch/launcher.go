//go:build linux

package launch

import (
	"encoding/json"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// Main is the launcher's life.
func Main() error {
	// The command inherits its confinement from the thread that starts it.
	runtime.LockOSThread()
	// The command may signal process 1. And what is caught here has its default
	// effect there, even if whoever started the helper was ignoring it.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGABRT, unix.SIGPIPE,
		unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)

	agent, err := unixConn(agentFD)
	if err != nil {
		return err
	}
	requests := json.NewDecoder(agent)
	var spec Spec
	if err := requests.Decode(&spec); err != nil {
		return err
	}
	stdio, err := prepare(spec)
	if err != nil {
		_, err = agent.Write(append([]byte{failed}, err.Error()...))
		return err
	}
	if err := stdio.handOver(agent); err != nil {
		return err
	}
	events := json.NewEncoder(agent)
	pid, failure := spawn(spec, stdio)
	if failure != nil {
		return events.Encode(failure)
	}
	stdio.closeCommandEnds()
	go deliverSignals(requests, pid, stdio.tty)
	return supervise(pid, events)
}

func prepare(spec Spec) (*stdio, error) {
	if err := confine(spec); err != nil {
		return nil, err
	}
	unix.Umask(spec.Umask)
	// Go raised the limit on open files, and unless it is set would hand the
	// command the low one of whoever started the helper.
	var files unix.Rlimit
	if err := errors.Join(unix.Getrlimit(unix.RLIMIT_NOFILE, &files), unix.Setrlimit(unix.RLIMIT_NOFILE, &files)); err != nil {
		return nil, err
	}
	// Made by the command's own user, so that it can reopen /dev/stderr.
	return openStdio(spec)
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
		case status.Signaled():
			return events.Encode(Event{Status: 128 + int(status.Signal()), Signal: status.Signal()})
		default:
			return events.Encode(Event{Status: status.ExitStatus()})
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
		target := command
		switch sig {
		case unix.SIGINT, unix.SIGQUIT, unix.SIGTSTP:
			target = -command
			if foreground, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP); err == nil && foreground > 1 {
				target = -int(foreground)
			}
		case unix.SIGHUP, unix.SIGCONT:
			target = -command
		}
		if unix.Kill(target, sig) != nil {
			_ = unix.Kill(command, sig) // it has left its group, or has just ended
		}
	}
}
