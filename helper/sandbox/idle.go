package sandbox

import (
	"time"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/panics"
)

// startIdleTimer schedules the pause of an idle sandbox, or its stop if that comes first.
// A time of zero means never. The caller holds Manager.mu.
func (s *sandbox) startIdleTimer(in *instance, host config.Host) {
	if host.IdlePause > 0 && (host.IdlePause < host.IdleStop || host.IdleStop == 0) {
		s.setIdleTimer(in, host.IdlePause, func() {
			if s.currentState().frozen() || in.freeze() {
				s.changeState(in, pausedByTimer, &host)
			}
		})
		return
	}
	s.startStopTimer(in, host.IdleStop)
}

// startStopTimer schedules the stop, unless wait is zero or less. The caller holds Manager.mu.
func (s *sandbox) startStopTimer(in *instance, wait time.Duration) {
	if wait <= 0 {
		s.cancelIdleTimer()
		return
	}
	s.setIdleTimer(in, wait, func() {
		s.stop(in, errStopped)
		// From here on, the project counts as unused.
		if _, err := s.State.Update(s.project, nil); err != nil {
			s.Logger.Warn("state not updated", "project", s.project, "error", err)
		}
	})
}

// setIdleTimer replaces the idle timer with one that calls step, with opLock held.
// The caller holds Manager.mu.
func (s *sandbox) setIdleTimer(in *instance, wait time.Duration, step func()) {
	s.cancelIdleTimer()
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		defer panics.Recover(in.ctx)
		s.opLock <- struct{}{}
		defer func() { <-s.opLock }()
		// A command may have started while this goroutine waited for opLock.
		s.mu.Lock()
		due := s.idleTimer == timer
		s.mu.Unlock()
		if due {
			step()
		}
	})
	s.idleTimer = timer
}

// cancelIdleTimer also disarms a timer that has fired and waits for opLock. The caller holds Manager.mu.
func (s *sandbox) cancelIdleTimer() {
	if s.idleTimer != nil {
		s.idleTimer.Stop()
		s.idleTimer = nil
	}
}
