package cache

import (
	"sync"
	"time"

	"github.com/fend-dev/fend/internal/facts"
)

// Progress is an update on a long job: how far a step is, or else a notice. A callback that
// takes these is called by one goroutine at a time, and may be nil.
type Progress struct {
	Step facts.Step
	// Done and Total are bytes. Total is 0 if it is unknown.
	Done, Total int64
	// Notice is a line for the user to read, and comes with no Step.
	Notice facts.Fact
}

// Notify reports a notice.
func Notify(report func(Progress), notice facts.Fact) {
	if report != nil {
		report(Progress{Notice: notice})
	}
}

const reportInterval = 100 * time.Millisecond

// A Meter counts the bytes of one step, from any goroutine, and reports them
// at a pace fit for a display. A nil Meter does nothing.
type Meter struct {
	report func(Progress)

	mu       sync.Mutex
	progress Progress
	reported time.Time
}

// NewMeter reports that a step has begun.
func NewMeter(report func(Progress), step facts.Step, total int64) *Meter {
	if report == nil {
		return nil
	}
	m := &Meter{report: report, progress: Progress{Step: step, Total: total}}
	m.Add(0)
	return m
}

// Add counts n bytes. A negative n takes back bytes that must be done again.
func (m *Meter) Add(n int64) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.progress.Done += n
	finished := n > 0 && m.progress.Done == m.progress.Total
	if finished || time.Since(m.reported) >= reportInterval {
		m.reported = time.Now()
		m.report(m.progress)
	}
}

// Write counts the bytes of p.
func (m *Meter) Write(p []byte) (int, error) {
	m.Add(int64(len(p)))
	return len(p), nil
}
