// Package cache keeps the read-only layers that sandboxes are made of (guest
// images and runtime overlays) in a folder that several processes may share.
//
// [Cache.Ensure] returns a [Layer], building it first if need be. A layer is
// built in a staging folder and published by one rename, so a crash leaves
// nothing that looks usable. All locks are flocks, which end with their holder.
package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/fend-dev/fend/internal/hint"
)

const formatVersion = 1

// What the cache's folder holds.
const (
	formatFile   = "format"
	layersDir    = "layers"    // published layers, by ID
	downloadsDir = "downloads" // files of unfinished builds, by digest
	stagingDir   = "staging"   // work in progress, locked by its owner
	locksDir     = "locks"
)

// A Cache is an open cache folder. Its methods may be called from any goroutine.
type Cache struct {
	dir       string
	freeSpace func(dir string) (int64, error)
	// checked has the IDs of the layers whose unpacked folder is known to be whole.
	checked sync.Map
}

// Open returns the cache in dir. It writes nothing: the first build creates the folder.
func Open(dir string) (*Cache, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	c := &Cache{dir: dir, freeSpace: freeSpace}
	if _, err := c.checkFormat(); err != nil {
		return nil, err
	}
	return c, nil
}

func (c *Cache) path(parts ...string) string {
	return filepath.Join(c.dir, filepath.Join(parts...))
}

func (c *Cache) checkFormat() (marked bool, err error) {
	data, err := os.ReadFile(c.path(formatFile))
	// The file is empty while another process writes it, or after a crash then.
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return false, nil
	}
	if err != nil {
		return false, hint.Wrap(fmt.Errorf("open the cache: %w", err), "set FEND_CACHE to a folder that you own")
	}
	version, err := strconv.Atoi(strings.TrimSpace(string(data)))
	if err != nil || version < 1 {
		err := fmt.Errorf("%s does not hold a format version", c.path(formatFile))
		return false, hint.Wrap(err, "set FEND_CACHE to an empty folder")
	}
	if version > formatVersion {
		err := fmt.Errorf("the cache in %s has format %d, and this fend knows only %d", c.dir, version, formatVersion)
		return false, hint.Wrap(err, "upgrade fend, or set FEND_CACHE to another folder")
	}
	return true, nil
}

// prepare lays out the folder before the first write.
func (c *Cache) prepare() error {
	marked, err := c.checkFormat()
	if err != nil {
		return err
	}
	// The parent is usually fend's home, which is private.
	if err := os.MkdirAll(filepath.Dir(c.dir), 0o700); err != nil {
		return err
	}
	for _, dir := range []string{layersDir, downloadsDir, stagingDir, locksDir} {
		if err := os.MkdirAll(c.path(dir), 0o755); err != nil {
			return err
		}
	}
	if marked {
		return nil
	}
	return os.WriteFile(c.path(formatFile), fmt.Appendln(nil, formatVersion), 0o644)
}

// writeFile creates a file that all can read, and flushes it to the disk.
func writeFile(path string, write func(*os.File) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = errors.Join(f.Chmod(0o644), f.Sync())
	}
	return errors.Join(err, f.Close())
}

func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
