// Package watch finds the changes that are made to a project on the host, and sends them to
// the guest, because shared folders pass on no file events. That is what makes a dev server
// reload. Start at [Hub.Join].
package watch

import (
	"context"
	"os"
	"time"

	"github.com/fend-dev/fend/internal/facts"
)

// A pathEvent is the system's report that something happened at a path. "." means anywhere.
type pathEvent struct {
	path    string
	written bool
}

// A source delivers the system's file events for one tree.
type source interface {
	// add and remove name the folders to watch, for a system that wants each one.
	add(dir string) error
	remove(dir string)
	events() <-chan pathEvent
	close()
}

const (
	// debounceDelay lets the steps of one save arrive together.
	debounceDelay = 15 * time.Millisecond
	// Beyond maxEvents, a full scan is cheaper.
	maxEvents = 20_000
)

// A watcher follows one project.
type watcher struct {
	dir string
	// newSource gives the system's events. Without it, or once they fail, the
	// watcher polls at interval.
	newSource func(dir string) (source, error)
	interval  time.Duration
	report    func([]Change)
	warn      func(facts.Fact)

	tree   *tree
	source source
}

// run closes ready once it has seen the whole tree, and returns when ctx ends.
func (w *watcher) run(ctx context.Context, ready chan<- struct{}) {
	root, err := os.OpenRoot(w.dir)
	if err != nil {
		w.warn(facts.WatchFailed{Err: err})
		close(ready)
		return
	}
	defer root.Close()
	w.tree = newTree(root)
	if w.newSource != nil {
		w.useEvents()
		defer w.dropEvents()
	}
	w.tree.scanFirst(time.Now())
	if w.tree.full() {
		w.warn(facts.TooManyToWatch{Max: maxEntries})
	}
	close(ready)

	for pause := w.interval; ctx.Err() == nil; {
		if changes := w.tree.take(); len(changes) > 0 {
			w.report(changes)
		}
		if w.source != nil {
			w.awaitEvents(ctx)
		} else if sleep(ctx, pause) {
			start := time.Now()
			w.tree.scan(".", w.tree.top)
			// A large tree is polled less often, so as not to take a whole CPU.
			pause = max(w.interval, 3*time.Since(start))
		}
	}
}

func (w *watcher) useEvents() {
	events, err := w.newSource(w.dir)
	if err != nil {
		w.fallBackToPolling(err)
		return
	}
	w.source = events
	w.tree.onFolderAdded = func(dir string) {
		if w.source == nil {
			return
		}
		if err := w.source.add(dir); err != nil {
			w.fallBackToPolling(err)
		}
	}
	w.tree.onFolderRemoved = func(dir string) {
		if w.source != nil {
			w.source.remove(dir)
		}
	}
	w.tree.addAllFolders(".", w.tree.top)
}

func (w *watcher) fallBackToPolling(cause error) {
	w.dropEvents()
	w.warn(facts.WatchPolls{Err: cause, Remedy: eventsRemedy})
}

func (w *watcher) dropEvents() {
	if w.source != nil {
		w.source.close()
		w.source = nil
	}
}

// awaitEvents waits for a burst of events, and checks the paths that they name.
func (w *watcher) awaitEvents(ctx context.Context) {
	var order []string
	written := map[string]bool{}
	var due <-chan time.Time
	for gathering := true; gathering && len(order) < maxEvents; {
		select {
		case <-ctx.Done():
			return
		case <-due:
			gathering = false
		case h := <-w.source.events():
			if _, seen := written[h.path]; !seen {
				order = append(order, h.path)
			}
			if written[h.path] = written[h.path] || h.written; due == nil {
				due = time.After(debounceDelay)
			}
		}
	}
	if _, anywhere := written["."]; anywhere || len(order) == maxEvents {
		// Events were lost. Folders may have moved and taken their watches along, so set up
		// all watches again.
		w.dropEvents()
		w.useEvents()
		w.tree.scan(".", w.tree.top)
		return
	}
	// In the order they came, so that a renamed folder gives up its watch before it takes a new one.
	for _, file := range order {
		w.tree.check(file, written[file])
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
