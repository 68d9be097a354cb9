package starter

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/project"
)

// Write creates the project's .fend.toml and returns its path. It never replaces one that exists.
func Write(root string) (string, error) {
	path := filepath.Join(root, project.ConfigFile)
	// O_EXCL also refuses a symlink.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return "", hint.Wrap(fmt.Errorf("%s exists already", path), "edit it, or move it away first")
	}
	if err != nil {
		return "", err
	}
	_, err = file.Write(Config(root))
	// The helper's umask is that of whoever started it.
	if err := errors.Join(err, file.Chmod(0o644), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(path))
	}
	return path, nil
}
