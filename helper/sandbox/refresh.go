package sandbox

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image"
)

// ageCheckInterval is how often, at most, a command triggers a check of the age of its sandbox's image.
const ageCheckInterval = time.Minute

// A refresher runs a manager's work on images in the background. Its zero value is ready.
type refresher struct {
	// rebuilding lets one rebuild run at a time.
	rebuilding sync.Mutex
	tasks      sync.WaitGroup
	// ctx and cancel are guarded by Manager.mu.
	ctx    context.Context
	cancel context.CancelFunc
}

// imageUse is what an instance needs in order to move to a new image.
type imageUse struct {
	// outdated is set once the instance should be restarted.
	outdated atomic.Bool
	// request is that of the latest command, and checked is when the image's age was last looked at. Manager.mu guards both.
	request Request
	checked time.Time
}

// inBackground runs work until the manager closes. The caller holds m.mu.
func (m *Manager) inBackground(work func(context.Context)) {
	r := &m.refresher
	if m.closed {
		return
	}
	if r.ctx == nil {
		r.ctx, r.cancel = context.WithCancel(context.Background())
	}
	r.tasks.Go(func() {
		// A panic is logged, and the sandboxes go on with the image that they have.
		defer panics.AsError(new(error))
		work(r.ctx)
	})
}

// close cancels the work and waits for it. Manager.closed is set by then, so no more can start.
func (r *refresher) close() {
	if r.cancel != nil {
		r.cancel()
	}
	r.tasks.Wait()
}

// noteCommand starts a refresh if one may be due, and passes on what a restart in the background had to say.
func (s *sandbox) noteCommand(in *instance, req Request) {
	s.mu.Lock()
	use, maxAge := &in.imageUse, req.Config.Host.ImageRefresh
	due := time.Since(use.checked) > ageCheckInterval || use.request.Config.Host.ImageRefresh != maxAge || maxAge > 0 && time.Since(use.checked) > maxAge
	use.request = req
	use.request.Report, use.request.Layers = nil, nil
	if due {
		use.checked = time.Now()
		quiet := use.request
		s.inBackground(func(ctx context.Context) {
			s.refreshImage(ctx, quiet)
			// Another helper that shares the cache may have built one, too.
			s.restartOutdated(ctx, func(in *instance) bool { return in.image.Superseded(s.Cache) })
		})
	}
	s.mu.Unlock()
	s.tellNotices(req.Report)
}

func (s *sandbox) tellNotices(report func(cache.Progress)) {
	s.mu.Lock()
	notices := s.notices
	s.notices = nil
	s.mu.Unlock()
	for _, notice := range notices {
		cache.Notify(report, notice)
	}
}

func (m *Manager) refreshImage(ctx context.Context, req Request) {
	if req.Config.Host.ImageRefresh == 0 {
		return
	}
	m.refresher.rebuilding.Lock()
	defer m.refresher.rebuilding.Unlock()
	if err := image.Refresh(ctx, m.Cache, imageOptions(req), req.Config.Host.ImageRefresh); err != nil && ctx.Err() == nil {
		m.Logger.Warn("image not refreshed", "error", err)
	}
}

// restartOutdated restarts each instance for which isOutdated is true: now if it is idle, and
// otherwise after its last command.
func (m *Manager) restartOutdated(ctx context.Context, isOutdated func(*instance) bool) {
	m.mu.Lock()
	all := slices.Collect(maps.Values(m.sandboxes))
	m.mu.Unlock()
	all = slices.DeleteFunc(all, func(s *sandbox) bool {
		in := s.current()
		if in == nil || !isOutdated(in) {
			return true
		}
		in.imageUse.outdated.Store(true)
		return false
	})
	for _, s := range all {
		s.restartIfIdle(ctx)
	}
}

// afterCommand restarts an outdated instance, unless it has other commands.
func (s *sandbox) afterCommand(in *instance) {
	if in.imageUse.outdated.Load() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.inBackground(s.restartIfIdle)
	}
}

// restartIfIdle replaces an outdated instance that has no command. It boots the new one at once, so
// that the next command finds a warm sandbox.
func (s *sandbox) restartIfIdle(ctx context.Context) {
	select {
	case s.opLock <- struct{}{}:
		defer func() { <-s.opLock }()
	case <-ctx.Done():
		return
	}
	s.mu.Lock()
	in, untilStop := s.instance, s.untilStop
	if s.closed || in == nil || !in.imageUse.outdated.Load() || s.commands > 0 || s.state.pausedByUser() || in.stopping.Err() != nil || in.ctx.Err() != nil {
		s.mu.Unlock()
		return
	}
	req := in.imageUse.request
	s.mu.Unlock()
	if req.Config == nil {
		return
	}
	// The folder may have moved, which is for the next command to sort out.
	if mismatch, err := s.mismatchOf(in, req); mismatch != nil || err != nil {
		return
	}
	s.stopForRestart(in)
	req.Report = func(p cache.Progress) {
		if p.Notice != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.notices = append(s.notices, p.Notice)
		}
	}
	chooseTools, releaseTools := s.toolChooser(untilStop, req)
	defer releaseTools()
	next, err := s.replace(untilStop, req, chooseTools)
	if err != nil {
		s.Logger.Warn("sandbox not restarted", "project", s.project, "error", err)
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	req.Report = nil
	next.imageUse.request = req
}

// stopForRestart stops the instance but keeps /tmp for the next boot, since the user did not ask for a
// stop. The caller holds opLock.
func (s *sandbox) stopForRestart(in *instance) {
	s.stop(in, errStopped)
	s.restarting = true
}
