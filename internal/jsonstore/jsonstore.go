// Package jsonstore keeps small JSON files of the user's choices. Each has a format version, and a
// file that is newer or damaged is refused and left untouched. Start with [File].
package jsonstore

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/fend-dev/fend/internal/atomicfile"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/internal/units"
)

const (
	firstFormat = 1
	maxSize     = 16 * units.MB
)

// A File describes one kind of store. Its methods take the folder that the file is in.
type File struct {
	Name string
	// Format is the store's newest, if that is not 1. Each earlier one must decode into the same type.
	Format int
	// Loss tells the user what they lose by removing a damaged file.
	Loss string
}

// Header is embedded in the content of each store.
type Header struct {
	Version int `json:"version"`
}

// Current returns the header of a store that has its first format.
func Current() Header { return Header{firstFormat} }

// Header returns the header to write.
func (f File) Header() Header { return Header{max(f.Format, firstFormat)} }

// Read leaves content alone if there is no file, or no dir. A damaged one is an
// error: taking it for empty would drop the user's deny rules.
func (f File) Read(dir string, content any) error {
	if dir == "" {
		return nil
	}
	path := filepath.Join(dir, f.Name)
	data, err := textfile.Load(path, maxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var h Header
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	switch {
	case err != nil:
		return f.Damaged(dir, err)
	case h.Version > f.Header().Version:
		return hint.Wrap(fmt.Errorf("%s has format %d, and this version of fend knows only %d", path, h.Version, f.Header().Version), "upgrade fend")
	case h.Version < 1:
		return f.Damaged(dir, errors.New("it has no format version"))
	}
	return f.Damaged(dir, json.Unmarshal(data, content))
}

// Damaged gives a fault in the file's content its remedy. It returns nil for a nil err.
func (f File) Damaged(dir string, err error) error {
	if err == nil {
		return nil
	}
	return hint.Wrap(fmt.Errorf("read %s: %w", filepath.Join(dir, f.Name), err), "mend the file, or remove it and lose %s", f.Loss)
}

// Write replaces the file.
func (f File) Write(dir string, content any) error {
	return f.Update(dir, func() (any, error) { return content, nil })
}

// Update replaces the file with what next returns. It holds a lock on the folder
// meanwhile, so that next may read the file and no other update is lost.
func (f File) Update(dir string, next func() (any, error)) error {
	failed := func(err error) error {
		return hint.Wrap(fmt.Errorf("save %s: %w", f.Name, err), "check that %s is writable, and that its disk has room", dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return failed(err)
	}
	folder, err := os.Open(dir)
	if err != nil {
		return failed(err)
	}
	defer folder.Close()
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return failed(err)
	}
	defer lock.Close()
	content, err := next()
	if err != nil {
		return err
	}
	if err := replace(filepath.Join(dir, f.Name), content); err != nil {
		return failed(err)
	}
	if err := folder.Sync(); err != nil {
		return failed(err)
	}
	return nil
}

func replace(path string, content any) error {
	data, err := json.MarshalIndent(content, "", "  ")
	if err != nil {
		return err
	}
	if int64(len(data)) >= maxSize {
		return fmt.Errorf("it would be larger than %s", units.FormatSize(maxSize))
	}
	return atomicfile.Write(path, append(data, '\n'))
}
