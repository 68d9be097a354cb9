//go:build linux

package workspace

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
)

// forExec is the kernel's __FMODE_EXEC flag, which marks the open of a program by execve.
const forExec = 0x20

// An opening is a request to open a regular file, which the guard has allowed.
type opening struct {
	*handle
	at                     place
	verdict                protect.Verdict
	reads, truncates, runs bool
	// atEnd is O_APPEND.
	atEnd bool
}

func (f *filter) permitOpen(c caller, at place, flags uint32) (*opening, error) {
	mode := flags & unix.O_ACCMODE
	o := &opening{
		handle: &handle{opener: c, writable: mode != unix.O_RDONLY, mapsWritably: mode == unix.O_RDWR}, at: at,
		reads: mode != unix.O_WRONLY, truncates: flags&unix.O_TRUNC != 0, runs: flags&forExec != 0, atEnd: flags&unix.O_APPEND != 0,
	}
	if o.reads {
		if err := f.permitRead(c, at); err != nil {
			return nil, err
		}
	}
	if o.changes() {
		var err error
		if o.verdict, err = f.permit(c, at, f.change(c, at, unix.S_IFREG)); err != nil {
			return nil, err
		}
		o.plan = o.verdict.Plan
	}
	o.gitLog = o.reads && at.overlay == nil && c.policy.GitFile(f.policyPath(at.path)) == protect.GitLog
	return o, nil
}

func (o *opening) changes() bool { return o.writable || o.truncates }

// flags returns the flags for opening the real file. They include O_NONBLOCK, in case the
// host has replaced the file with a FIFO.
func (o *opening) flags() int {
	switch {
	case !o.changes():
		return unix.O_RDONLY | unix.O_NONBLOCK
	case o.reads || o.plan != 0:
		return unix.O_RDWR | unix.O_NONBLOCK
	}
	return unix.O_WRONLY | unix.O_NONBLOCK
}

// prepare finishes the open of a file that existed, and describes it.
func (f *filter) prepare(o *opening, gone bool) (st unix.Statx_t, err error) {
	syncFlags := o.at.syncFlags()
	if !o.changes() {
		syncFlags = 0 // the lookup before the open has just asked
	}
	if st, err = statWith(o.fd, "", syncFlags); err != nil {
		return st, err
	}
	if kindOf(&st) != unix.S_IFREG {
		return st, unix.ESTALE
	}
	if !o.modeAllows(uint32(st.Mode)) {
		return st, unix.EACCES
	}
	if o.changes() && !gone && f.needsOwnCopy(o.opener, o.at, &st) {
		return st, cmp.Or(f.store.breakLink(o.fd, &st, o.at.path), error(unix.ESTALE)) // the kernel then opens the copy
	}
	if err := f.permitAliases(o.opener, o.at, &st, o.reads, o.changes()); err != nil {
		return st, err
	}
	if err := f.hideLogTokens(o); err != nil {
		return st, err
	}
	if !o.truncates && (!o.changes() || st.Mode&(unix.S_ISUID|unix.S_ISGID) == 0) {
		return st, nil
	}
	err = f.record(o.opener, o.at, uncachedStat(o.fd, ""), func() error {
		if err := clearSetuid(o.fd, &st); err != nil || !o.truncates {
			return err
		}
		return unix.Ftruncate(o.fd, 0)
	})
	if err != nil {
		return st, err
	}
	return stat(o.fd, "")
}

func (o *opening) modeAllows(mode uint32) bool {
	return (!o.reads || o.runs || mode&unix.S_IRUSR != 0) && (!o.changes() || mode&unix.S_IWUSR != 0)
}

