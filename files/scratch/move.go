package scratch

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/removal"
)

// move renames from to to, and fails if to exists. Across file systems it copies under a
// hidden name first, so that to appears complete or not at all.
func move(from, to string, rename func(from, to string) error) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if info.IsDir() { // moving a folder rewrites its "..", which needs write permission
		if err := os.Chmod(from, info.Mode().Perm()|0o700); err != nil {
			return err
		}
	}
	if err := rename(from, to); !errors.Is(err, unix.EXDEV) {
		return err
	}
	if _, err := os.Lstat(to); err == nil {
		return fs.ErrExist
	}
	stage, err := os.MkdirTemp(filepath.Dir(to), ".fend-moving-")
	if err != nil {
		return err
	}
	defer removal.Tree(stage) //nolint:errcheck // the move's own result matters more
	staged := filepath.Join(stage, "new")
	if err := copyTree(from, staged); err != nil {
		return err
	}
	if err := renameNew(staged, to); err != nil {
		return err
	}
	_ = removal.Tree(from) // on failure, Reclaim deletes it later
	return nil
}

// renameNew is a rename that fails with [fs.ErrExist] if to exists.
func renameNew(from, to string) error {
	err := renameExclusive(from, to)
	if errors.Is(err, unix.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		return claimAndRename(from, to)
	}
	return err
}

// claimAndRename is for a file system with no exclusive rename, such as NFS. It creates an
// empty file or folder at to, which fails if the name is taken, and renames over that.
func claimAndRename(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = unix.Mkdir(to, 0o700)
	} else {
		err = writeNew(to, strings.NewReader(""))
	}
	if err != nil {
		return err
	}
	if err = unix.Rename(from, to); err != nil {
		_ = os.Remove(to)
	}
	return err
}

// copyTree follows no symlink, and leaves out pipes and sockets, which hold nothing.
func copyTree(from, to string) error {
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(from)
		if err != nil {
			return err
		}
		return os.Symlink(target, to)
	case info.IsDir():
		err = copyFolder(from, to)
	case info.Mode().IsRegular():
		err = copyFile(from, to)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Chmod(to, info.Mode().Perm()), os.Chtimes(to, time.Time{}, info.ModTime()))
}

func copyFolder(from, to string) error {
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.Mkdir(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := copyTree(filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return writeNew(to, source)
}

func writeNew(path string, content io.Reader) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
