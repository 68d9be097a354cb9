//go:build cgo

package replica

import (
	"path/filepath"
	"time"

	"github.com/fsnotify/fsevents"
)

// rescanFlags are the flags after which anything may have changed.
const rescanFlags = fsevents.MustScanSubDirs | fsevents.KernelDropped | fsevents.UserDropped | fsevents.RootChanged

// events says which folders have changed, from one stream for the whole project.
type events struct {
	stream  *fsevents.EventStream
	top     *folder
	changed changedPaths
	// A send on caughtUp returns once the receiver has finished its current batch.
	caughtUp, closed chan struct{}
}

func newEvents(dir string, top *folder) *events {
	e := &events{top: top, changed: changedPaths{project: dir}, caughtUp: make(chan struct{}), closed: make(chan struct{})}
	e.stream = &fsevents.EventStream{
		Paths: []string{dir}, Events: make(chan []fsevents.Event), Latency: 50 * time.Millisecond,
		Flags: fsevents.FileEvents | fsevents.NoDefer | fsevents.WatchRoot,
	}
	if e.stream.Start() != nil {
		return nil
	}
	go e.receive()
	return e
}

func (e *events) receive() {
	for {
		select {
		case <-e.closed:
			return
		case <-e.caughtUp:
		case batch := <-e.stream.Events:
			for _, event := range batch {
				e.changed.add(filepath.Join("/", event.Path), event.Flags&rescanFlags != 0)
			}
		}
	}
}

func (e *events) watch(*folder, int) bool { return true }
func (e *events) unwatch(*folder)         {}

// collect invalidates the folders that have changed.
func (e *events) collect() {
	e.stream.Flush(true)
	e.caughtUp <- struct{}{}
	e.changed.apply(e.top)
}

func (e *events) close() {
	e.stream.Stop() // before the receiver ends, since its callback blocks
	close(e.closed)
}
