//go:build linux

// Package workspace is the FUSE filter through which commands see the project
// folder. It refuses what a command's [protect.Policy] refuses, keeps private
// folders on the sandbox's disk, and turns the host's changes into inotify events.
//
// All commands share one mount, and so its locks, maps and watches. The kernel
// caches only what every command may see: each open is judged by itself.
package workspace

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strconv"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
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
	// Git is the git folder of a linked worktree, if Worktree has that one's name.
	Git      Share
	Worktree string
	// Private are the project's folders that are kept below PrivateDir.
	Private    []string
	PrivateDir string
	// Crowded, if set, is called now and then while the number of cached files grows.
	Crowded func()
}

// A Workspace is the mounted project. It serves until it is unmounted.
type Workspace struct {
	project  *filter
	commands *commands
	replayer *replayer
}

// Mount puts the filter in place. The caller must keep off the mount: a thread
// that waits for its own process could never be killed.
func Mount(opts Options) (*Workspace, error) {
	proc, err := unix.Open("/proc", pathFlags|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, fmt.Errorf("open /proc: %w", err)
	}
	w := &Workspace{commands: &commands{proc: proc, running: map[string]*Command{}}}
	if w.project, err = newFilter(opts.Project.Root, w.commands); err != nil {
		return nil, err
	}
	if err := w.project.store.keepPrivate(opts.Private, opts.PrivateDir); err != nil {
		return nil, err
	}
	w.project.nodes.crowded = opts.Crowded
	devices := []int{opts.Project.Device}
	if opts.Worktree != "" {
		if err := w.mountGit(opts); err != nil {
			return nil, err
		}
		devices = append(devices, opts.Git.Device)
	}
	stage := &stage{filter: w.project}
	ended, err := serve(stage, opts.Project)
	if err != nil {
		return nil, err
	}
	w.replayer, err = startReplayer(stage, opts.Project.MountPoint, devices, ended)
	return w, err
}

// mountGit shows the two files that tie a worktree to its git folder with the
// guest's paths in them.
func (w *Workspace) mountGit(opts Options) error {
	git, err := newFilter(opts.Git.Root, w.commands)
	if err != nil {
		return err
	}
	git.worktree = "worktrees/" + opts.Worktree
	git.rewritten = map[string]string{git.worktree + "/gitdir": opts.Project.MountPoint + "/.git\n", git.worktree + "/commondir": "../..\n"}
	w.project.rewritten = map[string]string{".git": "gitdir: " + opts.Git.MountPoint + "/" + git.worktree + "\n"}
	_, err = serve(git, opts.Git)
	return err
}

const maxTransfer = 256 << 10

// serve leaves locks to the kernel, so that a command cannot hold one against
// the host. It checks modes itself: the kernel would ask for them at every step.
func serve(fs fuse.RawFileSystem, share Share) (ended <-chan struct{}, err error) {
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d,allow_other,max_read=%d", share.Device, os.Geteuid(), os.Getegid(), maxTransfer)
	if err := unix.Mount("fend", share.MountPoint, "fuse.fend", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, options); err != nil {
		return nil, fmt.Errorf("mount the filter at %s: %w", share.MountPoint, err)
	}
	server, err := fuse.NewServer(fs, "/dev/fd/"+strconv.Itoa(share.Device), &fuse.MountOptions{
		MaxWrite: maxTransfer, MaxBackground: 64,
		DisableXAttrs: true, DisableReadDirPlus: true, DisableSplice: true, EnableSymlinkCaching: true,
		ExtraCapabilities:    fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_DIRECT_IO_ALLOW_MMAP,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH,
		Logger:               log.New(io.Discard, "", 0),
	})
	if err != nil {
		return nil, fmt.Errorf("start the filter: %w", err)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		server.Serve()
	}()
	return done, nil
}

// Admit puts the processes in the PID namespace of pid under guard, until the
// command ends. Any other process can open and change nothing.
func (w *Workspace) Admit(pid int, guard *control.Guard) (*Command, error) {
	command, alone, err := w.commands.admit(pid, guard)
	if alone {
		// Nobody has watched the host since the last command.
		w.project.dropPackages()
	}
	return command, err
}

// Changed drops what is cached of the host's changes, and tells watchers.
func (w *Workspace) Changed(changes *control.Changes) error {
	if !w.replayer.replay(changes) {
		return errors.New("the project is no longer mounted")
	}
	return nil
}

// Space describes the file system that holds the project.
func (w *Workspace) Space() (space unix.Statfs_t, err error) {
	err = unix.Fstatfs(w.project.store.root, &space)
	return space, err
}

// A filter answers the requests of one mount.
type filter struct {
	fuse.RawFileSystem // answers ENOSYS

	server *fuse.Server
	// directMaps says that the kernel can map a file that is read past its cache.
	directMaps bool

	store    *store
	nodes    *table
	commands *commands
	echoes   echoes
	// worktree, if this is a git folder, is the project's own folder in it.
	worktree string
	// rewritten holds the files that are shown with other contents, by path.
	rewritten map[string]string

	// renaming keeps a path's meaning from its verdict to the end of the act.
	renaming sync.RWMutex
	// planning lets one write at a time into git's plans.
	planning sync.Mutex
}

func newFilter(root int, commands *commands) (*filter, error) {
	st, err := stat(root, "")
	if err != nil {
		return nil, fmt.Errorf("examine the shared folder: %w", err)
	}
	return &filter{
		RawFileSystem: fuse.NewDefaultRawFileSystem(), commands: commands,
		store: &store{root: root, proc: commands.proc}, nodes: newTable(&st),
	}, nil
}

func (f *filter) Init(server *fuse.Server) {
	f.server = server
	f.directMaps = server.KernelSettings().Flags64()&fuse.CAP_DIRECT_IO_ALLOW_MMAP != 0
}

// dropPackages makes the kernel forget each node_modules that it may still
// trust, and returns their paths.
func (f *filter) dropPackages() (paths []string) {
	for _, at := range f.nodes.trustedPackages() {
		f.server.EntryNotify(at.parent.id, at.base) // fails only if nothing is cached
		paths = append(paths, at.path)
	}
	return paths
}
