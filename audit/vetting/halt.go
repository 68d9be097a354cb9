package vetting

import (
	"sync"
	"time"
)

// haltWait is how long a refused download waits for the command to end. The wait must be short, since npm
// acts on the signal and rolls back only after the download has been answered.
const haltWait = time.Second

// A halt stops an install that was refused a package. Otherwise bun would go on to run the
// other packages' scripts, and so would every package manager if the package was optional.
type halt struct {
	once   sync.Once
	signal chan struct{}
}

// Halts returns a channel that receives once, when the command should be sent SIGTERM.
func (d *DownloadAuditor) Halts() <-chan struct{} { return d.halt.signal }

// refuse halts a direct install, and returns why. The install starts no script meanwhile,
// since it is still waiting for this download. A package manager that runs behind a shell is
// not halted, because it would be killed with no chance to roll back.
func (d *DownloadAuditor) refuse(why error) error {
	if d.DirectInstall {
		d.halt.once.Do(func() {
			d.waitForDownloadPause() // so that the report has all that is blocked
			d.halt.signal <- struct{}{}
			select {
			case <-d.life.Done():
			case <-time.After(haltWait):
			}
		})
	}
	return why
}
