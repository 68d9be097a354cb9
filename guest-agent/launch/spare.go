//go:build linux

package launch

import (
	"sync"

	"golang.org/x/sys/unix"
)

// A Spare keeps one launcher started and confined in the agent's own network
// namespace, so that a command waits for neither. No launcher serves twice.
type Spare struct {
	view View

	mu   sync.Mutex
	next *Launcher
}

// NewSpare returns one that is empty.
func NewSpare(view View) *Spare { return &Spare{view: view} }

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

// Take returns the waiting launcher, or else a new one.
func (s *Spare) Take() (*Launcher, error) {
	s.mu.Lock()
	launcher := s.next
	s.next = nil
	s.mu.Unlock()
	if launcher != nil {
		if launcher.waiting() {
			return launcher, nil
		}
		launcher.Close()
	}
	return Start(s.view, nil)
}

// waiting is false for a launcher that was killed, as when memory ran out.
func (l *Launcher) waiting() (alive bool) {
	if raw, err := l.conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
			alive = err == nil && ready == 0
		})
	}
	return alive
}
