package registry

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/fend-dev/fend/internal/hint"
)

const (
	formatVersion = 1
	formatFile    = "format"
	entriesDir    = "entries"
	partsDir      = "parts"

	// Each trim frees 1/trimDivisor of the cache, so that trims are rare. Each other process
	// that shares the folder can overfill it by as much.
	trimDivisor = 16
	// An unfinished file that has not grown for this long has lost its writer.
	abandonedAfter = time.Hour
)

// ErrNewerCache is for a folder that a later version of fend has written.
var ErrNewerCache = errors.New("it was written by a newer version of fend")

// prepare makes the folder ready for writing, unless it has another format.
func (c *Cache) prepare() error {
	text, err := os.ReadFile(filepath.Join(c.dir, formatFile))
	// A crash can leave the file empty.
	missing := errors.Is(err, fs.ErrNotExist) || (err == nil && len(text) == 0)
	if missing {
		err = nil
	} else if err == nil {
		switch version, _ := strconv.Atoi(strings.TrimSpace(string(text))); {
		case version > formatVersion:
			return hint.Wrap(fmt.Errorf("tarball cache %s: %w", c.dir, ErrNewerCache), "upgrade fend, or set FEND_CACHE to another folder")
		case version != formatVersion:
			err = errors.New("its format is unknown")
		}
	}
	if err == nil {
		err = errors.Join(os.MkdirAll(filepath.Join(c.dir, entriesDir), 0o700), os.MkdirAll(filepath.Join(c.dir, partsDir), 0o700))
	}
	if err == nil && missing {
		err = c.writeFormat()
	}
	if err != nil {
		return hint.Wrap(fmt.Errorf("tarball cache %s: %w", c.dir, err), "delete that folder, or set FEND_CACHE to one that you can write")
	}
	return nil
}

// writeFormat may run in several processes at once.
func (c *Cache) writeFormat() error {
	file, err := os.CreateTemp(filepath.Join(c.dir, partsDir), "")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, formatVersion)
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(c.dir, formatFile))
}

// added counts a new entry, and trims the folder when that is due.
func (c *Cache) added(size int64) error {
	c.trimming.Lock()
	defer c.trimming.Unlock()
	if c.room -= size; c.room >= 0 {
		return nil
	}
	c.room = c.maxSize / trimDivisor
	return c.trim(c.maxSize - c.room)
}

// trim removes abandoned files, and the least recently used entries beyond keep bytes. A
// reader that has one of them open can still finish.
func (c *Cache) trim(keep int64) error {
	var errs []error
	remove := func(dir string, file fs.FileInfo) {
		if err := os.Remove(filepath.Join(c.dir, dir, file.Name())); !errors.Is(err, fs.ErrNotExist) {
			errs = append(errs, err)
		}
	}
	parts, partsErr := c.list(partsDir)
	for _, part := range parts {
		if time.Since(part.ModTime()) > abandonedAfter {
			remove(partsDir, part)
		}
	}
	entries, entriesErr := c.list(entriesDir)
	slices.SortFunc(entries, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, entry := range entries {
		if keep -= entry.Size(); keep < 0 {
			remove(entriesDir, entry)
		}
	}
	return errors.Join(append(errs, partsErr, entriesErr)...)
}

func (c *Cache) list(dir string) ([]fs.FileInfo, error) {
	found, err := os.ReadDir(filepath.Join(c.dir, dir))
	files := make([]fs.FileInfo, 0, len(found))
	for _, entry := range found {
		// Another process may have removed it just now.
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	return files, err
}