// replyOpen registers the handle and chooses how the kernel caches the file. Where the
// kernel allows, two kinds of open use direct I/O. A reader of a large or recently changed
// file outside node_modules does, to see each edit at once. A write-only or appending open
// does, so that each write arrives in one piece.
func (f *filter) replyOpen(o *opening, st *unix.Statx_t, out *fuse.OpenOut) error {
	o.node.opening.Lock()
	defer o.node.opening.Unlock()
	o.onHost, o.secret = f.onHost(o.at), o.at.overlay.isSecret(o.at.path)
	o.noFlush, o.stable = f.skipsFlush(o), isStable(st)
	id, err := f.nodes.register(o.handle, st)
	if err != nil {
		return err
	}
	if o.at.overlay != nil && o.changes() {
		o.at.overlay.awaited.Delete(o.at.path)
	}
	*out = fuse.OpenOut{Fh: id}
	if o.noFlush {
		out.OpenFlags = fuse.FOPEN_NOFLUSH
	}
	packaged := o.at.packages != nil
	if f.directMaps && !o.reads {
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO // and it cannot be mapped, so it fills no page
		return nil
	}
	switch held := o.node.opened(st); {
	case o.gitLog, f.directMaps && o.atEnd, f.directMaps && !packaged && !o.writable && !o.runs && !o.stable:
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO
	case packaged && held == currentPages, !o.writable && (packaged || o.stable) && f.preload(o.handle, st.Size, held):
		out.OpenFlags |= fuse.FOPEN_KEEP_CACHE
	}
	return nil
}

func (f *filter) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return f.onFile(&in.InHeader, func(c caller, file *file) error {
		if c.Command == nil {
			return unix.EPERM
		}
		if err := f.checkVersion(c, file); err != nil {
			f.holdAgain(c, file, in.Flags)
			return err
		}
		o, err := f.permitOpen(c, file.place, in.Flags)
		if err == nil && !o.verdict.Lands() {
			err = f.holdOpened(o, file)
		}
		if err != nil {
			return err
		}
		o.node = file.node
		if o.fd, err = f.openFile(file, o); err != nil {
			return err
		}
		st, err := f.prepare(o, file.gone)
		if err == nil {
			err = f.replyOpen(o, &st, out)
		}
		if err != nil {
			o.close()
			return err
		}
		// The kernel reads no further than the size that it knows.
		if now := f.attr(&st); now.Size != file.attr.Size || now.Mtime != file.attr.Mtime || now.Mtimensec != file.attr.Mtimensec {
			f.dropAttr(file.node)
		}
		return nil
	})
}

// checkVersion fails if file is not the command's version of its name. After
// ESTALE the kernel looks the name up again, and asks once more.
func (f *filter) checkVersion(c caller, file *file) error {
	if !f.sees(c, file) {
		return unix.ESTALE
	}
	if !f.onHost(file.place) || f.contentFilter(c, file.place) == nil {
		return nil
	}
	_, err := f.copyFiltered(c, file.place)
	return cmp.Or(err, error(unix.ESTALE))
}

// holdAgain recreates an override that was dropped between the kernel's lookup and its open.
// The kernel retries an open only once after ESTALE, so creating the override during the
// retry would be too late.
func (f *filter) holdAgain(c caller, file *file, flags uint32) {
	if file.gone || file.overlay != c.overlays[f] {
		return
	}
	host := *file
	host.place, _ = f.copyFiltered(c, f.view(c).resolve(file.place))
	if o, err := f.permitOpen(c, host.place, flags); err == nil && host.overlay == nil && o.changes() && f.contentFilter(c, host.place) == nil &&
		f.decide(c, host.place, f.change(c, host.place, unix.S_IFREG)).Hold != "" {
		_ = f.holdOpened(o, &host) // the repeated open meets any error
	}
}

