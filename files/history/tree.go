package history

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// A Tree is a project's folder on the host.
type Tree struct {
	Root string
	// GitDir, for a linked worktree, is where the paths that start with ".git/" are.
	GitDir string
}

var (
	errNoFolder = errors.New("its folder is gone, or is now a symlink")
	errChanged  = errors.New("it has changed since")
)

// A dirEntry is a name in an open folder.
type dirEntry struct {
	dir  *os.Root
	base string
}

// at calls act with the directory entry of name. A command may have removed the user's
// permissions from the folders on the way, so they are restored for the duration of the
// call.
func (t Tree) at(name Name, act func(dirEntry) error) error {
	top, rel := t.Root, string(name)
	if inside, ok := strings.CutPrefix(rel, ".git/"); ok && t.GitDir != "" {
		top, rel = t.GitDir, inside
	}
	if rel == "." {
		top, rel = filepath.Split(top)
	} else if info, err := os.Stat(top); err == nil && info.Mode()&unix.S_IRWXU != unix.S_IRWXU && os.Chmod(top, info.Mode()|unix.S_IRWXU) == nil {
		defer os.Chmod(top, info.Mode()) //nolint:errcheck // it has just worked
	}
	root, err := os.OpenRoot(top)
	if err != nil {
		return err
	}
	defer root.Close()
	return descend(root, rel, act)
}

func descend(dir *os.Root, rel string, act func(dirEntry) error) error {
	first, rest, deeper := strings.Cut(rel, "/")
	if !deeper {
		return act(dirEntry{dir, first})
	}
	info, err := dir.Lstat(first)
	if err != nil || !info.IsDir() {
		return errNoFolder
	}
	if info.Mode()&unix.S_IRWXU != unix.S_IRWXU && dir.Chmod(first, info.Mode()|unix.S_IRWXU) == nil {
		defer dir.Chmod(first, info.Mode()) //nolint:errcheck // it has just worked
	}
	// With "/.", a FIFO that has replaced the folder fails to open instead of blocking.
	sub, err := dir.OpenRoot(first + "/.")
	if err != nil {
		return err
	}
	defer sub.Close()
	// Check that the folder was not swapped for a symlink, which os.Root would follow within
	// the root.
	if opened, err := sub.Stat("."); err != nil || !os.SameFile(info, opened) {
		return errNoFolder
	}
	return descend(sub, rest, act)
}

// versionOf describes a file without its contents.
func versionOf(info fs.FileInfo) Version {
	stat, _ := info.Sys().(*syscall.Stat_t)
	v := Version{Stamp: Stamp{Mode: uint32(stat.Mode)}} //nolint:unconvert // it is narrower on a Mac
	if !info.IsDir() {
		v.Size, v.Modified = info.Size(), info.ModTime().UnixNano()
	}
	if v.IsRegular() && stat.Nlink > 1 {
		v.Inode = stat.Ino
	}
	return v
}

func (s dirEntry) version() (Version, error) {
	info, err := s.dir.Lstat(s.base)
	if errors.Is(err, fs.ErrNotExist) {
		return Version{}, nil
	}
	if err != nil {
		return Version{}, err
	}
	return versionOf(info), nil
}

// version returns the zero value where there is no file, or none can be reached.
func (t Tree) version(name Name) (v Version) {
	_ = t.at(name, func(s dirEntry) (err error) {
		v, err = s.version()
		return err
	})
	return v
}

// changeTime returns a file's ctime, which no program can set. It is zero if there is no file.
func (t Tree) changeTime(name Name) (changed time.Time) {
	_ = t.at(name, func(s dirEntry) error {
		info, err := s.dir.Lstat(s.base)
		if err == nil {
			changed = changeTimeOf(info.Sys().(*syscall.Stat_t))
		}
		return err
	})
	return changed
}

// open opens the regular file that has the stamp, whatever its mode says.
func (s dirEntry) open(want Stamp, flags int) (*os.File, error) {
	info, err := s.dir.Lstat(s.base)
	if err != nil || versionOf(info).Stamp != want {
		return nil, errChanged
	}
	file, err := s.dir.OpenFile(s.base, flags|unix.O_NONBLOCK, 0)
	if errors.Is(err, fs.ErrPermission) && s.dir.Chmod(s.base, info.Mode()|unix.S_IRUSR|unix.S_IWUSR) == nil {
		file, err = s.dir.OpenFile(s.base, flags|unix.O_NONBLOCK, 0)
		err = errors.Join(err, s.dir.Chmod(s.base, info.Mode()))
	}
	if err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !os.SameFile(info, opened) {
		file.Close()
		return nil, errChanged
	}
	return file, nil
}

// contents opens the file that has the stamp, or the target of such a symlink.
func (s dirEntry) contents(want Stamp) (io.ReadCloser, error) {
	if !want.IsSymlink() {
		return s.open(want, os.O_RDONLY)
	}
	target, err := s.dir.Readlink(s.base)
	return io.NopCloser(strings.NewReader(target)), err
}

