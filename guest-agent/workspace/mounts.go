//go:build linux

package workspace

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

// A disk folder is bind-mounted over its path in the project while no running command has a
// rule that applies inside it. The mount propagates to every command's namespace. It is only
// for speed: without the mount, the filter serves the same files.

const (
	// mountWait bounds how long a lookup waits for a new folder's mount.
	mountWait = 2 * time.Second
	// remountDelay is how long a folder stays unmounted so that a command can remove or rename it.
	remountDelay = time.Second
)

type mountState struct {
	// mounted is a descriptor of the mount, or nil.
	mounted      *os.File
	remountAfter time.Time
}

type mountTable struct {
	mountPoint string
	// updating is held from the check of the running commands' rules until the mounts match them.
	updating sync.Mutex
	// coming maps the base name of each new folder to a channel that is closed once the folder is mounted.
	coming sync.Map
}

// updateMounts mounts the disk folders that may bypass the filter, and unmounts the others.
// It fails only if an unmount fails.
func (f *filter) updateMounts() error {
	d := f.store.folders
	d.updating.Lock()
	defer d.updating.Unlock()
	for _, folder := range d.list() {
		allowed := !folder.socket && !f.commands.anyRestricts(folder.path)
		var err error
		d.mu.Lock()
		// The kernel takes a mount away when the host removes or replaces a folder on its path.
		if folder.mounted != nil && (!allowed || f.store.pathOf(int(folder.mounted.Fd())) != d.mountPoint+"/"+folder.path) {
			err = d.unmount(folder)
		}
		due := allowed && folder.mounted == nil && time.Now().After(folder.remountAfter)
		d.mu.Unlock()
		if err != nil {
			return fmt.Errorf("put %s behind the filter: %w", folder.path, err)
		}
		if due {
			f.mount(folder)
		}
	}
	return nil
}

// unmount names the mount by its descriptor, so it sends the filter no request. The caller holds d.mu.
func (d *diskFolders) unmount(folder *diskFolder) error {
	if folder.mounted == nil {
		return nil
	}
	// EINVAL means that the folder is no longer mounted.
	if err := unix.Unmount("/proc/"+procLink(int(folder.mounted.Fd())), unix.MNT_DETACH); err != nil && !errors.Is(err, unix.EINVAL) {
		return err
	}
	folder.mounted.Close()
	folder.mounted = nil
	return nil
}

// mount does nothing if the folder or its place is missing.
func (f *filter) mount(folder *diskFolder) {
	d := f.store.folders
	tree, err := d.cloneTree(folder)
	if err != nil {
		return
	}
	r, err := f.replayer.Load(), errUnmounted
	r.onThread(func() {
		var target int
		if target, err = r.open(folder.path, unix.O_PATH|unix.O_DIRECTORY); err == nil {
			// This thread has its own descriptor table. /proc/self shows the main table, which has tree.
			err = unix.MoveMount(unix.AT_FDCWD, "/proc/"+procLink(tree), target, "", unix.MOVE_MOUNT_F_SYMLINKS|unix.MOVE_MOUNT_T_EMPTY_PATH)
			closeFD(target)
		}
	})
	if err != nil {
		closeFD(tree)
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if folder.mounted = os.NewFile(uintptr(tree), folder.path); d.all[folder.path] != folder {
		_ = d.unmount(folder) // it was dropped meanwhile, and is about to be deleted
	}
}

func (d *diskFolders) cloneTree(folder *diskFolder) (int, error) {
	dir, err := openBeneath(d.root, folder.name, unix.O_PATH|unix.O_DIRECTORY, 0)
	if err != nil {
		return -1, err
	}
	defer closeFD(dir)
	tree, err := unix.OpenTree(dir, "", unix.AT_EMPTY_PATH|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil || os.Geteuid() == guest.UID {
		return tree, err
	}
	owner, err := rootAsUser()
	if err == nil {
		err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_IDMAP, Userns_fd: uint64(owner)})
	}
	if err != nil {
		closeFD(tree)
	}
	return tree, err
}

// rootAsUser returns a user namespace for a mount that shows root's files as the guest user's.
// In a VM the agent is root, and so is the owner of all that it writes for a command.
var rootAsUser = sync.OnceValues(func() (int, error) {
	holder := exec.Command("/bin/sleep", "infinity")
	holder.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: guest.UID, Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: guest.GID, Size: 1}},
	}
	if err := holder.Start(); err != nil {
		return -1, err
	}
	defer func() { _, _ = holder.Process.Kill(), holder.Wait() }()
	return unix.Open(fmt.Sprintf("/proc/%d/ns/user", holder.Process.Pid), unix.O_RDONLY|unix.O_CLOEXEC, 0)
})

// mountSoon mounts a new folder in the background, because that is possible only after its
// mkdir is answered. Lookups of its name wait until then. Otherwise a program that opens the
// folder at once would keep using the slower filter.
func (f *filter) mountSoon(folder *diskFolder, out *fuse.EntryOut) {
	d, base, done := f.store.folders, path.Base(folder.path), make(chan struct{})
	d.mu.Lock()
	folder.remountAfter = time.Time{}
	d.mu.Unlock()
	d.coming.Store(base, done)
	out.SetEntryTimeout(0)
	go func() {
		_ = f.updateMounts() // the next command's start meets the same error
		d.coming.CompareAndDelete(base, done)
		close(done)
	}()
}

func (d *diskFolders) awaited(base string) chan struct{} {
	coming, _ := d.coming.Load(base)
	done, _ := coming.(chan struct{})
	return done
}

func (f *filter) awaitMount(base string) {
	if done := f.store.folders.awaited(base); done != nil {
		defer f.leaveReaders()()
		select {
		case <-done:
		case <-time.After(mountWait):
		}
	}
}

// Vacate unmounts the disk folder at name, if there is one, before a command removes or
// renames it: the kernel allows neither for a mount point. name is a path that the agent can
// resolve. The command's system call should fail with any error that Vacate returns.
func (w *Workspace) Vacate(name string, removes bool) error {
	d := w.project.store.folders
	candidates := slices.DeleteFunc(d.list(), func(folder *diskFolder) bool { return path.Base(folder.path) != path.Base(name) })
	if len(candidates) == 0 {
		return nil
	}
	var named unix.Statx_t
	w.replayer.onThread(func() { named, _ = statWith(unix.AT_FDCWD, name, unix.AT_STATX_DONT_SYNC) })
	if named.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 {
		return nil
	}
	for _, folder := range candidates {
		if st, err := stat(d.root, folder.name); err != nil || identify(&st) != identify(&named) {
			continue
		}
		// Most programs try rmdir first and empty the folder only if that fails, which is faster
		// while it is mounted.
		if removes && !w.project.store.isEmpty(folder.path) {
			return unix.ENOTEMPTY
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		folder.remountAfter = time.Now().Add(remountDelay)
		return d.unmount(folder)
	}
	return nil
}
