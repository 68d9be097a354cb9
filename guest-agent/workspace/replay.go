//go:build linux

package workspace

import (
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
)

// fakeFolder is the source of a replayed rename over a file. Only the replayer's thread can
// see it, so nobody watches it.
const fakeFolder = ".fend-replay"

// A replayer makes the kernel raise inotify events for the host's changes. FUSE has no
// message for that, so the replayer repeats each change on the mount, and the
// [eventInjector] reports success without touching any file. This also drops the kernel's
// cache of the path. Errors are ignored: a step fails only if the path has changed again,
// and that change is replayed next.
type replayer struct {
	*eventInjector
	root int
	work chan func()
}

func startReplayer(s *eventInjector, mountPoint string, devices []int) (*replayer, error) {
	r := &replayer{eventInjector: s, work: make(chan func())}
	started := make(chan error)
	go onOwnThread(func() {
		err := r.takeThread(mountPoint, devices)
		started <- err
		for err == nil {
			select {
			case work := <-r.work:
				work()
			case <-r.ended:
				r.thread.Store(0)
				return
			}
		}
	})
	if err := <-started; err != nil {
		return nil, fmt.Errorf("prepare for the host's file events: %w", err)
	}
	return r, nil
}

// onOwnThread runs work on a thread that ends with it. That is never the first
// thread, whose descriptors /proc/self shows.
func onOwnThread(work func()) {
	runtime.LockOSThread()
	if unix.Gettid() != unix.Getpid() {
		work()
		return
	}
	defer runtime.UnlockOSThread()
	elsewhere := make(chan struct{})
	go onOwnThread(func() {
		close(elsewhere)
		work()
	})
	<-elsewhere
}

// takeThread gives this thread its own descriptor table, without /dev/fuse. If the agent is
// killed while the thread waits for the filter, the wait ends only when every /dev/fuse
// descriptor is closed.
func (r *replayer) takeThread(mountPoint string, devices []int) (err error) {
	if err := unix.Unshare(unix.CLONE_FILES); err != nil {
		return err
	}
	for _, fd := range devices {
		closeFD(fd)
	}
	r.thread.Store(uint32(unix.Gettid()))
	if r.root, err = unix.Open(mountPoint, pathFlags, 0); err != nil {
		return err
	}
	// Fetch the root's attributes. Until then, the kernel does not know its owner.
	_, err = stat(r.root, "")
	return err
}

// onThread runs work on the one thread that may use the mount, unless that is gone.
func (r *replayer) onThread(work func()) bool {
	done := make(chan struct{})
	select {
	case r.work <- func() { work(); close(done) }:
		<-done
		return true
	case <-r.ended:
		return false
	}
}

// open opens rel without crossing a mount point. In a mounted disk folder, a replayed change
// would be a real one.
func (r *replayer) open(rel string, flags int) (int, error) {
	return openResolving(r.root, rel, flags, 0, unix.RESOLVE_NO_XDEV)
}

// An event is one path of a change. A rename has two.
type event struct {
	path string
	// now is what is there, or nil.
	now  *unix.Statx_t
	echo bool
	kind uint32
}

func (r *replayer) replay(changes []*control.Change) {
	for _, change := range changes {
		to, ok := r.eventAt(change.GetPath(), change.GetDir())
		if !ok {
			continue
		}
		switch kind := change.GetKind(); {
		case kind == control.Change_RENAMED:
			if from, ok := r.eventAt(change.GetFrom(), change.GetDir()); ok && (!from.echo || !to.echo) {
				r.renamed(from, to)
			}
		case to.echo:
		case kind == control.Change_CREATED:
			r.created(to)
		case kind == control.Change_MODIFIED:
			r.replaced(to)
			r.modified(to)
		case kind == control.Change_REMOVED:
			r.removed(to)
		}
	}
}

func (r *replayer) eventAt(rel []byte, dir bool) (e event, ok bool) {
	e = event{path: string(rel), kind: unix.S_IFREG}
	if e.path == "." || !fs.ValidPath(strings.ToValidUTF8(e.path, "?")) {
		return e, false
	}
	if dir {
		e.kind = unix.S_IFDIR
	}
	if r.nodes.find(path.Dir(e.path)) == nil {
		e.echo = true // nobody can be watching a folder that the kernel does not know
		return e, true
	}
	e.now, e.echo = r.currentState(e.path)
	return e, true
}

// A location is a directory entry, with an open descriptor of its folder.
type location struct {
	entry
	dir int
}

// at runs act on the entry rel, if the kernel knows its folder.
func (r *replayer) at(rel string, act func(location)) bool {
	parent := r.nodes.find(path.Dir(rel))
	if parent == nil {
		return false
	}
	dir, err := r.open(path.Dir(rel), unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return false
	}
	defer closeFD(dir)
	act(location{entry{parent.id, path.Base(rel)}, dir})
	return true
}

// withFakes runs act while lookups return the given fake entries. It first tries an
// exclusive create of each existing name. The create fails, but makes the kernel look the
// name up again instead of using its cache.
func (r *replayer) withFakes(s fakeEntries, existing []location, act func() error) {
	r.fakes.Store(&s)
	defer r.fakes.Store(nil)
	for _, at := range existing {
		_ = unix.Mknodat(at.dir, at.base, unix.S_IFREG, 0)
	}
	_ = act()
}

