//go:build cgo

package watch

import (
	"path/filepath"
	"time"

	"github.com/fsnotify/fsevents"
)

const eventsRemedy = "say `--watch polling` to poll without this notice"

// lostTrack are the flags after which anything may have changed.
const lostTrack = fsevents.MustScanSubDirs | fsevents.KernelDropped | fsevents.UserDropped | fsevents.RootChanged

// fsEvents watches a whole tree with one stream. root has no symlinks in it.
type fsEvents struct {
	root            string
	stream          *fsevents.EventStream
	out             chan hint
	closing, closed chan struct{}
}

func newSource(root string) (source, error) {
	s := &fsEvents{root: root, out: make(chan hint), closing: make(chan struct{}), closed: make(chan struct{})}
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

// translate goes on draining while the stream stops, since its callback blocks.
func (s *fsEvents) translate() {
	for {
		select {
		case <-s.closed:
			return
		case events := <-s.stream.Events:
			for _, event := range events {
				// Flags are merged over time, so ItemModified does not mean a new write.
				path, err := filepath.Rel(s.root, filepath.Join("/", event.Path))
				if err != nil || event.Flags&lostTrack != 0 {
					path = "."
				}
				select {
				case s.out <- hint{path: path}:
				case <-s.closing:
				}
			}
		}
	}
}

func (s *fsEvents) add(string) error   { return nil }
func (s *fsEvents) remove(string)      {}
func (s *fsEvents) hints() <-chan hint { return s.out }

func (s *fsEvents) close() {
	close(s.closing)
	s.stream.Stop()
	close(s.closed)
}
