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

// A folder of the sandbox's disk is mounted at its place while the filter would refuse no running
// command anything in it. The mount reaches every command's namespace by propagation. It only
// saves time: without it, the filter serves the same files.

const (
	// mountWait bounds how long a lookup waits for a new folder's mount.
	mountWait = 2 * time.Second
	// vacantTime is how long a command has for the removal or the rename that it needed an unmount for.
	vacantTime = time.Second
)

type mountState struct {
	// mounted is nil, or holds the mount.
	mounted     *os.File
	vacantUntil time.Time
}

type mountTable struct {
	mountPoint string
	// settling is held from the look at the running commands until the mounts agree with it.
	settling sync.Mutex
	// coming has a channel for the base name of each new folder, which is closed once that is mounted.
	coming sync.Map
}

// settleMounts fails only if a folder that must not be mounted still is.
func (f *filter) settleMounts() error {
	d := f.store.folders
	d.settling.Lock()
	defer d.settling.Unlock()
	for _, folder := range d.list() {
		allowed := !folder.socket && !f.commands.restrict(folder.path)
		var err error
		d.mu.Lock()
		// The kernel takes a mount away when the host removes or replaces a folder on its path.
		if folder.mounted != nil && (!allowed || f.store.pathOf(int(folder.mounted.Fd())) != d.mountPoint+"/"+folder.path) {
			err = d.unmount(folder)
		}
		due := allowed && folder.mounted == nil && time.Now().After(folder.vacantUntil)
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

// unmount goes by the mount's descriptor, and so asks the filter nothing. The caller holds d.mu.
func (d *diskFolders) unmount(folder *diskFolder) error {
	if folder.mounted == nil {
		return nil
	}
	// EINVAL says that it has gone already.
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
			// This thread has descriptors of its own, and /proc/self shows the others'.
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

// mountSoon is for a folder whose mkdir is being answered, and which can be mounted only after that.
// Until then its name's lookups wait, or a program that opens it at once would stay in the filter.
func (f *filter) mountSoon(folder *diskFolder, out *fuse.EntryOut) {
	d, base, done := f.store.folders, path.Base(folder.path), make(chan struct{})
	d.mu.Lock()
	folder.vacantUntil = time.Time{}
	d.mu.Unlock()
	d.coming.Store(base, done)
	out.SetEntryTimeout(0)
	go func() {
		_ = f.settleMounts() // the next command's start meets the same error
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

// Vacate comes before a command removes or renames name, a path that the agent can follow. The
// kernel does neither to a mount point, so one is unmounted. An error is the answer to the command.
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
		// Most programs try this first, and then delete what is in it.
		if removes && !w.project.store.isEmpty(folder.path) {
			return unix.ENOTEMPTY
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		folder.vacantUntil = time.Now().Add(vacantTime)
		return d.unmount(folder)
	}
	return nil
}
