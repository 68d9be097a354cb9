//go:build linux

package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/boot"
)

// An InstallView gives an install a home and a temporary folder of its own. In the shared
// ones it would find logins and the sockets of dev servers, and could leave code for later
// commands.
//
// Commands control the contents of the shared folders, so no symlink in them is ever followed.
type InstallView struct {
	// Dir holds the install's own folders.
	Dir string
	// From is the home that the Shared paths come from.
	From   boot.Home
	Shared []*control.SharedPath
	// Links maps paths in the home to the files of settings that they lead to.
	Links map[string]string
}

// A place is a path as the install sees it, split into its root and the rest.
type place struct {
	// The root has three paths: seen in the install's view, own for the install's folder on
	// the sandbox's disk, and shared for the other commands' folder there.
	seen, own, shared string
	rel               string
}

func (v *InstallView) placeOf(p string) (place, error) {
	own := boot.HomeIn(v.Dir)
	for _, at := range []place{{seen: guest.Home, own: own.Dir, shared: v.From.Dir}, {seen: "/tmp", own: own.Temp, shared: v.From.Temp}} {
		if rel, ok := strings.CutPrefix(p, at.seen+"/"); ok && fs.ValidPath(rel) {
			at.rel = rel
			return at, nil
		}
	}
	return place{}, fmt.Errorf("%s is not below the home or the temporary folder", p)
}

// Remove deletes the install's own folders. It first moves out any NAMED path that the
// install has created.
func (v *InstallView) Remove() {
	for _, shared := range v.Shared {
		if at, err := v.placeOf(shared.GetPath()); err == nil && shared.GetKind() == control.SharedPath_NAMED {
			at.moveOut()
		}
	}
	_ = os.RemoveAll(v.Dir) // what is left goes at the next boot
}

// moveOut moves a path from the install's folder to the shared one, unless it is missing or
// the name is taken.
func (at place) moveOut() {
	dir, base := path.Dir(at.rel), path.Base(at.rel)
	from, err := openBelow(at.own, dir)
	if err != nil {
		return
	}
	defer unix.Close(from)
	if unix.Fstatat(from, base, &unix.Stat_t{}, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	if to, err := makeBelow(at.shared, dir); err == nil {
		_ = unix.Renameat2(from, base, to, base, unix.RENAME_NOREPLACE)
		unix.Close(to)
	}
}

// mount adds the links and the shared paths to the install's own folders, which the launcher has mounted.
func (v *InstallView) mount() error {
	for link, target := range v.Links {
		if err := v.link(link, target); err != nil {
			return fmt.Errorf("link %s: %w", link, err)
		}
	}
	for _, shared := range v.Shared {
		if err := v.share(shared); err != nil {
			return fmt.Errorf("give the install %s: %w", shared.GetPath(), err)
		}
	}
	return nil
}

func (v *InstallView) link(link, target string) error {
	at, err := v.placeOf(link)
	if info, missing := os.Stat(target); err != nil || missing != nil || info.Size() == 0 {
		return err
	}
	dir, err := makeBelow(at.own, path.Dir(at.rel))
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return unix.Symlinkat(target, dir, path.Base(at.rel))
}

func (v *InstallView) share(shared *control.SharedPath) error {
	at, err := v.placeOf(shared.GetPath())
	if err != nil {
		return err
	}
	var source int
	switch shared.GetKind() {
	case control.SharedPath_HIDDEN:
		// Remove a symlink first: nothing can be mounted over one, and the install could replace it.
		if dir, err := openBelow(at.seen, path.Dir(at.rel)); err == nil {
			_ = unix.Unlinkat(dir, path.Base(at.rel), 0) // this leaves a folder alone
			unix.Close(dir)
		}
		if source, err = makeBelow(v.Dir, path.Join("hidden", at.rel)); err != nil {
			return err
		}
	case control.SharedPath_CACHE:
		source, err = makeBelow(at.shared, at.rel)
	default:
		source, err = openBelow(at.shared, at.rel)
	}
	if err != nil {
		return nil // it is missing or behind a symlink, and the install does without
	}
	defer unix.Close(source)
	return bindAt(source, at, shared.GetKind() == control.SharedPath_READ_ONLY)
}

// bindAt shows source in the install's view, if it is a folder or a regular file.
func bindAt(source int, at place, readOnly bool) error {
	var stat unix.Stat_t
	if err := unix.Fstat(source, &stat); err != nil {
		return err
	}
	var target int
	var err error
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		target, err = makeBelow(at.seen, at.rel)
	case unix.S_IFREG:
		target, err = makeFileBelow(at.seen, at.rel)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	defer unix.Close(target)
	tree, err := unix.OpenTree(source, "", unix.AT_EMPTY_PATH|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if readOnly {
		if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}); err != nil {
			return err
		}
	}
	return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
}

func openAt(dir int, name string) (int, error) {
	return unix.Openat2(dir, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func openBelow(root, rel string) (int, error) { return openAt(unix.AT_FDCWD, path.Join(root, rel)) }

// makeBelow opens a folder, and first makes what is missing of its path, for the guest's user.
func makeBelow(root, rel string) (int, error) {
	if dir, err := openBelow(root, rel); !errors.Is(err, unix.ENOENT) || rel == "." {
		return dir, err
	}
	parent, err := makeBelow(root, path.Dir(rel))
	if err != nil {
		return none, err
	}
	defer unix.Close(parent)
	base := path.Base(rel)
	if unix.Mkdirat(parent, base, 0o755) == nil { // else another install was first, or the open fails too
		if err := unix.Fchownat(parent, base, guest.UID, guest.GID, unix.AT_SYMLINK_NOFOLLOW); err != nil {
			return none, err
		}
	}
	return openAt(parent, base)
}

func makeFileBelow(root, rel string) (int, error) {
	parent, err := makeBelow(root, path.Dir(rel))
	if err != nil {
		return none, err
	}
	defer unix.Close(parent)
	_ = unix.Mknodat(parent, path.Base(rel), unix.S_IFREG|0o644, 0) // it is there already, or the open fails too
	return openAt(parent, path.Base(rel))
}
