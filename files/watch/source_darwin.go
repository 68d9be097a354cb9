//go:build cgo

package watch

import (
	"path/filepath"
	"time"

	"github.com/fsnotify/fsevents"

	"github.com/fend-dev/fend/internal/facts"
)

const eventsRemedy = facts.AskForPolling

// rescanFlags are the flags after which anything may have changed.
const rescanFlags = fsevents.MustScanSubDirs | fsevents.KernelDropped | fsevents.UserDropped | fsevents.RootChanged

// fsEvents watches a whole tree with one stream. root has no symlinks in it.
type fsEvents struct {
	root            string
	stream          *fsevents.EventStream
	out             chan pathEvent
	closing, closed chan struct{}
}

func newSource(root string) (source, error) {
	s := &fsEvents{root: root, out: make(chan pathEvent), closing: make(chan struct{}), closed: make(chan struct{})}
	s.stream = &fsevents.EventStream{
		Paths: []string{root}, Events: make(chan []fsevents.Event), Latency: 50 * time.Millisecond,
		Flags: fsevents.FileEvents | fsevents.NoDefer | fsevents.WatchRoot,
	}
	if err := s.stream.Start(); err != nil {
		return nil, err
	}
	go s.translate()
	return s, nil
}

// translate converts FSEvents to pathEvents. It keeps draining while the stream stops, since
// the stream's callback would otherwise block.
func (s *fsEvents) translate() {
	for {
		select {
		case <-s.closed:
			return
		case events := <-s.stream.Events:
			for _, event := range events {
				// Flags are merged over time, so ItemModified does not mean a new write.
				path, err := filepath.Rel(s.root, filepath.Join("/", event.Path))
				if err != nil || event.Flags&rescanFlags != 0 {
					path = "."
				}
				select {
				case s.out <- pathEvent{path: path}:
				case <-s.closing:
				}
			}
		}
	}
}

func (s *fsEvents) add(string) error         { return nil }
func (s *fsEvents) remove(string)            {}
func (s *fsEvents) events() <-chan pathEvent { return s.out }

func (s *fsEvents) close() {
	close(s.closing)
	s.stream.Stop()
	close(s.closed)
}
