package cache

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"
)

// derivedLife is how long a derived file is kept after it was last asked for.
const derivedLife = time.Hour

// Derive returns the path of a file of size bytes that is kept with the layer,
// and has write produce it if it is absent. The path is good for an hour.
func (l *Layer) Derive(name string, size int64, write func(io.Writer) error) (string, error) {
	dir := l.File(derivedDir)
	path := filepath.Join(dir, name+".derived")
	if hasSize(path, size) {
		touch(path)
		touch(digestOfDerived(path))
		return path, nil
	}
	err := l.cache.replace(path, size, func(f *os.File) error {
		if err := errors.Join(os.MkdirAll(dir, 0o755), removeUnused(dir, derivedLife)); err != nil {
			return err
		}
		digest := sha256.New()
		if err := write(io.MultiWriter(f, digest)); err != nil {
			return err
		}
		if !hasSize(f.Name(), size) {
			return fmt.Errorf("the sources of %s changed while it was written", name)
		}
		return os.WriteFile(digestOfDerived(path), digest.Sum(nil), 0o644)
	})
	if err != nil {
		return "", err
	}
	return path, nil
}

// digestOfDerived returns where the digest of a derived file is kept. It expires as the file does.
func digestOfDerived(path string) string { return path + ".sha256.derived" }
