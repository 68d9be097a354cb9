package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// downloadLife is how long the downloads of an interrupted build wait for the next.
const downloadLife = 24 * time.Hour

// ownName matches every name that the cache creates in its subfolders. Nothing else is ever
// removed, in case FEND_CACHE is a folder with the user's own "Downloads".
var ownName = regexp.MustCompile(`^([0-9a-f]{32}|[0-9a-f]{64}|fend-stage-[0-9]+|.+\.(fend-lock|derived))$`)

// Reclaim removes the layers that nobody holds and that are superseded, damaged
// or were last used more than unusedFor ago, and what interrupted builds left.
func (c *Cache) Reclaim(unusedFor time.Duration) error {
	if marked, err := c.checkFormat(); !marked {
		return err
	}
	// Listed first, so that a layer published meanwhile is not taken for damaged.
	entries, err := ownEntries(c.path(layersDir))
	errs := []error{err}
	current := c.current()
	for _, entry := range entries {
		keepFor := unusedFor
		if !current[entry.Name()] {
			keepFor = 0
		}
		errs = append(errs, c.removeLayer(entry.Name(), keepFor))
	}
	return errors.Join(append(errs, c.sweep(min(unusedFor, downloadLife)))...)
}

// current returns the IDs of the layers that are not superseded. For each name, those are
// the newest, the newest that is usable, and the newest that is good, which are usually the
// same layer.
func (c *Cache) current() map[string]bool {
	rank := map[State]int{Failed: 1, OnTrial: 2, Good: 3}
	ids, best := map[string]bool{}, map[string]int{}
	for _, m := range c.manifests() {
		if rank[m.State] > best[m.Name] {
			ids[m.ID], best[m.Name] = true, rank[m.State]
		}
	}
	return ids
}

func (c *Cache) removeLayer(id string, unusedFor time.Duration) error {
	dir := c.path(layersDir, id)
	return ifIdle(dir, func() error {
		manifest := filepath.Join(dir, manifestFile)
		if usedWithin(manifest, unusedFor) {
			return nil
		}
		// The manifest goes first, so that no half-removed layer looks whole.
		if err := os.RemoveAll(manifest); err != nil {
			return err
		}
		return os.RemoveAll(dir)
	})
}

// sweep removes the work of processes that died, and downloads older than keepFor.
func (c *Cache) sweep(keepFor time.Duration) error {
	return errors.Join(
		removeUnused(c.path(stagingDir), 0),
		removeUnused(c.path(locksDir), 0),
		removeUnused(c.path(downloadsDir), keepFor),
	)
}

func removeUnused(dir string, unusedFor time.Duration) error {
	entries, err := ownEntries(dir)
	for _, entry := range entries {
		err = errors.Join(err, removeIfIdle(filepath.Join(dir, entry.Name()), unusedFor))
	}
	return err
}

func removeIfIdle(path string, unusedFor time.Duration) error {
	return ifIdle(path, func() error {
		if usedWithin(path, unusedFor) {
			return nil
		}
		return os.RemoveAll(path)
	})
}

// ifIdle runs work under path's lock, unless someone holds it.
func ifIdle(path string, work func() error) error {
	held, err := tryLock(path, os.O_RDONLY, unix.LOCK_EX)
	if errors.Is(err, errBusy) || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer held.Close()
	return work()
}

func usedWithin(path string, d time.Duration) bool {
	info, err := os.Stat(path)
	return err == nil && d > 0 && time.Since(info.ModTime()) < d
}

func ownEntries(dir string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return slices.DeleteFunc(entries, func(e fs.DirEntry) bool { return !ownName.MatchString(e.Name()) }), err
}