// refresh looks rel up again. After a replayed removal or rename, this reconnects a folder
// to its name for the commands that are inside it.
func (r *replayer) refresh(rel string) {
	if fd, err := r.open(rel, unix.O_PATH); err == nil {
		closeFD(fd)
	}
}

func (r *replayer) created(e event) {
	if !r.replaced(e) {
		r.at(e.path, func(at location) {
			r.withFakes(fakeEntries{at.entry: {}}, nil, func() error {
				if e.kind == unix.S_IFDIR {
					return unix.Mkdirat(at.dir, at.base, 0o700)
				}
				return unix.Mknodat(at.dir, at.base, unix.S_IFREG, 0)
			})
		})
	}
	if e.kind == unix.S_IFDIR {
		r.refresh(e.path)
	} else {
		r.modified(e)
	}
}

// formerAt returns the node of an open file that the host has replaced with e's file, if any.
func (r *replayer) formerAt(e event) *node {
	r.refresh(e.path)
	former := r.nodes.former(r.nodes.find(path.Dir(e.path)), path.Base(e.path))
	if former != nil && former.kind != unix.S_IFDIR && e.kind != unix.S_IFDIR {
		return former
	}
	return nil
}

// replaced replays a rename over the node that formerAt finds, which ends the watches on
// that node. It reports whether it did.
func (r *replayer) replaced(e event) bool {
	former := r.formerAt(e)
	return former != nil && r.at(e.path, func(at location) {
		folder := r.newFakeNode(unix.S_IFDIR)
		s := fakeEntries{{r.nodes.root.id, fakeFolder}: folder, {folder.id, at.base}: r.newFakeNode(unix.S_IFREG), at.entry: {node: former}}
		r.withFakes(s, nil, func() error { return unix.Renameat(r.root, fakeFolder+"/"+at.base, at.dir, at.base) })
	})
}

func (r *replayer) modified(e event) {
	if e.now == nil {
		return
	}
	r.at(e.path, func(at location) {
		times := []unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
		if kindOf(e.now) != unix.S_IFREG {
			_ = unix.UtimesNanoAt(at.dir, at.base, times, unix.AT_SYMLINK_NOFOLLOW)
			return
		}
		times[0].Nsec = unix.UTIME_OMIT // the kernel calls a new mtime alone a modification
		_ = unix.UtimesNanoAt(at.dir, at.base, times, unix.AT_SYMLINK_NOFOLLOW)
		s := fakeEntries{}
		if e.now.Mode&0o111 != 0 {
			s[at.entry] = r.newFakeNode(unix.S_IFREG) // a program cannot start while it is open for writing
		}
		r.withFakes(s, nil, func() error {
			fd, err := openBeneath(at.dir, at.base, unix.O_WRONLY|unix.O_NONBLOCK, 0)
			if err != nil {
				return err
			}
			return unix.Close(fd)
		})
	})
}

// departed returns the lookup result for the file that has left e's path. That is the real
// node, unless the name is in use again: the node then stands for the new file and must
// stay, so a fake node is used.
func (r *replayer) departed(e event) fakeNode {
	if n := r.nodes.find(e.path); n != nil && e.now == nil && (n.kind == unix.S_IFDIR) == (e.kind == unix.S_IFDIR) {
		return fakeNode{node: n}
	}
	return r.newFakeNode(e.kind)
}

func (r *replayer) removed(e event) {
	// Some hosts cannot tell what kind of thing has gone.
	if n := r.nodes.find(e.path); n != nil && e.now == nil && n.kind == unix.S_IFDIR {
		e.kind = unix.S_IFDIR
	}
	r.at(e.path, func(at location) {
		flags := 0
		if e.kind == unix.S_IFDIR {
			flags = unix.AT_REMOVEDIR
		}
		r.withFakes(fakeEntries{at.entry: r.departed(e)}, []location{at}, func() error { return unix.Unlinkat(at.dir, at.base, flags) })
	})
	if e.now != nil {
		r.refresh(e.path)
	}
}

func (r *replayer) renamed(from, to event) {
	source, known := r.departed(from), r.nodes.find(to.path) != nil
	if known && to.kind != unix.S_IFDIR {
		// The target keeps its node for the new file, and its watchers get a modification event.
		source = r.newFakeNode(to.kind)
	}
	target := fakeNode{node: r.formerAt(to)}
	moved := false
	r.at(from.path, func(old location) {
		moved = r.at(to.path, func(at location) {
			r.withFakes(fakeEntries{old.entry: source, at.entry: target}, []location{old}, func() error {
				return unix.Renameat(old.dir, old.base, at.dir, at.base)
			})
		})
	})
	switch {
	case !moved:
		r.removed(from)
		r.created(to)
	case to.kind == unix.S_IFDIR:
		r.refresh(to.path)
		if from.now != nil {
			r.refresh(from.path)
		}
	case known:
		r.modified(to)
	}
}
