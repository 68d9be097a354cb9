package link

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/fend-dev/fend/api"
)

// pollInterval is how often to dial when the helper's folders cannot be watched.
const pollInterval = 3 * time.Second

// A startWatcher waits for a sign that a helper has started. Any change in the helper's folders
// counts: kqueue reports nothing about a socket, but a helper writes to its log as soon as it listens.
type startWatcher struct{ watcher *fsnotify.Watcher }

func watchForHelper(paths api.Paths) startWatcher {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return startWatcher{}
	}
	if errors.Join(watcher.Add(paths.Home), watcher.Add(filepath.Dir(paths.Socket))) != nil {
		watcher.Close()
		return startWatcher{}
	}
	return startWatcher{watcher}
}

// wait returns at the next change, or at once if the watcher has been closed.
func (a startWatcher) wait(ctx context.Context) {
	if a.watcher == nil {
		select {
		case <-ctx.Done():
		case <-time.After(pollInterval):
		}
		return
	}
	select {
	case <-ctx.Done():
	case <-a.watcher.Events:
	case <-a.watcher.Errors: //nolint:errcheck // events were lost, and one may have been the sign
	}
}

func (a startWatcher) close() {
	if a.watcher != nil {
		a.watcher.Close()
	}
}
