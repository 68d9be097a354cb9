package watch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/fsnotify/fsnotify"

	"github.com/fend-dev/fend/internal/facts"
)

const eventsRemedy = facts.RaiseInotifyWatches

// inotify takes a watch for each folder.
type inotify struct {
	root    string
	watcher *fsnotify.Watcher
	// watchesLeft is how many more watches this project may have.
	watchesLeft int
	out         chan pathEvent
	done        chan struct{}
}

func newSource(root string) (source, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, err
	}
	s := &inotify{root: root, watcher: watcher, watchesLeft: maxWatches(), out: make(chan pathEvent), done: make(chan struct{})}
	go s.translate()
	return s, nil
}

// maxWatches leaves most of the user's watches to their editor.
func maxWatches() int {
	text, _ := os.ReadFile("/proc/sys/fs/inotify/max_user_watches")
	limit, _ := strconv.Atoi(strings.TrimSpace(string(text)))
	return max(limit/4, 2048)
}

func (s *inotify) translate() {
	for {
		var h pathEvent
		select {
		case event := <-s.watcher.Events:
			h.path, _ = filepath.Rel(s.root, event.Name)
			h.written = event.Has(fsnotify.Write)
		case <-s.watcher.Errors: //nolint:errcheck // whatever it is, events were lost
			h.path = "."
		case <-s.done:
			return
		}
		select {
		case s.out <- h:
		case <-s.done:
			return
		}
	}
}

func (s *inotify) add(dir string) error {
	if s.watchesLeft <= 0 {
		return fmt.Errorf("it has more than %d folders", maxWatches())
	}
	s.watchesLeft--
	err := s.watcher.Add(filepath.Join(s.root, dir))
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.ENOMEM) {
		return errors.New("the system has no watches left")
	}
	return nil // any other failure is a folder that is gone or unreadable
}

func (s *inotify) remove(dir string) {
	s.watchesLeft++
	_ = s.watcher.Remove(filepath.Join(s.root, dir)) // a deleted folder's watch has gone by itself
}

func (s *inotify) events() <-chan pathEvent { return s.out }

func (s *inotify) close() {
	close(s.done)
	s.watcher.Close()
}
