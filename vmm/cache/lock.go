package cache

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/facts"
)

const lockPoll = 25 * time.Millisecond

var errBusy = errors.New("in use by another process")

// tryLock opens a file or folder and takes a flock on it, which closing it
// drops. It fails with errBusy if someone else is in the way.
func tryLock(path string, flag, how int) (*os.File, error) {
	f, err := os.OpenFile(path, flag, 0o644)
	if err != nil {
		return nil, err
	}
	err = unix.Flock(int(f.Fd()), how|unix.LOCK_NB)
	if err == nil && isAt(f, path) {
		return f, nil
	}
	_ = f.Close()
	if err == nil || errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
		return nil, errBusy
	}
	return nil, &fs.PathError{Op: "lock", Path: path, Err: err}
}

// isAt reports whether f is still at path. The last holder of its lock may have removed it.
func isAt(f *os.File, path string) bool {
	held, err := f.Stat()
	if err != nil {
		return false
	}
	current, err := os.Stat(path)
	return err == nil && os.SameFile(held, current)
}

// lock is tryLock that waits. It polls, since a blocking flock cannot be cancelled.
func lock(ctx context.Context, path string, flag, how int) (*os.File, error) {
	for {
		f, err := tryLock(path, flag, how)
		if !errors.Is(err, errBusy) {
			return f, err
		}
		if err := sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
}

// exclusively runs work under a lock of that name, which excludes other processes too.
func (c *Cache) exclusively(ctx context.Context, name, what string, report func(Progress), work func() error) error {
	path := c.path(locksDir, name+".fend-lock")
	held, err := tryLock(path, os.O_RDWR|os.O_CREATE, unix.LOCK_EX)
	if errors.Is(err, errBusy) {
		NewMeter(report, facts.WaitingFor(what), 0)
		held, err = lock(ctx, path, os.O_RDWR|os.O_CREATE, unix.LOCK_EX)
	}
	if err != nil {
		return err
	}
	defer func() {
		_ = os.Remove(path)
		_ = held.Close()
	}()
	return work()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
