package sandbox

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// returnDelay is how long after the last command the helper gives memory back.
	returnDelay = 3 * time.Second
	// minToReturn is the least growth that is given back. Returning less would make every small command
	// fault its pages in again.
	minToReturn = 2 << 20
)

// A memoryReturner gives the helper's unused memory back to the system after commands have ended. Go would
// take minutes to do that by itself. Its zero value is ready.
type memoryReturner struct {
	mu    sync.Mutex
	timer *time.Timer
	// baseline is how much memory the helper held after it last gave some back.
	baseline uint64
}

// schedule gives memory back after returnDelay, unless it is called again before then.
func (r *memoryReturner) schedule() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
	}
	baseline := r.baseline
	r.timer = time.AfterFunc(returnDelay, func() {
		if heldMemory() < baseline+minToReturn {
			return
		}
		runtime.GC() // pools give up their buffers at the second collection
		debug.FreeOSMemory()
		r.mu.Lock()
		defer r.mu.Unlock()
		r.baseline = heldMemory()
	})
}

// heldMemory is the memory that Go has taken from the system and not given back.
func heldMemory() uint64 {
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() - samples[1].Value.Uint64()
}
