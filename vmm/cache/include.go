package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/erofs/go-erofs"
)

// Include copies a layer's file system into the draft. Its files replace earlier
// ones of the same name; a folder that exists stays, with all that it holds.
func (d *Draft) Include(ctx context.Context, l *Layer, meter *Meter) error {
	disk, err := os.Open(l.Disk())
	if err != nil {
		return err
	}
	defer disk.Close()
	image, err := erofs.Open(padded{disk})
	if err == nil {
		err = fs.WalkDir(image, ".", func(name string, entry fs.DirEntry, err error) error {
			if err = errors.Join(err, ctx.Err()); err != nil {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			meter.Add(info.Size())
			return d.include(image, name, info)
		})
	}
	if err != nil {
		return fmt.Errorf("copy %s: %w", l.Name, err)
	}
	return nil
}

func (d *Draft) include(image fs.FS, name string, info fs.FileInfo) error {
	switch info.Mode().Type() {
	case fs.ModeDir:
		if old, err := fs.Stat(d.Tree, name); err == nil && old.IsDir() {
			return nil
		}
		return d.Tree.Mkdir(name, info.Mode())
	case fs.ModeSymlink:
		target, err := fs.ReadLink(image, name)
		if err != nil {
			return err
		}
		return d.Tree.Symlink(target, name)
	}
	file, err := image.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return d.Tree.Copy(name, info.Mode(), info.Size(), file)
}

// inodeSlack is the difference between the sizes of EROFS's two kinds of inode.
const inodeSlack = 32

// padded lets the EROFS reader read a short inode as a long one, which it
// always tries, when that inode is the last thing in the image.
type padded struct{ disk io.ReaderAt }

func (p padded) ReadAt(b []byte, offset int64) (int, error) {
	n, err := p.disk.ReadAt(b, offset)
	if errors.Is(err, io.EOF) && n > 0 && len(b)-n <= inodeSlack {
		clear(b[n:])
		return len(b), nil
	}
	return n, err
}
