package sandbox

import (
	"time"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/panics"
)

// becomeIdle schedules the pause and the stop. A time of zero means never. It needs Manager.mu.
func (s *sandbox) becomeIdle(in *instance, host config.Host) {
	stop := func() {
		s.stop(in, errStopped)
		// From here on, the project counts as unused.
		if _, err := s.State.Update(s.project, nil); err != nil {
			s.Logger.Warn("state not updated", "project", s.project, "error", err)
		}
	}
	switch {
	case host.IdlePause > 0 && (host.IdlePause < host.IdleStop || host.IdleStop == 0):
		s.whenIdleFor(host.IdlePause, in, func() {
			s.pause(in)
			s.mu.Lock()
			defer s.mu.Unlock()
			if host.IdleStop > 0 {
				s.whenIdleFor(host.IdleStop-host.IdlePause, in, stop)
			}
		})
	case host.IdleStop > 0:
		s.whenIdleFor(host.IdleStop, in, stop)
	}
}

// whenIdleFor calls step, with the turn, unless a command comes first. It needs Manager.mu.
func (s *sandbox) whenIdleFor(wait time.Duration, in *instance, step func()) {
	var timer *time.Timer
	timer = time.AfterFunc(wait, func() {
		defer panics.Recover(in.ctx)
		s.turn <- struct{}{}
		defer func() { <-s.turn }()
		s.mu.Lock()
		due := s.idle == timer && s.instance == in
		s.mu.Unlock()
		if due {
			step()
		}
	})
	s.idle = timer
}

// cancelIdle needs Manager.mu.
func (s *sandbox) cancelIdle() {
	if s.idle != nil {
		s.idle.Stop()
		s.idle = nil
	}
}
