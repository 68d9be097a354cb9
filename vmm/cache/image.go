package cache

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/erofs/go-erofs"
)

// Read calls use with the layer's file system, which is valid only during the call.
func (l *Layer) Read(use func(fs.FS) error) error {
	disk, err := os.Open(l.Disk())
	if err != nil {
		return err
	}
	defer disk.Close()
	image, err := erofs.Open(padded{disk})
	if err != nil {
		return err
	}
	return use(image)
}

// walkImage visits each entry of the layer's disk image but its root, parents first.
func (l *Layer) walkImage(ctx context.Context, visit func(image fs.FS, name string, info fs.FileInfo) error) error {
	return l.Read(func(image fs.FS) error {
		return fs.WalkDir(image, ".", func(name string, entry fs.DirEntry, err error) error {
			if err = errors.Join(err, ctx.Err()); err != nil || name == "." {
				return err
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			return visit(image, name, info)
		})
	})
}

// inodeSlack is the difference between the sizes of EROFS's two kinds of inode.
const inodeSlack = 32

// padded lets reads go slightly past the end of the image. The EROFS reader always reads an
// inode as the long kind, which would fail for a short inode at the very end.
type padded struct{ disk io.ReaderAt }

func (p padded) ReadAt(b []byte, offset int64) (int, error) {
	n, err := p.disk.ReadAt(b, offset)
	if errors.Is(err, io.EOF) && n > 0 && len(b)-n <= inodeSlack {
		clear(b[n:])
		return len(b), nil
	}
	return n, err
}
