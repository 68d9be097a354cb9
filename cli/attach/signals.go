package attach

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
)

// ignoredSignals names the signals that fend inherited as ignored. The command inherits them too.
func ignoredSignals() (names []string) {
	// A script's `&` ignores both. Go keeps no record of an inherited SIGQUIT.
	if signal.Ignored(unix.SIGINT) {
		signal.Ignore(unix.SIGQUIT)
	}
	for _, sig := range []syscall.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT} {
		if signal.Ignored(sig) {
			names = append(names, unix.SignalName(sig))
		}
	}
	return names
}

// catchSignals catches the signals that fend passes to the command, except for ignored ones.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 16)
	for _, sig := range []os.Signal{
		unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM,
		unix.SIGTSTP, unix.SIGCONT, unix.SIGWINCH,
	} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	// A closed pipe is an error to pass on, and must not kill fend.
	signal.Ignore(unix.SIGPIPE)
	return signals
}

// Fatal reports whether sig ends a program that does not handle it.
func Fatal(sig syscall.Signal) bool {
	return sig != unix.SIGTSTP && sig != unix.SIGCONT && sig != unix.SIGWINCH
}

// Signal passes a signal that fend got on to the command.
func (s *Session) Signal(sig syscall.Signal) {
	if sig == unix.SIGTSTP {
		s.suspending.Store(true)
	}
	if s.Terminal != nil && (sig == unix.SIGWINCH || sig == unix.SIGCONT) {
		s.Terminal.Reclaim()
		s.resize() // which raises SIGWINCH in the sandbox
		if sig == unix.SIGWINCH {
			return
		}
	}
	s.send(&api.Input{Input: &api.Input_Signal{Signal: unix.SignalName(sig)}})
}

// stuckFor is how long one write may block before its reader counts as gone.
const stuckFor = 2 * time.Second

// Stuck waits to see whether fend is blocked on a reader that takes no output,
// in which case it cannot learn that a signal has ended the command.
func (s *Session) Stuck() bool {
	before := s.writes.Load()
	time.Sleep(stuckFor)
	return before%2 == 1 && s.writes.Load() == before && !s.stopped.Load()
}

// suspend stops fend along with the command, so that the shell takes over.
func (s *Session) suspend() {
	asked := s.suspending.Swap(false)
	if !asked && s.Terminal == nil {
		return // nobody is there who would continue fend
	}
	// In raw mode Ctrl-Z raised no signal, so the other programs of the pipeline have to be stopped too.
	wasRaw := s.Terminal != nil && s.Terminal.Release()
	if !s.stop(wasRaw && !asked) {
		s.Signal(unix.SIGCONT)
	}
}

// Suspend stops fend alone, for a Ctrl-Z that comes before the command has started.
func (s *Session) Suspend() { s.stop(false) }

// stop returns once fend has been continued. A Go program that handles SIGTSTP
// cannot be stopped by it, so it takes SIGSTOP.
func (s *Session) stop(wholeJob bool) (stopped bool) {
	// No shell looks after a job that leads its own session, so none would continue it.
	if session, err := unix.Getsid(0); err == nil && session == unix.Getpgrp() {
		return false
	}
	s.stopped.Store(true)
	defer s.stopped.Store(false)
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, unix.SIGCONT)
	defer signal.Stop(continued)
	if wholeJob {
		signal.Ignore(unix.SIGTSTP)
		_ = unix.Kill(0, unix.SIGTSTP)
		defer signal.Notify(s.Signals, unix.SIGTSTP)
	}
	_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
	<-continued
	return true
}

// Reraise ends fend by SIGINT if that is what ended the command. Only then does
// a shell leave the loop or the script that ran it.
func (s *Session) Reraise(exit *api.Exit) {
	if exit.GetSignal() != "SIGINT" || s.Terminal == nil || slices.Contains(s.Stdio.GetIgnoredSignals(), "SIGINT") {
		return
	}
	if session, err := unix.Getsid(0); err == nil && session != os.Getpid() {
		signal.Reset(unix.SIGINT)
		_ = unix.Kill(os.Getpid(), unix.SIGINT)
		time.Sleep(time.Second) // it arrives on another thread
	}
}
