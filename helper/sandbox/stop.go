package sandbox

import (
	"context"
	"time"
)

// graceTime is how long commands get between SIGTERM and the end of their sandbox. Added to flushTime,
// it has to fit in the time that `fend daemon stop` waits.
const graceTime = 5 * time.Second

// halt stops the instance, if there is one, and runs whileStopped before another can start.
func (s *sandbox) halt(reason error, whileStopped func(stopped bool)) {
	s.mu.Lock()
	s.interrupt(reason)
	s.untilStop, s.interrupt = context.WithCancelCause(context.Background())
	first := s.instance
	if first != nil {
		first.beginStop(reason)
	}
	s.mu.Unlock()
	if first != nil {
		s.awaitCommands(first)
		first.end(stopError{reason}) // the holder of opLock may be waiting for the guest
	}
	s.opLock <- struct{}{}
	defer func() { <-s.opLock }()
	in := s.current()
	if in != nil {
		s.stop(in, reason)
	}
	whileStopped(first != nil || in != nil)
}

// awaitCommands gives the commands of an instance that is stopping time to end by themselves.
func (s *sandbox) awaitCommands(in *instance) {
	ctx, cancel := context.WithTimeout(in.ctx, graceTime)
	defer cancel()
	for ctx.Err() == nil {
		s.mu.Lock()
		busy, paused := s.instance == in && s.commands > 0, s.state.frozen()
		s.mu.Unlock()
		if !busy {
			return
		}
		if paused {
			s.resume(in)
		}
		time.Sleep(5 * time.Millisecond)
	}
}
