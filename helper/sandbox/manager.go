// Package sandbox keeps one sandbox for each project: it boots it for the first
// command, keeps it warm, pauses and stops it when it is idle, and replaces it
// when it fails. Start with [Manager.Acquire], and with state.go for the states.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/toolchain"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/network/session"
	"github.com/fend-dev/fend/network/upstream"
	"github.com/fend-dev/fend/project"
	"github.com/fend-dev/fend/vmm/cache"
)

// An OwnerFunc asks a guest who holds a socket.
type OwnerFunc = func(context.Context, session.Socket) (session.Owner, error)

// A Manager owns every sandbox of a helper. Set its exported fields before use.
type Manager struct {
	State    state.Store
	Cache    *cache.Cache
	Programs programs.Dir
	// RunDir is a folder for what lasts only as long as a sandbox.
	RunDir     string
	NewNetwork func(project string, frames io.ReadWriteCloser, mtu int, owner OwnerFunc, panicked func(error)) (*session.Network, error)
	// Changed is called when [Manager.List] may have changed. It must not block.
	Changed func()
	Logger  *slog.Logger

	memory    memoryReturner
	refresher refresher

	// mu guards these, and the fields of each sandbox that say so.
	mu        sync.Mutex
	sandboxes map[string]*sandbox
	closed    bool
}

// A Request says what a command wants of its project's sandbox.
type Request struct {
	Project string
	// SeenAt, if set, is the path that the project should have in place of its own.
	SeenAt    string
	Isolation string
	Config    *config.Config
	Shares    Shares
	Needs     toolchain.Needs
	// Layers come on top of what Needs asks for. Their bin folders are first on the
	// command's PATH. The sandbox takes its own holds on them.
	Layers []Layer
	// Home, unless empty, names a home folder that the command gets in place of the
	// project's, with a /tmp of its own. Only commands with the same Home can reach those.
	Home string
	// Client is the path of the caller's fend, if known. It may be another copy than the helper's.
	Client string
	// Env is the caller's, for finding QEMU and Node on its PATH.
	Env      environ.Env
	Upstream *upstream.Upstream
	// Report is called with the progress of downloads, and with notices for the user.
	Report func(cache.Progress)

	// keepTemp boots with the /tmp that is on the disk, and previousImage passes over an image that is on trial.
	keepTemp, previousImage bool
}

// Shares says how the project's folder is put together in the guest.
type Shares struct {
	// GitDir is the repository that the project is a linked worktree of, and
	// Worktree its name there. Both are empty for any other project.
	GitDir, Worktree string
	// Private are the project's folders that are kept on the sandbox's disk.
	Private []string
}

// WithoutProject returns env with no folder on its PATH that the project
// controls, since a sandbox could have put a program there.
func WithoutProject(env environ.Env, root string) environ.Env {
	dirs := slices.DeleteFunc(filepath.SplitList(env["PATH"]), func(dir string) bool {
		return root != "" && project.Controls(root, dir)
	})
	safe := environ.Env{}
	maps.Copy(safe, env)
	safe["PATH"] = strings.Join(dirs, string(filepath.ListSeparator))
	return safe
}

// checkOutsideShares refuses a sandbox that could replace one of fend's programs, which the host runs.
// That is so after `npm install --save-dev` of fend itself. program may be empty.
func checkOutsideShares(req Request, program string) error {
	if program == "" || !project.Controls(req.Project, program) && !project.Controls(req.Shares.GitDir, program) {
		return nil
	}
	err := fmt.Errorf("fend is installed inside this project, where a command could replace it: %s", safetext.Path(program))
	return hint.Wrap(err, facts.InstallOutsideProject)
}

func (m *Manager) drivers(req Request) Drivers {
	return HostDrivers(m.Programs, WithoutProject(req.Env, req.Project))
}

func (m *Manager) sandbox(project string) *sandbox {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sandboxes == nil {
		m.sandboxes = map[string]*sandbox{}
	}
	s := m.sandboxes[project]
	if s == nil {
		s = &sandbox{Manager: m, project: project, opLock: make(chan struct{}, 1)}
		s.untilStop, s.interrupt = context.WithCancelCause(context.Background())
		m.sandboxes[project] = s
	}
	return s
}

// Status describes a project's sandbox.
type Status struct {
	state.Record
	// State is "running", "paused" or "stopped".
	State         string
	PID, Commands int
}

// List describes the sandbox of every project that has had one, by path.
func (m *Manager) List() []Status {
	all := map[string]Status{}
	for _, record := range m.State.List() {
		if record.Driver != "" {
			all[record.Project] = Status{Record: record, State: "stopped"}
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for project, s := range m.sandboxes {
		if in := s.instance; in != nil && !in.gone() {
			status := Status{State: "running", PID: in.machine.PID(), Commands: s.commands}
			status.Project, status.Driver, status.Accelerated = project, in.info.Name, in.info.Accelerated
			if s.state.frozen() {
				status.State = "paused"
			}
			all[project] = status
		}
	}
	return slices.SortedFunc(maps.Values(all), func(a, b Status) int { return strings.Compare(a.Project, b.Project) })
}

// Projects returns every project that has state, or a sandbox that is starting.
func (m *Manager) Projects() []string {
	m.mu.Lock()
	projects := slices.Collect(maps.Keys(m.sandboxes))
	m.mu.Unlock()
	for _, record := range m.State.List() {
		projects = append(projects, record.Project)
	}
	slices.Sort(projects)
	return slices.Compact(projects)
}

var (
	errStopped = hint.Wrap(errors.New("the sandbox was stopped"), "run the command again to start a new one")
	errClosed  = hint.Wrap(errors.New("the helper was stopped"), "run the command again to start a new one")
)

// Stop ends the project's sandbox and its commands, and reports whether it was up.
func (m *Manager) Stop(project string) (wasUp bool) {
	m.sandbox(project).halt(errStopped, func(stopped bool) { wasUp = stopped })
	return wasUp
}

// Clean stops the project's sandbox and deletes its state, but for what [state.Store.Clean]
// keeps. It reports whether there was any.
func (m *Manager) Clean(project string) (existed bool, err error) {
	m.sandbox(project).halt(errStopped, func(bool) { existed, err = m.State.Clean(project) })
	m.Changed()
	return existed, err
}

// Close stops every sandbox, and lets no more start.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	all := slices.Collect(maps.Values(m.sandboxes))
	m.mu.Unlock()
	var stops sync.WaitGroup
	for _, s := range all {
		stops.Go(func() { s.halt(errClosed, func(bool) {}) })
	}
	stops.Wait()
	m.refresher.close()
}

// Reclaim deletes the state, images and overlays that nothing will use again.
func (m *Manager) Reclaim() {
	for _, record := range m.State.List() {
		s := m.sandbox(record.Project)
		select {
		case s.opLock <- struct{}{}:
		default:
			continue
		}
		var err error
		if s.current() == nil {
			err = m.State.Reclaim(record.Project)
		} else {
			// A dev server may run for more than a month.
			_, err = m.State.Update(record.Project, nil)
		}
		if err != nil {
			m.Logger.Warn("state not reclaimed", "project", record.Project, "error", err)
		}
		<-s.opLock
	}
	m.Changed()
	m.reclaimLayers()
}

func (m *Manager) reclaimLayers() {
	if err := m.Cache.Reclaim(state.MaxUnused); err != nil {
		m.Logger.Warn("cache not reclaimed", "error", err)
	}
}
