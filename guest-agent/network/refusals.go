//go:build linux

package network

import (
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
)

const (
	// serverWait is how long a port may refuse connections before that is reported. A command
	// may be waiting for its own server to start.
	serverWait = 5 * time.Second
	// maxRefused is how many ports are followed for one command.
	maxRefused = 64
)

// refusals tracks the ports of a namespace's localhost that have refused a connection and
// never accepted one. The kernel does not say who connected, so every command that was
// running is a candidate.
type refusals struct {
	// listening returns the namespace's listeners. catchUp processes the handshakes seen so far.
	listening func() (map[uint32]netip.AddrPort, error)
	catchUp   func()

	mu       sync.Mutex
	watchers []*watcher
	pending  map[uint16]*refusal
}

type watcher struct {
	report func(*api.RefusedPort)
	// settled has the ports that have accepted a connection, or were already reported.
	settled map[uint16]bool
	refused int
}

type refusal struct {
	callers []*watcher
	shared  bool
	timer   *time.Timer
}

// WatchRefusals reports the ports of localhost that refuse the command's connections. Call
// end when the command ends, with whether it failed.
func (h *HostPorts) WatchRefusals(report func(*api.RefusedPort)) (end func(failed bool)) {
	return h.space.refusals.watch(report)
}

func (r *refusals) watch(report func(*api.RefusedPort)) (end func(failed bool)) {
	w := &watcher{report: report, settled: map[uint16]bool{}}
	r.catchUp() // what came before is not this command's
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watchers = append(r.watchers, w)
	return func(failed bool) {
		r.catchUp()
		for _, refused := range r.leave(w, failed) {
			report(refused)
		}
	}
}

// leave removes w, and returns the refusals to attribute to it. If several commands are
// candidates, the first to fail gets the refusal, or else the last to end.
func (r *refusals) leave(w *watcher, failed bool) (own []*api.RefusedPort) {
	r.mu.Lock()
	defer r.mu.Unlock()
	isW := func(other *watcher) bool { return other == w }
	r.watchers = slices.DeleteFunc(r.watchers, isW)
	for _, port := range slices.Sorted(maps.Keys(r.pending)) {
		pending := r.pending[port]
		if !slices.Contains(pending.callers, w) {
			continue
		}
		if pending.callers = slices.DeleteFunc(pending.callers, isW); failed || len(pending.callers) == 0 {
			if r.forget(port); !r.listens(port) {
				own = append(own, &api.RefusedPort{Port: uint32(port), Shared: pending.shared})
			}
		}
	}
	return own
}

// answered records that the kernel accepted or refused one connection.
func (r *refusals) answered(port uint16, accepted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if accepted {
		for _, w := range r.watchers {
			w.settled[port] = true
		}
		r.forget(port)
		return
	}
	pending := r.pending[port]
	if pending == nil {
		pending = &refusal{}
	}
	for _, w := range r.watchers {
		if !w.settled[port] && w.refused < maxRefused && !slices.Contains(pending.callers, w) {
			w.refused++
			pending.callers = append(pending.callers, w)
		}
	}
	pending.shared = pending.shared || len(r.watchers) > 1
	if pending.timer == nil && len(pending.callers) > 0 {
		pending.timer = time.AfterFunc(serverWait, func() { r.expire(port, pending) })
		r.pending[port] = pending
	}
}

func (r *refusals) expire(port uint16, pending *refusal) {
	r.mu.Lock()
	var callers []*watcher
	if r.pending[port] == pending {
		for _, w := range pending.callers {
			w.settled[port] = true
		}
		if r.forget(port); !r.listens(port) {
			callers = pending.callers
		}
	}
	r.mu.Unlock()
	// Without the lock, since a report waits for the command's slow reader.
	for i, w := range callers {
		w.report(&api.RefusedPort{Port: uint32(port), Shared: pending.shared, Repeated: i > 0})
	}
}

func (r *refusals) forget(port uint16) {
	if pending := r.pending[port]; pending != nil {
		pending.timer.Stop()
		delete(r.pending, port)
	}
}

func (r *refusals) listens(port uint16) bool {
	listeners, _ := r.listening()
	return slices.ContainsFunc(slices.Collect(maps.Values(listeners)), func(l netip.AddrPort) bool { return l.Port() == port })
}
