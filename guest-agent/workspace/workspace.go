//go:build linux

// Package workspace is the FUSE file system, called the filter, through which commands see
// the project folder. It checks each change against the command's [protect.Policy]. The
// change is then refused, or held in the command's own overlay until the user reviews it, or
// made in the host's folder after the host has saved the old file for undo. All commands
// share one mount, and so its locks, memory maps and inotify watches. The kernel caches only
// what every command may see, and each open is checked separately.
//
// Start at [Mount] and [Workspace.Admit], then follow a request from filter.Open in open.go.
//
// Terms:
//   - The share is the host's folder as the guest reaches it: VirtioFS in a VM.
//   - A store gives access to the real files by path. A view is a store with one command's
//     overlay on top.
//   - A node is a name that the kernel knows, a handle is an open file, and a place is the
//     path that a request names.
//   - An override is one path of an overlay.
//   - A disk folder is kept on the sandbox's disk instead of the share: a node_modules, or
//     a private folder.
//   - A fresh folder is one that the command itself has created.
//   - To pin a file is to open an O_PATH descriptor of it, so that a rename cannot swap it
//     for another.
//
// Files:
//   - FUSE requests: device, filter, entries, attributes, setattr, open, contents, appends,
//     folders, rename, move.
//   - What the kernel knows and caches: nodes, places, handles, pages, timeouts,
//     sharecache.
//   - The real files: store, create, duplicate, spelling.
//   - The policy: commands, threads, guard, refusals, gittokens.
//   - Held changes and undo: overlay, hold, report, journal, ahead, reporter.
//   - Disk folders: diskfolders, copied, mounts, sockets.
//   - File locks: locks and locks_*.
//   - inotify events for the host's changes: replay, injector, ownchanges.
package workspace

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
)

// A Share is a folder of the host, and the place where commands see it.
type Share struct {
	// Root is a descriptor of the folder, and Device an unused one of /dev/fuse.
	Root, Device int
	MountPoint   string
}

// Options describe a workspace. It takes over their descriptors.
type Options struct {
	Project Share
	// Git is the main repository's git folder, and Worktree the project's name in it. Both are
	// set only if the project is a linked worktree.
	Git      Share
	Worktree string
	// DiskDir is on the sandbox's disk. It holds the project's Private folders, and what Copies names.
	DiskDir string
	Private []string
	Copies  Copies
	// OverlayDir is for the commands' held changes, which Reporter sends to the host.
	OverlayDir string
	Reporter   *Reporter
	// FoldsNames says that the shares usually ignore letter case and Unicode form.
	FoldsNames bool
}

// A Workspace is the mounted project. It serves until it is unmounted.
type Workspace struct {
	project *filter
	// git is nil unless the project is a linked worktree.
	git        *filter
	commands   *commands
	overlays   *overlayDisk
	lockStream *lockStream
	replayer   *replayer
}

// Mount mounts the filter and starts serving it. The calling process must not use the mount:
// a thread that waits for an answer from its own process could never be killed.
func Mount(opts Options) (*Workspace, error) {
	proc, err := unix.Open("/proc", pathFlags|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, fmt.Errorf("open /proc: %w", err)
	}
	w := &Workspace{
		commands: &commands{threads: threads{proc: proc}, reporter: opts.Reporter, running: map[string]*Command{}},
		overlays: &overlayDisk{dir: opts.OverlayDir}, lockStream: newLockStream(),
	}
	if w.overlays.root, err = makeFolder(opts.OverlayDir); err != nil {
		return nil, err
	}
	if w.project, err = w.newFilter(opts.Project, opts.FoldsNames); err != nil {
		return nil, err
	}
	if err := w.project.store.folders.open(opts); err != nil {
		return nil, err
	}
	devices := []int{opts.Project.Device}
	if opts.Worktree != "" {
		if err := w.mountGit(opts); err != nil {
			return nil, err
		}
		devices = append(devices, opts.Git.Device)
	}
	injector := &eventInjector{filter: w.project}
	if err := w.project.serve(injector, opts.Project.MountPoint); err != nil {
		return nil, err
	}
	if w.replayer, err = startReplayer(injector, opts.Project.MountPoint, devices); err != nil {
		return nil, err
	}
	w.project.replayer.Store(w.replayer)
	return w, nil
}

// mountGit mounts a linked worktree's git folder. The files that tie the two together hold
// the host's paths, so commands see them rewritten with the guest's.
func (w *Workspace) mountGit(opts Options) error {
	git, err := w.newFilter(opts.Git, opts.FoldsNames)
	if err != nil {
		return err
	}
	git.worktree = "worktrees/" + opts.Worktree
	git.rewritten = map[string]string{git.worktree + "/gitdir": opts.Project.MountPoint + "/.git\n", git.worktree + "/commondir": "../..\n"}
	w.project.rewritten = map[string]string{".git": "gitdir: " + opts.Git.MountPoint + "/" + git.worktree + "\n"}
	w.git, w.project.linked = git, true
	for _, f := range []*filter{git, w.project} {
		for rel := range f.rewritten {
			f.store.fixed.add(rel)
		}
	}
	git.store.folders.root = w.project.store.folders.root // for its sockets
	return git.serve(git, opts.Git.MountPoint)
}

// Admit starts a command: the processes in the PID namespace of pid get guard's policy until
// [Command.End]. A process that belongs to no command can neither open nor change a file.
func (w *Workspace) Admit(pid int, guard *control.Guard) (*Command, error) {
	w.dropShareCaches() // first, or the filter could learn an old name again
	if err := w.replayer.invalidatePackages(); err != nil {
		return nil, err
	}
	filters := []*filter{w.project}
	if w.git != nil {
		filters = append(filters, w.git)
	}
	command, err := w.commands.admit(pid, guard, filters)
	if err != nil {
		return nil, err
	}
	if err := w.project.updateMounts(); err != nil {
		command.End()
		return nil, err
	}
	return command, nil
}

// Prepare is called after a command ends. It does some of the next [Workspace.Admit]'s work in advance.
func (w *Workspace) Prepare() {
	_ = w.project.updateMounts() // Admit tries again
	if !w.commands.busy() {
		w.dropShareCaches()
	}
}

func (w *Workspace) dropShareCaches() {
	w.project.dropShareCache()
	if w.git != nil {
		w.git.dropShareCache()
	}
}

var errUnmounted = errors.New("the project is no longer mounted")

// Changed drops what is cached of the host's changes, and tells watchers.
func (w *Workspace) Changed(changes *control.Changes) error {
	if !w.replayer.onThread(func() { w.replayer.replay(changes.GetChanges()) }) {
		return errUnmounted
	}
	return nil
}

// ReadLink returns the target of the project's symlink rel, without using the mount.
func (w *Workspace) ReadLink(rel string) (target string, err error) {
	w.project.renaming.RLock()
	defer w.project.renaming.RUnlock()
	err = w.project.store.inParent(rel, func(dir int, base string) (err error) {
		target, err = readLink(dir, base)
		return err
	})
	return target, err
}

// Space describes the file system that holds the project.
func (w *Workspace) Space() (space unix.Statfs_t, err error) {
	err = unix.Fstatfs(w.project.store.root, &space)
	return space, err
}
