package sandbox

import (
	"context"
	"errors"

	"github.com/fend-dev/fend/internal/hint"
)

var errNotUp = hint.Wrap(errors.New("the project's sandbox is not running"), "any command starts it")

// Pause freezes the project's sandbox, with its commands, until [Manager.Resume],
// [Lease.Wake] or the next command.
func (m *Manager) Pause(ctx context.Context, project string) error {
	s := m.sandbox(project)
	return s.withOpLock(ctx, func(in *instance) {
		s.changeState(in, pauseRequested, nil)
		if s.currentState() == statePausing && in.freeze() {
			s.changeState(in, pausedByUser, nil)
		}
	})
}

// Resume lets a paused sandbox go on.
func (m *Manager) Resume(ctx context.Context, project string) error {
	s := m.sandbox(project)
	return s.withOpLock(ctx, s.wake)
}

// Wake ends a pause that the user asked for, so that the command can take a key or a signal.
func (l *Lease) Wake() {
	s := l.sandbox
	s.mu.Lock()
	paused := s.state.pausedByUser() && s.instance == l.in
	s.mu.Unlock()
	if paused {
		_ = s.withOpLock(l.in.ctx, s.wake) // fails only if the sandbox has ended
	}
}

// withOpLock calls step with opLock held. It fails if there is no instance, or if the instance ends during step.
func (s *sandbox) withOpLock(ctx context.Context, step func(*instance)) error {
	// Fail early: during a boot, opLock may be held for a whole download.
	if s.current() == nil {
		return errNotUp
	}
	select {
	case s.opLock <- struct{}{}:
		defer func() { <-s.opLock }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	in := s.current()
	if in == nil {
		return errNotUp
	}
	step(in)
	return context.Cause(in.ctx)
}

// freeze pauses the machine, and reports whether that worked. A failure ends the instance.
// The caller holds opLock.
func (in *instance) freeze() bool {
	// A paused guest may be killed without ever running again, so its writes go to disk first.
	in.flush(false)
	ctx, cancel := context.WithTimeout(in.ctx, in.guestTimeout())
	defer cancel()
	err := in.machine.Pause(ctx)
	if err != nil {
		in.fail(err)
	}
	return err == nil
}

// resume lets a frozen machine run. A failure ends the instance.
func (s *sandbox) resume(in *instance) {
	if err := in.machine.Resume(in.ctx); err != nil {
		in.fail(err)
	}
	s.changeState(in, resumed, nil)
}

// wake resumes the instance and sets the guest's clock, which [Manager.Acquire] does for a new
// command. The caller holds opLock.
func (s *sandbox) wake(in *instance) {
	if s.currentState().frozen() {
		s.resume(in)
		_ = in.sync(in.ctx, in.guestTimeout(), nil) // a failure ends the instance
	}
}
