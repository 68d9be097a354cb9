package project

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
)

// ReadFile returns the regular file rel of the project at root, if it has at
// most limit bytes. It follows only relative symlinks that stay inside the
// project, and never waits on a pipe. A missing file is [fs.ErrNotExist].
func ReadFile(root, rel string, limit int64) ([]byte, error) {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return nil, hint.Wrap(fmt.Errorf("open the project: %w", err), "check that you may read the folder")
	}
	defer dir.Close()
	data, err := textfile.LoadWith(dir.OpenFile, rel, limit)
	if errors.Is(err, syscall.ENOTDIR) {
		err = fs.ErrNotExist
	}
	if err != nil {
		err = fmt.Errorf("read %s: %w", safetext.Path(filepath.Join(root, rel)), err)
		return nil, hint.Wrap(err, "make it a readable file of at most %d bytes, or a relative link to one inside the project", limit)
	}
	return data, nil
}

// ReadHead returns up to size bytes from the start of a file that [ReadFile]
// would read, however long it is.
func ReadHead(root, rel string, size int64) ([]byte, error) {
	dir, err := os.OpenRoot(root)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	file, err := textfile.OpenRegular(dir.OpenFile, rel)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, size))
}
