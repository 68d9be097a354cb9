package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/fend-dev/fend/internal/facts"
)

// Dir returns the path of the layer as a plain folder, and unpacks it first if
// need be. The first call in a process also puts back any file that has gone
// missing from the folder or changed its size.
func (l *Layer) Dir(ctx context.Context, report func(Progress)) (string, error) {
	dir := l.File(unpackedDir)
	if !exists(dir) {
		err := l.cache.exclusively(ctx, l.ID, l.Name, report, func() error {
			if exists(dir) {
				return nil
			}
			return l.unpack(ctx, dir, report)
		})
		if err != nil {
			return "", l.cache.explain(err, l.Name, l.unpackedSize())
		}
	}
	if _, ok := l.cache.checked.Load(l.ID); !ok && !l.matchesListing(dir) {
		if err := l.repair(ctx, dir, folder.has, report); err != nil {
			return "", l.cache.explain(err, l.Name, l.unpackedSize())
		}
	}
	l.cache.checked.Store(l.ID, true)
	return dir, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// unpackedSize allows for the whole block that each small file takes in a folder.
func (l *Layer) unpackedSize() int64 { return l.size + l.size/8 }

// unpack extracts the disk image to dir. It does not sync each file, which would take longer
// than all the rest. If a power cut truncates one, [Layer.Dir] finds and repairs it.
func (l *Layer) unpack(ctx context.Context, dir string, report func(Progress)) error {
	if err := l.cache.checkSpace(l.unpackedSize()); err != nil {
		return err
	}
	staging, err := l.cache.newStaging()
	if err != nil {
		return err
	}
	defer staging.discard()
	meter := NewMeter(report, facts.Unpacking(cmp.Or(l.Title, l.Name)), 0)
	err = l.walk(ctx, staging.dir, func(f folder, name string, info fs.FileInfo) error {
		meter.Add(info.Size())
		return f.create(name, info)
	})
	if err != nil {
		return fmt.Errorf("unpack %s: %w", l.Name, err)
	}
	if err := os.Chmod(staging.dir, 0o755); err != nil {
		return err
	}
	if err := os.Rename(staging.dir, dir); err != nil {
		return err
	}
	l.cache.checked.Store(l.ID, true)
	return nil
}

// repair recreates each entry that is not intact. It works in place, since a sandbox may be
// running from the folder.
func (l *Layer) repair(ctx context.Context, dir string, intact func(folder, string, fs.FileInfo) bool, report func(Progress)) error {
	return l.walk(ctx, dir, func(f folder, name string, info fs.FileInfo) error {
		if intact(f, name, info) {
			return nil
		}
		return l.cache.exclusively(ctx, l.ID, l.Name, report, func() error {
			if intact(f, name, info) {
				return nil
			}
			if err := f.root.RemoveAll(name); err != nil {
				return err
			}
			return f.create(name, info)
		})
	})
}

// walk visits each entry of the disk image, together with the unpacked folder dir, and saves the listing.
func (l *Layer) walk(ctx context.Context, dir string, visit func(folder, string, fs.FileInfo) error) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	var listing []listed
	err = l.walkImage(ctx, func(image fs.FS, name string, info fs.FileInfo) error {
		listing = append(listing, listedAs(name, info))
		return visit(folder{image, root}, name, info)
	})
	if err == nil {
		l.saveListing(listing)
	}
	return err
}

// A folder is the unpacked copy of an image. Nothing is written through a
// symlink in it: every entry is made anew, in a parent known to be a folder.
type folder struct {
	image fs.FS
	root  *os.Root
}

func (f folder) has(name string, want fs.FileInfo) bool {
	return listedAs(name, want).isIn(f.root.Name())
}

func unpackedPerm(info fs.FileInfo) fs.FileMode {
	if info.IsDir() {
		return 0o755
	}
	return info.Mode() & 0o755
}

func (f folder) create(name string, info fs.FileInfo) error {
	switch info.Mode().Type() {
	case fs.ModeDir:
		if err := f.root.Mkdir(name, 0o755); err != nil {
			return err
		}
		return f.root.Chmod(name, 0o755)
	case fs.ModeSymlink:
		target, err := fs.ReadLink(f.image, name)
		if err != nil {
			return err
		}
		return f.root.Symlink(target, name)
	case 0:
		return f.copyFile(name, unpackedPerm(info))
	}
	return nil
}

func (f folder) copyFile(name string, perm fs.FileMode) error {
	src, err := f.image.Open(name)
	if err != nil {
		return err
	}
	defer src.Close()
	dst, err := f.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(dst, src)
	return errors.Join(err, dst.Chmod(perm), dst.Close())
}
