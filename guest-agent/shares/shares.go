//go:build linux

// Package shares bounds what a VM's kernel caches of the host's folders. Apple's
// file server holds a descriptor for each cached file, and a Mac has few.
package shares

import (
	"errors"
	"hash/maphash"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// The kernel sends the host FORGET messages for dropped files in the background, and does
	// not say when it is done. maxForgetWait is the longest to wait for that.
	maxForgetWait = 2 * time.Second
	// forgetTime is a generous estimate of the time for one file's FORGET.
	forgetTime = 200 * time.Microsecond
	// fullTime is how long Retry stops waiting after a wait has not helped. Open files hold
	// the descriptors then, and their program should get its error at once.
	fullTime = 10 * time.Second
)

// Kernel is the cache of the guest's kernel.
var Kernel Cache

// A Cache counts the names that the kernel may have cached of some mounts, and drops them at
// a limit. With no limit it does nothing.
type Cache struct {
	limit atomic.Int64

	mu    sync.Mutex
	drops []func()
	// names has the hash of each path that was used since the last trim.
	names             map[uint64]struct{}
	trimmed, gaveUpAt time.Time
	// dropped is how many names the last trim may have dropped.
	dropped int
}

var seed = maphash.MakeSeed()

// Add registers a mount, by a descriptor of its root.
func (c *Cache) Add(root int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drops = append(c.drops, func() { _ = DropNames(root) }) // the next trim tries again
}

// SetLimit says how many of the host's descriptors all the mounts may take, or with
// 0 any number. Half are for cached names. The rest are for open files, such as the layers' images.
func (c *Cache) SetLimit(descriptors int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.limit.Store(int64(descriptors+1) / 2); descriptors > 0 && len(c.names) > int(c.limit.Load()) {
		c.trim()
	}
}

// Use counts each name in the path rel below root, and trims first if the cache is full.
// Call it before the lookup.
func (c *Cache) Use(root int, rel string) {
	limit := int(c.limit.Load())
	if limit == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.names) >= limit {
		c.trim()
	}
	if c.names == nil {
		c.names = map[uint64]struct{}{}
	}
	for end := len(rel); end > 0; end = strings.LastIndexByte(rel[:end], '/') {
		key := maphash.String(seed, rel[:end]) + uint64(root)
		if _, counted := c.names[key]; counted {
			return
		}
		c.names[key] = struct{}{}
	}
}

// Trim drops every name that is not in use.
func (c *Cache) Trim() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.trim()
}

func (c *Cache) trim() {
	for _, drop := range c.drops {
		drop()
	}
	if len(c.names) > 0 {
		c.trimmed, c.dropped = time.Now(), len(c.names)
	}
	clear(c.names)
}

// Release trims, and waits for the host to close its descriptors. Call it before the VM is
// paused, which may be for long.
func (c *Cache) Release() {
	if c.limit.Load() == 0 {
		return
	}
	c.mu.Lock()
	c.trim()
	doneAt := c.trimmed.Add(min(time.Duration(c.dropped)*forgetTime, maxForgetWait))
	c.mu.Unlock()
	time.Sleep(time.Until(doneAt))
}

// Exhausted reports whether err says that the host had no descriptor.
func Exhausted(err error) bool { return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) }

// Retry makes a system call. While that fails because the host is out of descriptors, it
// trims and tries again.
func (c *Cache) Retry(call func() error) error {
	err := call()
	if err == nil || !Exhausted(err) || c.limit.Load() == 0 {
		return err
	}
	c.mu.Lock()
	full := time.Since(c.gaveUpAt) < fullTime
	c.mu.Unlock()
	for pause := time.Millisecond; ; pause *= 2 {
		c.Trim()
		time.Sleep(pause)
		if err = call(); !Exhausted(err) || full {
			return err
		}
		if 2*pause >= maxForgetWait {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.gaveUpAt = time.Now()
			return err
		}
	}
}

// DropNames makes the kernel forget the names of one mount that are not in use.
// Every remount does that, and this one changes no option.
func DropNames(root int) error {
	mount, err := unix.Fspick(root, "", unix.FSPICK_EMPTY_PATH|unix.FSPICK_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return unix.FsconfigReconfigure(mount)
}
