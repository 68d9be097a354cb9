//go:build linux

package shares

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func newCache(descriptors int) (c *Cache, trims *int) {
	c, trims = &Cache{}, new(int)
	c.drops = append(c.drops, func() { *trims++ })
	c.SetLimit(descriptors)
	return c, trims
}

func TestNewNamesBringATrimAndKnownOnesDoNot(t *testing.T) {
	for descriptors, want := range map[int]int{0: 0, 200: 1, 1000: 0} {
		c, trims := newCache(descriptors)
		for i := range 60 {
			for range 3 {
				c.Use(3, fmt.Sprintf("src/%d/index.js", i))
			}
		}
		if *trims != want {
			t.Errorf("121 names and %d descriptors: %d trims, want %d", descriptors, *trims, want)
		}
	}
}

func TestALowerLimitTrimsAtOnce(t *testing.T) {
	c, trims := newCache(100)
	c.Use(3, "a/b")
	c.Use(4, "a/b")
	if c.SetLimit(8); *trims != 0 {
		t.Fatal("four names fit eight descriptors")
	}
	if c.SetLimit(6); *trims != 1 {
		t.Error("four names do not fit six descriptors")
	}
}

func TestACallIsRepeatedUntilTheHostHasADescriptor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, trims := newCache(100)
		answers := []error{unix.EMFILE, unix.ENFILE, unix.ENOENT}
		if err := c.Retry(func() error { return answers[*trims] }); !errors.Is(err, unix.ENOENT) {
			t.Fatalf("got %v", err)
		}
		wait := func() time.Duration {
			start := time.Now()
			if err := c.Retry(func() error { return unix.EMFILE }); !errors.Is(err, unix.EMFILE) {
				t.Fatalf("got %v", err)
			}
			return time.Since(start)
		}
		if first, second := wait(), wait(); first < maxForgetWait || second > time.Millisecond {
			t.Errorf("while open files have all descriptors, calls wait %v and %v", first, second)
		}
		if time.Sleep(fullTime); wait() < maxForgetWait {
			t.Error("a later call did not wait")
		}
	})
}
