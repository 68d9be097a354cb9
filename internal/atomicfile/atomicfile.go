// Package atomicfile replaces a file so that neither a reader nor a crash sees half of it.
package atomicfile

import (
	"errors"
	"os"
)

// Write replaces the private file at path. Writers of one path must take turns.
func Write(path string, content []byte) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
