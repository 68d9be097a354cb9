package vmm

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
)

// A LayerFolder gives a running VM new layers, although a Mac's VM can gain no disk or share
// after it has started. The folder is shared read-only from the start, and holds the disk
// images of only this VM's layers. Apple's file server then needs just one descriptor for
// each layer.
type LayerFolder string

// AddLayer links the disk image into the folder, or copies it where that fails.
func (f LayerFolder) AddLayer(_ context.Context, id, source string) error {
	target := filepath.Join(string(f), id)
	if os.Link(source, target) == nil {
		return nil
	}
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// RemoveLayer deletes a layer's disk image. It ignores errors, since the whole folder is removed later.
func (f LayerFolder) RemoveLayer(id string) { _ = os.Remove(filepath.Join(string(f), id)) }