// replace puts v in place of now. It never removes a folder that holds anything.
func (s dirEntry) replace(now, v Version, contents io.Reader) error {
	if now.Exists() && (!v.hasContents() || now.IsFolder()) && (!v.IsFolder() || !now.IsFolder()) {
		if err := s.remove(); err != nil {
			return err
		}
	}
	switch {
	case v.IsFolder():
		if !now.IsFolder() {
			if err := s.dir.Mkdir(s.base, 0o700); err != nil {
				return err
			}
		}
		return s.dir.Chmod(s.base, v.FileMode())
	case !v.hasContents():
		return nil // a pipe or a socket is not made again
	case v.Inode != 0 && v.Inode == now.Inode:
		// Write in place, so that the file's other hard links are restored too.
		file, err := s.open(now.Stamp, os.O_WRONLY)
		if err != nil {
			return err
		}
		return s.fill(s.base, file, v, contents)
	}
	temporary := protect.Temporary + rand.Text()
	err := s.create(temporary, v, contents, s.attributesFor(now, v))
	if err == nil {
		err = s.dir.Rename(temporary, s.base)
	}
	if err != nil {
		_ = s.dir.Remove(temporary)
	}
	return err
}

// remove deletes the entry, even a folder that still holds the Finder's .DS_Store.
func (s dirEntry) remove() error {
	err := s.dir.Remove(s.base)
	if !errors.Is(err, unix.ENOTEMPTY) {
		return err
	}
	_ = descend(s.dir, s.base+"/"+protect.FinderFile, func(inner dirEntry) error {
		if entries, err := fs.ReadDir(inner.dir.FS(), "."); err != nil || len(entries) != 1 {
			return err
		}
		return inner.dir.Remove(inner.base)
	}) // the removal below reports any failure
	return s.dir.Remove(s.base)
}

func (s dirEntry) create(base string, v Version, contents io.Reader, extended attributes) error {
	if v.IsSymlink() {
		target, err := io.ReadAll(io.LimitReader(contents, maxPath))
		if err != nil {
			return err
		}
		return s.dir.Symlink(string(target), base)
	}
	file, err := s.dir.OpenFile(base, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	extended.setOn(file)
	return s.fill(base, file, v, contents)
}

// fill makes file, whose name is base, the version v, and closes it.
func (s dirEntry) fill(base string, file *os.File, v Version, contents io.Reader) error {
	n, err := io.Copy(file, contents)
	if err == nil && n != v.Size {
		err = errors.New("fend's copy of it is damaged")
	}
	if err == nil {
		// Set the time by name, since macOS keeps only microseconds when given a descriptor.
		// os.Root keeps a symlink from leading out of the folder.
		err = errors.Join(file.Truncate(n), file.Chmod(v.FileMode()), s.dir.Chtimes(base, time.Time{}, time.Unix(0, v.Modified)))
	}
	return errors.Join(err, file.Close())
}

// removeTemporaries deletes the temporary files that a killed helper left in dir.
func (t Tree) removeTemporaries(dir Name) {
	_ = t.at(Name(path.Join(string(dir), "any")), func(s dirEntry) error {
		entries, err := fs.ReadDir(s.dir.FS(), ".")
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), protect.Temporary) {
				_ = s.dir.Remove(entry.Name())
			}
		}
		return err
	}) // one that stays does no harm
}

// withBothParents runs act on the descriptors of two entries' folders.
func (t Tree) withBothParents(from, to Name, act func(fromDir int, fromBase string, toDir int, toBase string) error) error {
	return t.at(from, func(source dirEntry) error {
		return t.at(to, func(target dirEntry) error {
			fromDir, err := source.dir.Open(".")
			if err != nil {
				return err
			}
			defer fromDir.Close()
			toDir, err := target.dir.Open(".")
			if err != nil {
				return err
			}
			defer toDir.Close()
			return act(int(fromDir.Fd()), source.base, int(toDir.Fd()), target.base)
		})
	})
}

// move renames an entry, unless the target exists.
func (t Tree) move(from, to Name) error {
	if t.version(to).Exists() {
		return errChanged
	}
	return t.withBothParents(from, to, unix.Renameat)
}

// link makes to, which exists, another name of from.
func (t Tree) link(from, to Name) error {
	return t.withBothParents(from, to, func(fromDir int, fromBase string, toDir int, toBase string) error {
		temporary := protect.Temporary + rand.Text()
		if err := unix.Linkat(fromDir, fromBase, toDir, temporary, 0); err != nil {
			return err
		}
		defer unix.Unlinkat(toDir, temporary, 0) //nolint:errcheck // it is left only if the two were one file already
		return unix.Renameat(toDir, temporary, toDir, toBase)
	})
}
