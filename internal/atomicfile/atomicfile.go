// Package atomicfile replaces a file so that neither a reader nor a crash sees half of it.
package atomicfile

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Write replaces the private file at path.
func Write(path string, content []byte) error { return write(path, content, 0o600) }

// WriteProgram is [Write] for a file that its owner may run.
func WriteProgram(path string, content []byte) error { return write(path, content, 0o700) }

// write does not call renameio.WriteFile, which would keep the mode of the file that it replaces.
func write(path string, content []byte, mode os.FileMode) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(mode))
	if err != nil {
		return err
	}
	if _, err = file.Write(content); err == nil {
		err = file.CloseAtomicallyReplace()
	}
	return errors.Join(err, file.Cleanup())
}
