package fstree

import (
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/erofs/go-erofs"
)

// fileTime, the start of 2025, is the time of every file, so that the same
// archives always give the same image.
const fileTime = 1735689600

const blockSize = 4096

// WriteImage writes the tree as an EROFS image of whole 4096-byte blocks.
func (t *Tree) WriteImage(out io.WriteSeeker) error {
	w := erofs.Create(out, erofs.WithBlockSize(blockSize), erofs.WithBuildTime(fileTime, 0))
	if err := w.CopyFrom(t); err != nil {
		return err
	}
	return w.Close()
}

// Open implements [fs.FS].
func (t *Tree) Open(name string) (fs.File, error) {
	n := t.find(name)
	if n == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return file{io.NewSectionReader(t.spool, n.offset, n.size), info{path.Base(name), n}}, nil
}

// ReadDir implements [fs.ReadDirFS].
func (t *Tree) ReadDir(name string) ([]fs.DirEntry, error) {
	dir := t.find(name)
	if dir == nil || !dir.mode.IsDir() {
		return nil, &fs.PathError{Op: "readdir", Path: name, Err: fs.ErrNotExist}
	}
	var entries []fs.DirEntry
	for _, child := range slices.Sorted(maps.Keys(dir.children)) {
		entries = append(entries, fs.FileInfoToDirEntry(info{child, dir.children[child]}))
	}
	return entries, nil
}

// ReadLink returns the target of a symlink.
func (t *Tree) ReadLink(name string) (string, error) {
	n := t.find(name)
	if n == nil || n.mode.Type() != fs.ModeSymlink {
		return "", &fs.PathError{Op: "readlink", Path: name, Err: fs.ErrInvalid}
	}
	return n.target, nil
}

type file struct {
	io.Reader
	info info
}

func (f file) Stat() (fs.FileInfo, error) { return f.info, nil }
func (file) Close() error                 { return nil }

type info struct {
	name string
	node *node
}

func (i info) Name() string      { return i.name }
func (i info) Size() int64       { return i.node.size }
func (i info) Mode() fs.FileMode { return i.node.mode }
func (i info) IsDir() bool       { return i.node.mode.IsDir() }
func (info) ModTime() time.Time  { return time.Unix(fileTime, 0) }
func (info) Sys() any            { return &erofs.Stat{Mtime: fileTime} }
