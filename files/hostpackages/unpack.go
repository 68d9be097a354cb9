package hostpackages

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
)

// These bound all that one install unpacks, and each path in a tarball.
const (
	maxUnpackedBytes = 4 << 30
	maxEntries       = 100_000
	maxDepth         = 32
	// maxPadding is what may follow the end of an archive.
	maxPadding = 1 << 20
)

var (
	errDamaged  = errors.New("its tarball is damaged")
	errTooLarge = fmt.Errorf("together they unpack to more than %d GiB or %d files", maxUnpackedBytes>>30, maxEntries)
)

type usage struct{ bytes, entries int64 }

// unpack writes the regular files of a package's tarball to dir, and skips all else, as npm does.
func unpack(dir *os.Root, tarball io.Reader, used *usage) error {
	plain, err := gzip.NewReader(tarball)
	if err != nil {
		return errDamaged
	}
	for archive := tar.NewReader(plain); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			// The checksum comes last.
			if _, err := io.Copy(io.Discard, io.LimitReader(plain, maxPadding)); err != nil {
				return errDamaged
			}
			return nil
		}
		if err != nil {
			return errDamaged
		}
		if used.entries++; used.entries > maxEntries || header.Size > maxUnpackedBytes-used.bytes {
			return errTooLarge
		}
		used.bytes += max(header.Size, 0)
		// The first folder is usually "package", and has no meaning.
		_, name, _ := strings.Cut(strings.TrimPrefix(header.Name, "./"), "/")
		if name = path.Clean(name); header.Typeflag != tar.TypeReg || name == "." {
			continue
		}
		if !fs.ValidPath(name) || strings.Count(name, "/") > maxDepth {
			return fmt.Errorf("its tarball has the path %.100q", header.Name)
		}
		if err := writeFile(dir, name, header.Mode&0o111 != 0, damageReader{archive}); err != nil {
			return err
		}
	}
}

func writeFile(dir *os.Root, name string, executable bool, content io.Reader) error {
	mode := fs.FileMode(0o644)
	if executable {
		mode = 0o755
	}
	if err := dir.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	// A later entry of the same name wins.
	if err := dir.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	file, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}

// A damageReader turns read errors into errDamaged, so that a bad archive can be told from a
// full disk.
type damageReader struct{ io.Reader }

func (r damageReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = errDamaged
	}
	return n, err
}
