package secrets

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fend-dev/fend/internal/atomicfile"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
)

const (
	format      = 1
	maxFileSize = 4 << 20
)

// A file is one of the package's JSON files. None holds a value.
type file struct {
	name string
	// loss says what goes with the file.
	loss string
}

type header struct {
	Version int `json:"version"`
}

// read leaves content alone if there is no file.
func (f file) read(dir string, content any) error {
	path := filepath.Join(dir, f.name)
	data, err := textfile.Load(path, maxFileSize)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var h header
	if err == nil {
		err = json.Unmarshal(data, &h)
	}
	switch {
	case err != nil:
	case h.Version > format:
		return hint.Wrap(fmt.Errorf("%s has format %d, and this version of fend knows only %d", path, h.Version, format), "upgrade fend")
	case h.Version < 1:
		err = errors.New("it has no format version")
	default:
		err = json.Unmarshal(data, content)
	}
	if err != nil {
		return hint.Wrap(fmt.Errorf("read %s: %w", path, err), "mend the file, or remove it and lose %s", f.loss)
	}
	return nil
}

func (f file) write(dir string, content any) error {
	data, err := json.MarshalIndent(content, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, f.name), append(data, '\n'))
}
