//go:build linux

package launch

import (
	"sync"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/fend-dev/fend/api/guest/control"
)

// A Spare keeps one launcher started and confined in the agent's own network namespace, so
// that a command need not wait for that. It has the runtime of the latest command, which the
// next most likely uses too. Each launcher runs only one command.
type Spare struct {
	mu   sync.Mutex
	view View
	next *Launcher
}

// NewSpare returns a Spare with no launcher yet.
func NewSpare(view View) *Spare { return &Spare{view: view} }

// Reset replaces the waiting launcher, which would not see layers that were mounted after it started.
func (s *Spare) Reset(runtime *control.Runtime) {
	s.mu.Lock()
	if s.next != nil {
		go s.next.Close()
	}
	s.view.Runtime, s.next = runtime, nil
	s.mu.Unlock()
	s.Refill()
}

// Refill starts a launcher in the background, unless one is waiting.
func (s *Spare) Refill() {
	s.mu.Lock() // from now, so that Take waits for this launcher and starts no second
	go func() {
		defer s.mu.Unlock()
		if s.next == nil {
			s.next, _ = Start(s.view, nil) // Take tries again, and reports
		}
	}()
}

// Take returns the waiting launcher if it has that runtime, or else a new one.
func (s *Spare) Take(runtime *control.Runtime) (*Launcher, error) {
	s.mu.Lock()
	launcher, fits := s.next, proto.Equal(s.view.Runtime, runtime)
	s.view.Runtime, s.next = runtime, nil
	view := s.view
	s.mu.Unlock()
	if launcher != nil {
		if fits && launcher.waiting() {
			return launcher, nil
		}
		go launcher.Close()
	}
	return Start(view, nil)
}

// waiting reports whether the launcher is still alive. It may have been killed, as when memory ran out.
func (l *Launcher) waiting() (alive bool) {
	if raw, err := l.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			alive = err == nil && ready == 0
		})
	}
	return alive
}
