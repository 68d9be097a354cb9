// Package attach joins fend's own streams, terminal and signals to a command in a sandbox, so that it
// behaves as it would without fend. Start with [New] and [Session.Start].
package attach

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/cli/tty"
)

// A Session is the client's side of one command.
type Session struct {
	// Terminal is nil if no standard stream is one.
	Terminal *tty.Terminal
	// Stdio describes fend's streams to the helper.
	Stdio *api.Stdio
	// Signals are those that fend gets. Pass them to Signal once the command has started.
	Signals chan os.Signal

	stream  api.Helper_RunClient
	sending sync.Mutex

	stdin        *stdin
	keys         window
	keysOnDemand *onDemand

	// screen is locked while the command's output is written, and by [Session.Hold] to delay that output.
	screen sync.Mutex
	// writes is odd while a write is under way.
	writes atomic.Int64
	filter tty.Filter
	broken [3]bool
	// lost is the first error, other than a closed pipe, that cost some output.
	lost error

	// suspending is set when the user has asked to suspend the command, and stopped while fend itself is stopped.
	suspending, stopped atomic.Bool
}

// New looks at fend's standard streams, and catches its signals.
func New() *Session {
	s := &Session{Terminal: tty.Open(), Stdio: &api.Stdio{IgnoredSignals: ignoredSignals()}, keys: newWindow(), keysOnDemand: newOnDemand(api.Input_STREAM_KEYS)}
	s.Signals = catchSignals()
	var files [3]unix.Stat_t
	var null unix.Stat_t
	_ = unix.Stat("/dev/null", &null)
	for fd, kind := range []*api.Stdio_Kind{&s.Stdio.Stdin, &s.Stdio.Stdout, &s.Stdio.Stderr} {
		file := &files[fd]
		switch {
		case s.Terminal != nil && s.Terminal.Streams[fd]:
			*kind = api.Stdio_KIND_TERMINAL
		case unix.Fstat(fd, file) != nil || (file.Mode&unix.S_IFMT == unix.S_IFCHR && file.Rdev == null.Rdev):
			*kind = api.Stdio_KIND_NULL
		case fd == unix.Stderr && file.Ino != 0 && file.Ino == files[unix.Stdout].Ino && file.Dev == files[unix.Stdout].Dev:
			*kind = api.Stdio_KIND_STDOUT
		}
	}
	if s.Terminal != nil {
		s.Stdio.Size, s.Stdio.Erase = s.size(), uint32(s.Terminal.Erase())
		s.Stdio.KeysOnDemand = true
	}
	if s.Stdio.GetStdin() == api.Stdio_KIND_PIPE {
		s.stdin = newStdin(files[unix.Stdin].Mode&unix.S_IFMT == unix.S_IFREG)
		s.Stdio.StdinOnDemand = s.stdin.onDemand != nil
	}
	return s
}

func (s *Session) size() *api.WindowSize {
	rows, columns := s.Terminal.Size()
	return &api.WindowSize{Rows: uint32(rows), Columns: uint32(columns)}
}

// Start begins to pass input to a command that has started. The goroutines that
// read it end with the process, since a read of stdin cannot be interrupted.
func (s *Session) Start(stream api.Helper_RunClient) {
	s.stream = stream
	// A command that inherits SIGINT and SIGQUIT as ignored may still handle them, as Node does, so pass
	// them on. An ignored SIGHUP is not passed on, because Node would undo nohup in the same way.
	signal.Notify(s.Signals, unix.SIGINT, unix.SIGQUIT)
	if s.stdin != nil {
		go s.stdin.forward(s.send)
	}
	if s.Terminal != nil {
		// It may have been resized while the sandbox started.
		s.resize()
		go s.forwardKeys()
	}
}

func (s *Session) send(input *api.Input) {
	s.sending.Lock()
	defer s.sending.Unlock()
	_ = s.stream.Send(&api.RunRequest{Request: &api.RunRequest_Input{Input: input}}) // Recv reports a failure
}

