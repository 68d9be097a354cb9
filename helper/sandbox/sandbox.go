package sandbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/vmm/cache"
)

// A sandbox is the manager's entry for one project. It outlives each [instance], and its states
// are described at [sandboxState].
type sandbox struct {
	*Manager
	project string
	// opLock is held to boot, pause, resume or stop the instance. It is a channel so that a wait
	// for it can be cancelled: sending locks it, and receiving unlocks it.
	opLock chan struct{}
	// restarting is set from a stop for a new image until the boot that follows. opLock guards it.
	restarting bool

	// Manager.mu guards these, and only changeState changes them.
	state    sandboxState
	instance *instance // nil in stateStopped
	commands int
	// host has the settings of the command that started last.
	host          config.Host
	stopHeartbeat context.CancelFunc
	// idleTimer pauses or stops a sandbox that has no command.
	idleTimer *time.Timer

	// Manager.mu guards the rest too.

	// untilStop is cancelled by the next stop, which calls interrupt. That fails every command that
	// is waiting for the sandbox. Otherwise each would boot it again, perhaps with a download.
	untilStop context.Context
	interrupt context.CancelCauseFunc
	// notices come from a restart in the background, and are shown to the next command.
	notices []facts.Fact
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
	closed, untilStop := m.closed, s.untilStop
	m.mu.Unlock()
	if closed {
		return nil, errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(untilStop, func() { cancel(context.Cause(untilStop)) })()
	chooseTools, releaseTools := s.toolChooser(ctx, req)
	defer releaseTools()
	// Download the tools before taking opLock, or a running sandbox's other commands would wait too.
	if s.current() != nil {
		if _, err := chooseTools(); err != nil {
			return nil, cmp.Or(context.Cause(ctx), err)
		}
	}
	select {
	case s.opLock <- struct{}{}:
		defer func() { <-s.opLock }()
	case <-ctx.Done():
	}
	if err := cmp.Or(context.Cause(untilStop), context.Cause(ctx)); err != nil {
		return nil, err
	}

	in, err := s.reuse(req, chooseTools)
	if in == nil && err == nil {
		in, err = s.replace(ctx, req, chooseTools)
	}
	if err != nil {
		return nil, err
	}
	tools, _ := chooseTools() // reuse or replace has already called it without error
	lease := s.lease(in, req)
	if err := lease.provide(ctx, req, tools); err != nil {
		lease.Release()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return lease, nil
}

// A toolChooser chooses and downloads a command's tools at its first call. Later calls return the same result.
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

// reuse returns the running instance, resumed and up to date. It returns nil if a new one has to be
// booted, and the old one has then ended.
func (s *sandbox) reuse(req Request, chooseTools toolChooser) (*instance, error) {
	s.mu.Lock()
	in, busy, paused := s.instance, s.commands > 0, s.state.frozen()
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
	if !busy && in.needsRestart() {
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
		return nil, facts.Error(facts.RestartNeeded{Change: mismatch.change})
	default:
		cache.Notify(req.Report, facts.RestartPending{Change: mismatch.change})
	}

	if paused {
		s.resume(in)
	}
	in.timeout.Store(int64(req.Config.Host.GuestTimeout))
	// A guest with no command should answer quickly, and replacing it harms nobody, so it gets less time.
	limit := in.guestTimeout()
	if !busy {
		limit /= 3
	}
	if err := in.sync(in.ctx, limit, in.changedFiles(req, tools)); err != nil {
		if isDeliberateStop(err) {
			return nil, err
		}
		cache.Notify(req.Report, facts.Replaced{Err: err})
		return nil, nil
	}
	if !busy && in.diskFailed.Load() {
		in.stop(errStopped) // the next boot repairs it
		return nil, nil
	}
	return in, nil
}

func (s *sandbox) replace(ctx context.Context, req Request, chooseTools toolChooser) (*instance, error) {
	in, err := s.bootWithFallback(ctx, req, chooseTools)
	if lost, ok := errors.AsType[diskLostError](err); ok {
		if err = os.Remove(lost.path); err == nil {
			cache.Notify(req.Report, facts.DiskReplaced{})
			in, err = s.bootWithFallback(ctx, req, chooseTools)
		}
	}
	if err != nil {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	s.changeState(in, booted, &req.Config.Host)
	go func() {
		defer panics.Recover(in.ctx)
		defer s.retire(in)
		in.supervise()
	}()
	tools, _ := chooseTools() // the boot has already called it without error
	return in, in.sync(in.ctx, in.guestTimeout(), in.changedFiles(req, tools))
}

// retire forgets an instance that has ended.
func (s *sandbox) retire(in *instance) {
	s.changeState(in, ended, nil)
	cause := context.Cause(in.ctx)
	if isDeliberateStop(cause) {
		s.Logger.Info("sandbox stopped", "project", s.project)
	} else {
		s.Logger.Error("sandbox lost", "project", s.project, "error", cause, "console", in.console())
	}
}

// stop ends the instance, and returns once the sandbox is listed as stopped. The caller holds opLock.
func (s *sandbox) stop(in *instance, reason error) {
	in.stop(reason)
	s.changeState(in, ended, nil)
}

func (s *sandbox) lease(in *instance, req Request) *Lease {
	s.changeState(in, commandStarted, &req.Config.Host)
	return newLease(s, in, func() {
		s.memory.schedule()
		if in.hostDiskFilled() {
			cache.Notify(req.Report, facts.DiskWritesFailing{})
		}
		s.changeState(in, commandEnded, &req.Config.Host)
	})
}
