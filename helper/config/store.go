package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/internal/units"
)

const (
	storeVersion = 1
	maxStoreSize = 16 * units.MB
)

// store is a JSON file in a project's state folder.
type store struct {
	name string
	// loss says what goes with the file.
	loss string
}

// header starts each store.
type header struct {
	Version int `json:"version"`
}

// read leaves content alone if there is no file. A damaged one is an error:
// taking it for empty would drop the user's deny rules.
func (s store) read(stateDir string, content any) error {
	if stateDir == "" {
		return nil
	}
	data, err := textfile.Load(filepath.Join(stateDir, s.name), maxStoreSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var h header
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	switch {
	case err != nil:
		return s.damaged(stateDir, err)
	case h.Version > storeVersion:
		err := fmt.Errorf("%s has format %d, and this version of fend knows only %d", filepath.Join(stateDir, s.name), h.Version, storeVersion)
		return hint.Wrap(err, "upgrade fend")
	case h.Version < 1:
		return s.damaged(stateDir, errors.New("it has no format version"))
	}
	return s.damaged(stateDir, json.Unmarshal(data, content))
}

// damaged returns nil for a nil err.
func (s store) damaged(stateDir string, err error) error {
	if err == nil {
		return nil
	}
	return hint.Wrap(fmt.Errorf("read %s: %w", filepath.Join(stateDir, s.name), err), "mend the file, or remove it and lose %s", s.loss)
}

// update replaces the file with what next returns. It holds a lock on the folder
// meanwhile, so that next may read the file and no other update is lost.
func (s store) update(stateDir string, next func() (any, error)) error {
	failed := func(err error) error {
		return hint.Wrap(fmt.Errorf("save %s: %w", s.name, err), "check that %s is writable, and that its disk has room", stateDir)
	}
	if err := os.MkdirAll(stateDir, 0o700); err != nil {
		return failed(err)
	}
	dir, err := os.Open(stateDir)
	if err != nil {
		return failed(err)
	}
	defer dir.Close()
	if err := lock(dir); err != nil {
		return failed(err)
	}
	// Closing is not enough while a child that is being forked shares the descriptor.
	defer func() { _ = unix.Flock(int(dir.Fd()), unix.LOCK_UN) }()
	content, err := next()
	if err != nil {
		return err
	}
	if err := replace(filepath.Join(stateDir, s.name), content); err != nil {
		return failed(err)
	}
	if err := dir.Sync(); err != nil {
		return failed(err)
	}
	return nil
}

func lock(file *os.File) error {
	for {
		if err := unix.Flock(int(file.Fd()), unix.LOCK_EX); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func replace(path string, content any) error {
	data, err := json.MarshalIndent(content, "", "  ")
	if err != nil {
		return err
	}
	if int64(len(data)) >= maxStoreSize {
		return fmt.Errorf("it would be larger than %v", size(maxStoreSize))
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(data, '\n'))
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
