package vetting

import (
	"sync"
	"time"
)

// haltWait is how long a refused download waits for the command to end. npm
// notes the signal, and rolls back only once the download has its answer.
const haltWait = time.Second

// halt ends an install that was refused a package. Left alone, bun goes on to run
// the other packages' scripts, and so does every manager if the package was optional.
type halt struct {
	// wanted is guarded by the gate's mu.
	wanted bool
	once   sync.Once
	due    chan struct{}
}

// HaltOnRefusal makes the first refused download fire [Gate.Halts].
func (g *Gate) HaltOnRefusal() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.halt.wanted = true
}

// Halts receives once, when the command should be sent SIGTERM.
func (g *Gate) Halts() <-chan struct{} { return g.halt.due }

// refuse returns why, after a halt if one is wanted. The package manager starts no
// script meanwhile, since it is still waiting for this download.
func (g *Gate) refuse(why error) error {
	g.mu.Lock()
	wanted := g.halt.wanted
	g.mu.Unlock()
	if wanted {
		g.halt.once.Do(func() {
			g.awaitQuiet() // so that the report has all that is blocked
			g.halt.due <- struct{}{}
			select {
			case <-g.life.Done():
			case <-time.After(haltWait):
			}
		})
	}
	return why
}
