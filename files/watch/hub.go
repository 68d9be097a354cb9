package watch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/panics"
)

const (
	// idleTimeout is how long a watcher outlives its last command, so that the next need not
	// scan again.
	idleTimeout = time.Minute
	// maxDelay is how long a command waits for the first scan of a large tree.
	maxDelay = 250 * time.Millisecond
	// maxBatch keeps a message small.
	maxBatch = 1000
)

// A Sandbox is one boot of a project's sandbox, and how it is to be watched.
type Sandbox struct {
	Project string
	// Life is done when the sandbox stops. It also serves as the sandbox's identity.
	Life  context.Context
	Agent control.AgentClient
	// Poll selects polling instead of the system's events. Interval is how often to poll.
	Poll     bool
	Interval time.Duration
}

// Polls reports whether a watch mode means polling for the project at dir.
func Polls(mode, dir string) bool { return mode == "polling" || (mode == "auto" && isNetworkFS(dir)) }

// A Hub tells each sandbox of its project's changes while it runs commands. The
// zero value is ready to use.
type Hub struct {
	mu      sync.Mutex
	watches map[Sandbox]*projectWatch
}

type projectWatch struct {
	stop  context.CancelFunc
	ready chan struct{}

	// Guarded by Hub.mu.
	commands int
	idle     *time.Timer
	// pendingNotices are warnings that no command has been shown.
	pendingNotices []facts.Fact
}

// Join watches the project until leave is called. Both return what the user should know.
func (h *Hub) Join(sandbox Sandbox) (notices []facts.Fact, leave func() []facts.Fact) {
	h.mu.Lock()
	f := h.watches[sandbox]
	if f == nil {
		f = h.start(sandbox)
	}
	if f.commands++; f.idle != nil {
		f.idle.Stop()
	}
	h.mu.Unlock()

	select {
	case <-f.ready:
	case <-time.After(maxDelay):
	}
	return h.takeNotices(f), func() []facts.Fact {
		h.leave(sandbox, f)
		return h.takeNotices(f)
	}
}

func (h *Hub) takeNotices(f *projectWatch) (notices []facts.Fact) {
	h.mu.Lock()
	defer h.mu.Unlock()
	notices, f.pendingNotices = f.pendingNotices, nil
	return notices
}

func (h *Hub) start(sandbox Sandbox) *projectWatch {
	ctx, stop := context.WithCancel(sandbox.Life)
	f := &projectWatch{stop: stop, ready: make(chan struct{})}
	if h.watches == nil {
		h.watches = map[Sandbox]*projectWatch{}
	}
	h.watches[sandbox] = f
	w := &watcher{dir: sandbox.Project, interval: sandbox.Interval}
	if !sandbox.Poll {
		w.newSource = newSource
	}
	w.warn = func(fact facts.Fact) {
		h.mu.Lock()
		defer h.mu.Unlock()
		f.pendingNotices = append(f.pendingNotices, fact)
	}
	w.report = func(changes []Change) {
		h.mu.Lock()
		wanted := f.commands > 0
		h.mu.Unlock()
		// An idle guest may be paused, and brings its cache up to date when a command starts.
		if wanted {
			send(ctx, sandbox.Agent, changes)
		}
	}
	go panics.Guard(ctx, func() { w.run(ctx, f.ready) })()
	return f
}

func (h *Hub) leave(sandbox Sandbox, f *projectWatch) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if f.commands--; f.commands > 0 {
		return
	}
	wait := idleTimeout
	if sandbox.Poll {
		wait = 0
	}
	f.idle = time.AfterFunc(wait, func() {
		defer panics.Recover(sandbox.Life)
		h.mu.Lock()
		defer h.mu.Unlock()
		if f.commands == 0 && h.watches[sandbox] == f {
			f.stop()
			delete(h.watches, sandbox)
		}
	})
}

var kinds = map[Kind]control.Change_Kind{
	Created: control.Change_CREATED, Modified: control.Change_MODIFIED, Removed: control.Change_REMOVED, Renamed: control.Change_RENAMED,
}

func send(ctx context.Context, agent control.AgentClient, changes []Change) {
	for batch := range slices.Chunk(changes, maxBatch) {
		message := &control.Changes{}
		for _, c := range batch {
			message.Changes = append(message.Changes, &control.Change{Path: []byte(c.Path), Kind: kinds[c.Kind], From: []byte(c.From), Dir: c.Dir})
		}
		if _, err := agent.Changed(ctx, message); err != nil {
			return // the heartbeat deals with a guest that fails
		}
	}
}
