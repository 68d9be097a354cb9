//go:build linux

// Package workspace is the FUSE filter through which commands see the project
// folder. It judges each change by the command's [protect.Policy]. A held change
// goes to the command's own overlay, and the host saves a file for undo before a
// change lands. The filter also turns the host's changes into inotify events.
// Private folders and node_modules are on the sandbox's disk, and are mounted
// over the filter wherever it would have nothing to judge.
//
// All commands share one mount, and so its locks, maps and watches. The kernel
// caches only what every command may see: each open is judged by itself.
package workspace

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/shares"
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
	// Git is the git folder of a linked worktree, if Worktree has that one's name.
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

// Mount puts the filter in place. The caller must keep off the mount: a thread
// that waits for its own process could never be killed.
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
	stage := &stage{filter: w.project}
	if err := w.project.serve(stage, opts.Project.MountPoint); err != nil {
		return nil, err
	}
	if w.replayer, err = startReplayer(stage, opts.Project.MountPoint, devices); err != nil {
		return nil, err
	}
	w.project.replayer.Store(w.replayer)
	return w, nil
}

// mountGit shows the two files that tie a worktree to its git folder with the
// guest's paths in them.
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

// Admit puts the processes in the PID namespace of pid under guard, until the
// command ends. Any other process can open and change nothing.
func (w *Workspace) Admit(pid int, guard *control.Guard) (*Command, error) {
	w.dropShareCaches() // first, or the filter could learn an old name again
	if err := w.replayer.endTrust(); err != nil {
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
	if err := w.project.settleMounts(); err != nil {
		command.End()
		return nil, err
	}
	return command, nil
}

// Prepare follows a command, and does some of the next one's [Workspace.Admit] now.
func (w *Workspace) Prepare() {
	_ = w.project.settleMounts() // Admit tries again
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

// A filter answers the requests of one mount.
type filter struct {
	fuse.RawFileSystem // answers ENOSYS
	*device

	store      *store
	nodes      *table
	commands   *commands
	overlays   *overlayDisk
	echoes     echoes
	locks      locks
	lockStream *lockStream
	// replayer is nil for a git folder.
	replayer atomic.Pointer[replayer]
	// worktree, if this is a git folder, is the project's own folder in it.
	worktree string
	// linked says that this is a project whose git folder has a filter of its own.
	linked bool
	// rewritten holds the files that are shown with other contents, by path.
	rewritten map[string]string

	// renaming keeps a path's meaning from its verdict to the end of the act.
	renaming sync.RWMutex
	// planning lets one write at a time into git's plans.
	planning sync.Mutex
}

func (w *Workspace) newFilter(share Share, folds bool) (*filter, error) {
	st, err := stat(share.Root, "")
	if err != nil {
		return nil, fmt.Errorf("examine the shared folder: %w", err)
	}
	caches := isFUSE(share.Root)
	if caches {
		shares.Kernel.Add(share.Root)
	}
	return &filter{
		RawFileSystem: fuse.NewDefaultRawFileSystem(), device: newDevice(share.Device), commands: w.commands, overlays: w.overlays,
		store: &store{
			root: share.Root, proc: w.commands.threads.proc, caches: caches, used: new(atomic.Bool),
			folds: folds, fixed: spellings{}, folders: new(diskFolders),
		},
		nodes:      newTable(&st),
		lockStream: w.lockStream,
	}, nil
}