func (s *Session) resize() { s.send(&api.Input{Input: &api.Input_Resize{Resize: s.size()}}) }

func (s *Session) forwardKeys() {
	for {
		s.keys.take()
		s.keysOnDemand.await(s.Terminal.AwaitKeys, s.send)
		switch keys, err := s.Terminal.ReadKeys(); {
		case errors.Is(err, tty.ErrNoKeys):
			s.keys.give()
			s.keysOnDemand.tellEmpty(s.send)
		case err != nil:
			s.keysOnDemand.tellEmpty(s.send)
			return
		default:
			s.send(&api.Input{Input: &api.Input_Keys{Keys: keys}})
		}
	}
}

// Handle acts on something that the command did, other than ending. The sandbox
// may send anything, and gets no stream that it was not given.
func (s *Session) Handle(output *api.Output) {
	switch output := output.GetOutput().(type) {
	case *api.Output_Stdout:
		if s.Stdio.GetStdout() == api.Stdio_KIND_PIPE {
			s.writePipe(unix.Stdout, api.Input_STREAM_STDOUT, output.Stdout)
		}
	case *api.Output_Stderr:
		if s.Stdio.GetStderr() == api.Stdio_KIND_PIPE {
			s.writePipe(unix.Stderr, api.Input_STREAM_STDERR, output.Stderr)
		}
	case *api.Output_Terminal:
		if s.Terminal != nil {
			// If the terminal is gone, its SIGHUP tells the command.
			s.show(func() { _, _ = s.Terminal.Write(s.filter.Apply(output.Terminal)) })
		}
	case *api.Output_TerminalClaimed:
		if s.Terminal != nil {
			s.show(s.Terminal.Claim)
			s.keysOnDemand.wantRest()
		}
	case *api.Output_Wanted:
		if output.Wanted.GetStream() == api.Input_STREAM_KEYS {
			s.keysOnDemand.want(output.Wanted)
		} else if s.Stdio.GetStdinOnDemand() {
			s.stdin.onDemand.want(output.Wanted)
		}
	case *api.Output_StdinTaken:
		if s.stdin != nil {
			s.stdin.window.give()
		}
	case *api.Output_KeysTaken:
		s.keys.give()
	case *api.Output_Stopped:
		s.show(s.suspend)
	}
}

func (s *Session) show(write func()) {
	s.screen.Lock()
	defer s.screen.Unlock()
	s.writes.Add(1)
	defer s.writes.Add(1)
	write()
}

// Hold keeps the command off the screen and out of its pipes until release is called.
func (s *Session) Hold() (release func()) {
	s.screen.Lock()
	return s.screen.Unlock
}

func (s *Session) writePipe(fd int, stream api.Input_Stream, data []byte) {
	if s.broken[fd] {
		return
	}
	var err error
	s.show(func() { err = tty.WriteAll(fd, data) })
	if err == nil {
		return
	}
	s.broken[fd] = true
	if !errors.Is(err, unix.EPIPE) && s.lost == nil {
		s.lost = fmt.Errorf("write the command's output: %w", err)
	}
	s.send(&api.Input{Input: &api.Input_Close{Close: stream}})
}

// Messages returns where fend's own words go while the command runs.
func (s *Session) Messages(stderr io.Writer) io.Writer { return messages{s, stderr} }

type messages struct {
	*Session
	stderr io.Writer
}

func (m messages) Write(text []byte) (n int, err error) {
	m.show(func() {
		if m.Terminal != nil && m.Terminal.Streams[unix.Stderr] {
			_, err = m.Terminal.Write(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n")))
		} else {
			_, err = m.stderr.Write(text)
		}
	})
	return len(text), err
}

// Close puts the terminal and stdin back as the command would have left them without fend. exit is nil
// if the command was lost. The error reports output that could not be written.
func (s *Session) Close(exit *api.Exit) error {
	if s.Terminal != nil {
		s.Terminal.Close()
	}
	if s.stdin != nil && exit != nil {
		s.stdin.unread(exit.GetStdinRead())
	}
	return s.lost
}
