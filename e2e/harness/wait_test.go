package harness

import (
	"testing"
	"time"
)

func TestAWaitEndsSoonOnlyOnAQuietMachine(t *testing.T) {
	for name, c := range map[string]struct{ busyFor, want time.Duration }{
		"quiet":           {0, quietLimit + time.Second},
		"busy, then not":  {2 * time.Minute, 2*time.Minute + quietLimit + time.Second},
		"busy throughout": {time.Hour, busyLimit + time.Second},
	} {
		var passed time.Duration
		hung := hangDetector(func() time.Time { return time.Time{}.Add(passed) }, func() time.Duration { return min(passed, c.busyFor) + passed/10 })
		for !hung() {
			passed += time.Second
		}
		if passed != c.want {
			t.Errorf("%s: gave up after %v, want %v", name, passed, c.want)
		}
	}
}
