//go:build linux

package boot

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
)

// makePlaces makes the mount points of the host's folders, and then the root
// read-only. No command has run yet, so the temporary folder is empty.
func makePlaces(req *control.MountDataRequest) (guest.Places, error) {
	tree := newFolders{writable: []string{"/"}}
	places := guest.Places{Project: tree.place(req.GetProjectPath(), guest.Workspace)}
	if req.GetWorktree() != "" {
		places.Git = tree.place(req.GetGitPath(), guest.GitDir)
	}
	if places.Project != guest.Workspace {
		tree.do("remove", guest.Workspace, func() error { return os.Remove(guest.Workspace) })
		tree.do("link", guest.Workspace, func() error { return os.Symlink(places.Project, guest.Workspace) })
	}
	for _, dir := range tree.writable {
		tree.do("restrict", dir, func() error {
			return unix.MountSetattr(unix.AT_FDCWD, dir, 0, &unix.MountAttr{Attr_set: readOnlyAttr})
		})
	}
	return places, tree.err
}

// newFolders adds folders to the read-only image.
type newFolders struct {
	steps
	// writable are the tmpfs mounts that hold the new folders.
	writable []string
}

// place creates the folder wanted and returns its path. If the guest needs that path itself,
// it uses fallback instead.
func (n *newFolders) place(wanted, fallback string) string {
	if !guest.MayKeepPath(wanted) || !isFree(wanted) {
		n.mkdir(fallback)
		return fallback
	}
	// Make the top-level entry a mount point, so that no command can rename it and move the project.
	if entry, ok := guest.TempEntry(wanted); ok && entry != wanted && !slices.Contains(n.writable, entry) {
		n.mkdir(entry)
		n.mountEmpty(entry)
		n.writable = append(n.writable, entry)
	}
	dir := "/"
	for name := range strings.SplitSeq(wanted[1:], "/") {
		parent := dir
		dir = path.Join(dir, name)
		if _, err := os.Lstat(dir); err != nil && errors.Is(unix.Access(parent, unix.W_OK), unix.EROFS) {
			n.coverWithCopy(parent)
			n.writable = append(n.writable, parent)
		}
		n.mkdir(dir)
	}
	return wanted
}

// isFree reports whether dir is missing or an empty folder, with only folders above it.
func isFree(dir string) bool {
	empty, err := isEmpty(unix.AT_FDCWD, dir, unix.RESOLVE_NO_SYMLINKS)
	return empty || errors.Is(err, unix.ENOENT)
}

func isEmpty(parent int, name string, resolve uint64) (bool, error) {
	fd, err := unix.Openat2(parent, name, &unix.OpenHow{Flags: unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: resolve})
	if err != nil {
		return false, err
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	if _, err = dir.Readdirnames(1); errors.Is(err, io.EOF) {
		return true, nil
	}
	return false, err
}

func (s *steps) mountEmpty(dir string) { s.mount("tmpfs", dir, "tmpfs", noSuidDev, "mode=755,size=1m") }

// coverWithCopy mounts a tmpfs over a folder of the read-only image, and shows the same
// entries in it, so that more can be added.
func (s *steps) coverWithCopy(dir string) {
	var covered *os.File
	var entries []fs.DirEntry
	s.do("list", dir, func() (err error) {
		if covered, err = os.Open(dir); err == nil {
			entries, err = covered.ReadDir(0)
		}
		return err
	})
	defer covered.Close()
	s.mountEmpty(dir)
	for _, entry := range entries {
		target := path.Join(dir, entry.Name())
		s.do("show", target, func() error { return ShowEntry(int(covered.Fd()), entry, target) })
	}
}

// ShowEntry makes an entry of the folder dir appear at target too. It mounts only
// what it must, since each command's namespace copies every mount.
func ShowEntry(dir int, entry fs.DirEntry, target string) (err error) {
	switch entry.Type() {
	case fs.ModeSymlink:
		var text [unix.PathMax]byte
		n, err := unix.Readlinkat(dir, entry.Name(), text[:])
		if err != nil {
			return err
		}
		return os.Symlink(string(text[:n]), target)
	case fs.ModeDir:
		err = os.Mkdir(target, 0o755)
		if empty, _ := isEmpty(dir, entry.Name(), unix.RESOLVE_NO_XDEV); empty {
			return err
		}
	default:
		err = os.WriteFile(target, nil, 0o644)
	}
	if err != nil {
		return err
	}
	tree, err := unix.OpenTree(dir, entry.Name(), unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	return unix.MoveMount(tree, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH)
}
