package cache

import (
	"errors"
	"fmt"
	"io/fs"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/hint"
)

func freeSpace(dir string) (int64, error) {
	var st unix.Statfs_t
	if err := unix.Statfs(dir, &st); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(st.Bavail) * int64(st.Bsize), nil //nolint:unconvert // The type of Bsize depends on the OS.
}

// checkSpace prepares the cache's folder, and fails unless it has room for need bytes.
func (c *Cache) checkSpace(need int64) error {
	if err := c.prepare(); err != nil {
		return err
	}
	// Sweep first: the leftovers of a killed build may be what fills the disk.
	if err := c.sweep(downloadLife); err != nil {
		return err
	}
	free, err := c.freeSpace(c.dir)
	if err == nil && free < need {
		return fmt.Errorf("%d MB free: %w", free/1e6, unix.ENOSPC)
	}
	return err
}

// explain adds a hint to an error that comes from a full or read-only cache folder.
func (c *Cache) explain(err error, what string, need int64) error {
	switch {
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		err = fmt.Errorf("%s needs %d MB in %s: %w", what, (need+1e6-1)/1e6, c.dir, err)
		return hint.Wrap(err, "free some space on that volume, or set FEND_CACHE to a folder on another")
	case hint.Of(err) == "" && (errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS)):
		err = fmt.Errorf("store %s in %s: %w", what, c.dir, err)
		return hint.Wrap(err, "set FEND_CACHE to a folder that you can write to")
	}
	return err
}
