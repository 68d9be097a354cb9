// Package atomicfile replaces a file so that neither a reader nor a crash sees half of it.
package atomicfile

import (
	"errors"
	"os"
)

// Write replaces the private file at path. Writers of one path must take turns.
func Write(path string, content []byte) error { return write(path, content, 0o600) }

// WriteProgram is [Write] for a file that its owner may run.
func WriteProgram(path string, content []byte) error { return write(path, content, 0o700) }

func write(path string, content []byte, mode os.FileMode) error {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}
