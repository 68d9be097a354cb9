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
	once sync.Once
	due  chan struct{}
}

// Halts receives once, when the command should be sent SIGTERM.
func (g *Gate) Halts() <-chan struct{} { return g.halt.due }

// refuse returns why, after it has halted a direct install. That starts no script
// meanwhile, since it is still waiting for this download. Behind a shell, a package
// manager is left alone: it would be killed with no chance to roll back.
func (g *Gate) refuse(why error) error {
	if g.DirectInstall {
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
