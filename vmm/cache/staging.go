package cache

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A staging is a folder for work in progress. Its lock keeps it from being swept, and stays
// with it through a rename.
type staging struct {
	dir  string
	held *os.File
}

func (c *Cache) newStaging() (*staging, error) {
	for {
		dir, err := os.MkdirTemp(c.path(stagingDir), "fend-stage-")
		if err != nil {
			return nil, err
		}
		held, err := tryLock(dir, os.O_RDONLY, unix.LOCK_SH)
		if errors.Is(err, errBusy) || errors.Is(err, fs.ErrNotExist) {
			continue // A sweep came between the two calls.
		}
		if err != nil {
			return nil, err
		}
		return &staging{dir, held}, nil
	}
}

// TempDir returns an empty folder on the cache's volume, so it can hold hard links to
// layers. If this process dies before it calls remove, [Cache.Reclaim] removes the folder.
func (c *Cache) TempDir() (dir string, remove func(), err error) {
	staging, err := c.newStaging()
	if err != nil {
		return "", nil, err
	}
	return staging.dir, staging.discard, nil
}

// discard removes what is left of the folder. If that fails, a later sweep does it.
func (s *staging) discard() {
	_ = os.RemoveAll(s.dir)
	_ = s.held.Close()
}
