package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/vmm/cache"
)

// A sandbox is one project's place in the manager, whether or not it is up.
type sandbox struct {
	*Manager
	project string
	// turn is held by whoever boots, pauses, resumes or stops the instance.
	turn chan struct{}
	// restarting is set from a stop for a new image until the boot that follows. The turn guards it.
	restarting bool

	// Guarded by Manager.mu.
	instance *instance
	paused   bool
	// held is set from when the user asks for a pause until it is over.
	held     bool
	commands int
	// host has the latest command's settings.
	host config.Host
	// wanted ends at the next stop, and with it every command that waits for
	// the sandbox: each in turn might otherwise begin a download.
	wanted    context.Context
	interrupt context.CancelCauseFunc
	// unwatch ends the heartbeat, which runs while there are commands that are not paused.
	unwatch context.CancelFunc
	// idle is the timer of the next step toward stopping.
	idle *time.Timer
	// notices are those of a restart in the background, which the next command is told.
	notices []string
}

func (s *sandbox) current() *instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.instance
}

// Acquire returns the project's sandbox, running and up to date. It is not idle
// until the lease is released.
func (m *Manager) Acquire(ctx context.Context, req Request) (*Lease, error) {
	s := m.sandbox(req.Project)
	m.mu.Lock()
	closed, wanted := m.closed, s.wanted
	m.mu.Unlock()
	if closed {
		return nil, errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(wanted, func() { cancel(context.Cause(wanted)) })()
	chooseTools, releaseTools := s.toolChooser(ctx, req)
	defer releaseTools()
	// A download must not keep the other commands of a running sandbox waiting for the turn.
	if s.current() != nil {
		if _, err := chooseTools(); err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
	}
	if err := cmp.Or(context.Cause(wanted), context.Cause(ctx)); err != nil {
		return nil, err
	}

	in, err := s.reuse(req, chooseTools)
	if in == nil && err == nil {
		in, err = s.replace(ctx, req, chooseTools)
	}
	if err != nil {
		return nil, err
	}
	tools, _ := chooseTools() // either has called it
	lease := s.lease(in, req)
	if err := lease.provide(ctx, req, tools); err != nil {
		lease.Release()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return lease, nil
}

// A toolChooser returns the same each time, and does the work at the first call.
type toolChooser func() (*toolset, error)

func (s *sandbox) toolChooser(ctx context.Context, req Request) (_ toolChooser, release func()) {
	var tools *toolset
	choose := sync.OnceValues(func() (_ *toolset, err error) {
		earlier := &choices{}
		if in := s.current(); in != nil {
			earlier = &in.choices
		}
		tools, err = s.chooseTools(ctx, req, earlier)
		return tools, err
	})
	return choose, func() {
		if tools != nil {
			tools.release()
		}
	}
}

// reuse returns the running instance, or nil once it is out of the way.
func (s *sandbox) reuse(req Request, chooseTools toolChooser) (*instance, error) {
	s.mu.Lock()
	in, busy, paused := s.instance, s.commands > 0, s.paused
	s.mu.Unlock()
	if in == nil {
		return nil, nil
	}
	select {
	case <-in.ctx.Done():
		<-in.ended
		return nil, nil
	default:
	}
	if err := context.Cause(in.stopping); err != nil {
		return nil, err
	}
	tools, err := chooseTools()
	if err != nil {
		return nil, err
	}
	if !busy && in.spoiled() {
		in.stop(errStopped)
		return nil, nil
	}
	switch mismatch, err := s.mismatchOf(in, req); {
	case err != nil:
		return nil, err
	case mismatch == nil && !busy && in.imageUse.outdated.Load():
		s.stopForRestart(in)
		return nil, nil
	case mismatch == nil:
	case !busy:
		in.stop(errStopped)
		return nil, nil
	case !mismatch.tolerable:
		return nil, mismatch.refusal()
	default:
		cache.Notify(req.Report, mismatch.what+"; that takes effect once its running commands have ended")
	}

	if paused {
		s.resume(in)
	}
	in.timeout.Store(int64(req.Config.Host.GuestTimeout))
	// An idle guest has no excuse, and replacing it harms no command.
	limit := in.patience()
	if !busy {
		limit /= 3
	}
	if err := in.sync(in.ctx, limit, in.changedFiles(req, tools)); err != nil {
		if orderly(err) {
			return nil, err
		}
		cache.Notify(req.Report, err.Error()+"; starting a new one")
		return nil, nil
	}
	if !busy && in.diskFailed.Load() {
		in.stop(errStopped) // the next boot repairs it
		return nil, nil
	}
	return in, nil
}

func (s *sandbox) replace(ctx context.Context, req Request, chooseTools toolChooser) (*instance, error) {
	in, err := s.bootSomeImage(ctx, req, chooseTools)
	if lost, ok := errors.AsType[diskLostError](err); ok {
		if err = os.Remove(lost.path); err == nil {
			cache.Notify(req.Report, "the sandbox's disk could not be repaired, so it gets a new one: what was in its ~ is lost, "+
				"and the project's files, rules and changes are kept")
			in, err = s.bootSomeImage(ctx, req, chooseTools)
		}
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	s.mu.Lock()
	s.instance, s.paused, s.held, s.commands, s.host = in, false, false, 0, req.Config.Host
	s.settle()
	s.mu.Unlock()
	go func() {
		defer panics.Recover(in.ctx)
		defer s.retire(in)
		in.live()
	}()
	tools, _ := chooseTools() // the boot had them
	return in, in.sync(in.ctx, in.patience(), in.changedFiles(req, tools))
}

// retire forgets an instance that has ended.
func (s *sandbox) retire(in *instance) {
	s.mu.Lock()
	if s.instance == in {
		s.instance, s.commands = nil, 0
		s.cancelIdle()
		s.settle()
	}
	s.mu.Unlock()
	cause := context.Cause(in.ctx)
	if orderly(cause) {
		s.Logger.Info("sandbox stopped", "project", s.project)
	} else {
		s.Logger.Error("sandbox lost", "project", s.project, "error", cause, "console", in.console())
	}
}

// stop needs the turn. The sandbox is listed as stopped when it returns.
func (s *sandbox) stop(in *instance, reason error) {
	in.stop(reason)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.instance = nil
	s.settle()
}

// settle follows each change of state: it starts or ends the heartbeat, and
// tells of the change. It needs Manager.mu.
func (s *sandbox) settle() {
	switch due := s.instance != nil && s.commands > 0 && !s.held; {
	case due && s.unwatch == nil:
		in := s.instance
		watching, unwatch := context.WithCancel(in.ctx)
		s.unwatch = unwatch
		go panics.Guard(watching, func() { in.watch(watching) })()
	case !due && s.unwatch != nil:
		s.unwatch()
		s.unwatch = nil
	}
	s.Changed()
}

func (s *sandbox) lease(in *instance, req Request) *Lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelIdle()
	s.commands++
	s.host = req.Config.Host
	s.settle()
	return newLease(s, in, func() {
		s.memory.afterRest()
		if in.starved() {
			cache.Notify(req.Report, "the host's disk that holds FEND_HOME has filled up, so writes to the sandbox's ~ and /tmp "+
				"may be lost: free some space on it, and the next command repairs the sandbox's disk")
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.instance != in {
			return
		}
		if s.commands--; s.commands == 0 {
			s.becomeIdle(in, req.Config.Host)
		}
		s.settle()
	})
}
