package mirror

import (
	"sync/atomic"
	"time"

	"github.com/fend-dev/fend/internal/panics"
)

const (
	// hostInterval is how often running commands get the host's changes.
	hostInterval = 200 * time.Millisecond
	// The commands' own changes are copied to the host at an interval that doubles while
	// changes keep coming, so that a dev server's cache costs little.
	minGuestInterval, maxGuestInterval = 2 * time.Second, time.Minute
)

// A poller syncs the two sides periodically while commands run. Mirror.mu guards it.
type poller struct {
	// These are counted down without the mutex, so that a command's end waits for no copy.
	commands, installs atomic.Int32
	// timer is nil while there is no command.
	timer         *time.Timer
	guestInterval time.Duration
	guestDue      time.Time
}

func (m *Mirror) startPolling(install bool) (leave func()) {
	if m.commands.Add(1); install {
		m.installs.Add(1)
	}
	if m.timer == nil {
		m.timer = time.AfterFunc(hostInterval, panics.Guard(m.life, m.poll))
		m.guestInterval, m.guestDue = minGuestInterval, time.Now().Add(minGuestInterval)
	}
	return func() {
		if m.commands.Add(-1); install {
			m.installs.Add(-1)
		}
	}
}

// poll syncs the two sides if that is due. It copies nothing during an install, whose files
// are of no use until it ends.
func (m *Mirror) poll() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.commands.Load() == 0 || m.life.Err() != nil {
		m.timer = nil
		return
	}
	wait := hostInterval
	defer func() { m.timer.Reset(wait) }()
	if m.installs.Load() > 0 || len(m.folders) == 0 {
		return
	}
	start, failed := time.Now(), m.outOfSync
	_ = m.scan(host) // the sync meets the same error
	// Where no event says what has changed, a large tree must not take a whole CPU.
	wait = max(wait, 10*time.Since(start))
	if (!m.outOfSync || failed) && start.Before(m.guestDue) {
		return
	}
	wrote, err := m.sync()
	if m.warn(err); wrote || err != nil {
		m.guestInterval = min(2*m.guestInterval, maxGuestInterval)
	} else {
		m.guestInterval = max(m.guestInterval/2, minGuestInterval)
	}
	m.guestDue = time.Now().Add(m.guestInterval)
}
