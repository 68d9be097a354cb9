//go:build linux

package workspace

import (
	"fmt"
	"sync"
	"time"
)

const (
	// hearingPause lets events gather, most of which are the filter's own.
	hearingPause = 50 * time.Millisecond
	// settling is how long a lookup that was under way may take to land in the cache.
	settling = time.Second
)

// A revoker ends the kernel's trust in node_modules: all of it when the host has
// changed anything there, and the brief trust whenever a command starts.
type revoker struct {
	*replayer

	mu sync.Mutex
	// owed says that all trust must end, and has not yet.
	owed bool
	// again repeats the last revocation of all trust, if commands were running.
	again *time.Timer
}

// listen returns when the mount is gone, and closes the marks.
func (r *revoker) listen(m *marks) {
	woken := make(chan struct{})
	go func() {
		<-r.ended
		m.wake()
		close(woken)
	}()
	for {
		m.wait()
		select {
		case <-r.ended:
			<-woken
			r.mu.Lock()
			defer r.mu.Unlock()
			m.close()
			r.nodes.marks, r.owed = nil, false
			return
		default:
		}
		_ = r.catchUp(false) // it stays owed, so the next command will not start
		time.Sleep(hearingPause)
	}
}

// catchUp leaves nothing trusted that the host is known to have changed, and with
// starting nothing that it may have.
func (r *revoker) catchUp(starting bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.nodes.marks != nil && r.nodes.marks.changed() {
		r.owed = true
		if r.commands.busy() {
			r.repeatLater()
		}
	}
	if !r.owed && !starting {
		return nil
	}
	if r.owed {
		r.renaming.Lock()
		r.nodes.marks.clear()
		r.nodes.unmarkAll()
		r.renaming.Unlock()
	}
	if err := r.enforce(r.nodes.revoke(r.owed)); err != nil {
		return fmt.Errorf("drop what is cached of the project: %w", err)
	}
	r.owed = false
	return nil
}

func (r *revoker) repeatLater() {
	if r.again != nil {
		r.again.Stop()
	}
	r.again = time.AfterFunc(settling, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if m := r.nodes.marks; m != nil {
			r.owed = true
			m.wake()
		}
	})
}

// enforce does not use FUSE's own message for dropping a name. That waits for a
// lock which a command holds during a request, so a killed agent could never end.
func (r *revoker) enforce(revoked revocation) (err error) {
	if revoked.names && !r.onThread(func() { err = r.dropNames(revoked.open) }) {
		return errUnmounted
	}
	for _, n := range revoked.attrs {
		r.dropAttr(n)
	}
	return err
}

// dropNames makes the kernel forget the names that are not in use, and look up
// the open files again. A folder's name may stay, since each use is checked.
func (r *replayer) dropNames(open []string) error {
	if err := remount(r.root); err != nil {
		return err
	}
	for _, rel := range open {
		r.at(rel, func(at spot) { r.store.lookUpAgain(at.dir, at.base) })
	}
	return nil
}