// holdOpened makes the command's own version of a file that it opens for writing. If file is
// the host's, holdOpened returns ESTALE, so that the kernel retries with the new version's
// node.
func (f *filter) holdOpened(o *opening, file *file) error {
	switch {
	case file.gone && file.overlay != nil:
		return nil
	case file.gone:
		return unix.ESTALE
	case !o.modeAllows(file.attr.Mode):
		return unix.EACCES
	}
	start := wholeFile
	if o.truncates {
		start = emptyFile
	}
	held, err := f.hold(o.opener, file.place, start)
	if file.overlay != nil || err != nil && !errors.Is(err, unix.ENOENT) {
		return err
	}
	o.opener.overlays[f].awaited.Store(held.path, true)
	o.opener.journal.heldChanged()
	return unix.ESTALE
}

// openFile opens the real file. It opens by path, unless the node is deleted or already
// open: the path may then lead to a different file.
func (f *filter) openFile(file *file, o *opening) (int, error) {
	if !file.gone && len(file.handles) == 0 {
		fd, err := file.store.open(file.path, o.flags(), 0)
		if errors.Is(err, unix.EISDIR) || errors.Is(err, unix.ENOENT) {
			err = unix.ESTALE // the kernel looks again, and may then create the file
		}
		return fd, err
	}
	// A secret file may have lost the name by which the policy protects it.
	if o.reads && slices.ContainsFunc(file.handles, func(h *handle) bool { return h.secret }) {
		return -1, unix.EACCES
	}
	pinned, st, err := f.pin(file, intent(o.changes()))
	if errors.Is(err, unix.ENOENT) {
		return -1, unix.ESTALE
	} else if err != nil {
		return -1, err
	}
	defer closeFD(pinned)
	// In node_modules the kernel caches names, and the host may have given this one to another file.
	if file.packages != nil && (!file.gone || file.displaced) {
		if named, err := f.store.stat(file.path); err != nil || identify(&named) != identify(&st) {
			return -1, unix.ESTALE
		}
	}
	return f.store.reopen(pinned, o.flags())
}

func (f *filter) Create(_ <-chan struct{}, in *fuse.CreateIn, base string, out *fuse.CreateOut) fuse.Status {
	return f.alter(&in.InHeader, base, func(c caller, at place) error {
		verdict, err := f.permit(c, at, f.change(c, at, unix.S_IFREG))
		if err != nil {
			return err
		}
		if at, err = f.prepareEntry(c, at, verdict); errors.Is(err, unix.EEXIST) && in.Flags&unix.O_EXCL == 0 {
			return unix.ESTALE // the host has made the file since the kernel found it missing
		} else if err != nil {
			return err
		}
		o, err := f.permitOpen(c, at, in.Flags)
		if err != nil {
			return err
		}
		st, err := f.create(o, in.Flags&unix.O_EXCL != 0, permissions(unix.S_IFREG, in.Mode))
		if err != nil {
			o.close()
			return err
		}
		o.node = f.enter(at, &st, &out.EntryOut)
		if err = f.replyOpen(o, &st, &out.OpenOut); err != nil {
			o.close()
			f.nodes.forget(out.NodeId, 1)
		}
		return err
	})
}

func (f *filter) create(o *opening, exclusive bool, mode uint32) (st unix.Statx_t, err error) {
	// A Mac's share cannot create a file whose mode lacks the owner's permissions.
	first := mode
	if f.store.caches {
		first |= unix.S_IRUSR | unix.S_IWUSR
	}
	o.fd, err = o.at.store.open(o.at.path, o.flags()|unix.O_CREAT|unix.O_EXCL, first)
	if errors.Is(err, unix.EEXIST) && !exclusive {
		// The host has made the file since the kernel found it missing.
		if f.contentFilter(o.opener, o.at) != nil {
			return st, unix.ESTALE
		}
		if o.fd, err = o.at.store.open(o.at.path, o.flags(), 0); err == nil {
			return f.prepare(o, false)
		}
	}
	if err == nil && first != mode {
		err = unix.Fchmod(o.fd, mode)
	}
	if err != nil {
		return st, err
	}
	if st, err = stat(o.fd, ""); err == nil {
		f.nodes.removed(o.at, unix.S_IFREG)
		f.created(o.opener, o.at, &st)
	}
	return st, err
}
