package harness

import (
	"context"
	"fmt"
	"os"
	"testing"
	"time"
)

// A wait has two limits. Both are for catching a hang, never for timing.
const (
	// quietLimit ends a wait once the machine has done next to nothing for that
	// long. It is longer than the timeouts of fend's that tests wait out.
	quietLimit = 45 * time.Second
	// busyLimit ends it on a machine that is working, as an emulated VM keeps it.
	busyLimit = 8 * time.Minute
)

// Eventually waits until condition holds.
func Eventually(t *testing.T, what string, condition func() bool) {
	t.Helper()
	if !Await(condition) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// Context ends with the test, or once the test seems to hang.
func Context(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		awaitClosed(ctx.Done())
	}()
	return ctx
}

// Await waits until condition holds, and reports false if it gave up.
func Await(condition func() bool) bool {
	hung := hangDetector(time.Now, busyTime)
	for pause := time.Millisecond; !condition(); pause = min(2*pause, 100*time.Millisecond) {
		if hung() {
			return false
		}
		time.Sleep(pause)
	}
	return true
}

// awaitClosed reports whether done was closed before the wait counted as a hang.
func awaitClosed(done <-chan struct{}) bool {
	for hung := hangDetector(time.Now, busyTime); !hung(); {
		select {
		case <-done:
			return true
		case <-time.After(time.Second):
		}
	}
	return false
}

// hangDetector returns a function that reports whether the wait which begins now has reached a limit.
func hangDetector(now func() time.Time, busy func() time.Duration) func() bool {
	start := now()
	quietSince, busyBefore := start, busy()
	return func() bool {
		quiet := now().Sub(quietSince)
		if quiet < time.Second {
			return false
		}
		// Polling for a condition takes less than a third of one CPU.
		if busyNow := busy(); busyNow-busyBefore > quiet/3 {
			quietSince, busyBefore, quiet = now(), busyNow, 0
		}
		return quiet > quietLimit || now().Sub(start) > busyLimit
	}
}

// busyTime is how long the machine's CPUs have worked or waited for a disk, in all.
func busyTime() time.Duration {
	var user, nice, system, idle, disk, interrupts, softInterrupts, stolen int64
	stat, _ := os.ReadFile("/proc/stat")
	if _, err := fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &disk, &interrupts, &softInterrupts, &stolen); err != nil {
		return time.Duration(time.Now().UnixNano()) // a machine that does not say counts as busy
	}
	const tick = 10 * time.Millisecond
	return time.Duration(user+nice+system+disk+interrupts+softInterrupts+stolen) * tick
}
