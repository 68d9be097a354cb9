//go:build linux

package workspace

import (
	"errors"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/protect"
)

// forExec is the kernel's mark on the open of a program that is to be run.
const forExec = 0x20

// An opening is a request to open a regular file, which the guard has allowed.
type opening struct {
	*handle
	at                            place
	reads, truncates, runs, hides bool
}

func (f *filter) permitOpen(c caller, at place, flags uint32) (*opening, error) {
	mode := flags & unix.O_ACCMODE
	o := &opening{
		handle: &handle{opener: c, writable: mode != unix.O_RDONLY}, at: at,
		reads: mode != unix.O_WRONLY, truncates: flags&unix.O_TRUNC != 0, runs: flags&forExec != 0,
	}
	if o.reads {
		if err := f.permitRead(c, at.path); err != nil {
			return nil, err
		}
	}
	if o.changes() {
		verdict, err := c.permit(f.change(c, at, unix.S_IFREG))
		if err != nil {
			return nil, err
		}
		o.plan = verdict.Plan
	}
	if content, ok := f.rewritten[at.path]; ok {
		if o.changes() {
			return nil, unix.EROFS
		}
		o.shown = []byte(content)
	} else if protect.HoldsTokens(f.judged(at.path)) {
		o.hides = c.policy.Redacts(f.change(c, at, unix.S_IFREG))
		o.tokens = !o.hides
	} else if o.reads {
		o.git = c.policy.GitFile(f.judged(at.path))
		o.hides = o.git != 0 && c.policy.Redacts(f.change(c, at, unix.S_IFREG))
	}
	return o, nil
}

func (o *opening) changes() bool { return o.writable || o.truncates }

// flags never wait, in case the host has put a FIFO there.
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
func (f *filter) prepare(o *opening) (st unix.Statx_t, err error) {
	if st, err = statWith(o.fd, "", o.at.freshness()); err != nil {
		return st, err
	}
	if kindOf(&st) != unix.S_IFREG {
		return st, unix.ESTALE
	}
	if o.reads && !o.runs && st.Mode&unix.S_IRUSR == 0 || o.changes() && st.Mode&unix.S_IWUSR == 0 {
		return st, unix.EACCES
	}
	if err := f.permitAliases(o.opener, o.at.path, &st, o.reads, o.changes()); err != nil {
		return st, err
	}
	switch {
	case o.hides && o.git == 0:
		content, err := contentOf(o.fd)
		o.shown = protect.Redact(content)
		return st, err
	case o.hides && o.truncates:
		o.shown = []byte{}
	case o.hides:
		content, err := contentUpTo(o.fd, maxGitFile)
		if err != nil {
			return st, err
		}
		o.shown = o.git.Redact(content)
	}
	if o.writable && !o.truncates {
		log, err := f.gitLogWithTokens(o.opener, o.at.path)
		if o.appends = log != nil; err != nil || o.appends && o.reads {
			return st, unix.EACCES // it could write back what it reads, which git never does
		}
	}
	if o.changes() {
		err = makePlain(o.fd, &st)
	}
	if err != nil || !o.truncates {
		return st, err
	}
	if err := unix.Ftruncate(o.fd, 0); err != nil {
		return st, err
	}
	if st, err = stat(o.fd, ""); err == nil {
		f.echoes.did(o.at, &st)
	}
	return st, err
}

// handOut gives the kernel the open file. Where the kernel allows, a reader
// outside node_modules goes past the page cache, and so sees each edit at once;
// and so does a writer, whose writes then arrive whole.
func (f *filter) handOut(o *opening, st *unix.Statx_t, out *fuse.OpenOut) error {
	o.node.opening.Lock()
	defer o.node.opening.Unlock()
	id, err := f.nodes.register(o.handle, st)
	if err != nil {
		return err
	}
	*out = fuse.OpenOut{Fh: id}
	packaged := o.at.packages != nil
	if f.directMaps && !o.reads {
		out.OpenFlags = fuse.FOPEN_DIRECT_IO // and it cannot be mapped, so it fills no page
		return nil
	}
	switch held := o.node.opened(st); {
	case o.tokens, o.hides, o.git != 0, f.directMaps && !packaged && !o.writable && !o.runs:
		out.OpenFlags = fuse.FOPEN_DIRECT_IO
	case packaged && (held == currentPages || held == noPages && !o.writable && f.preload(o.handle, st.Size)):
		out.OpenFlags = fuse.FOPEN_KEEP_CACHE
	}
	return nil
}

func (f *filter) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	c, err := f.commands.caller(in.Pid)
	if err != nil {
		return fuse.ToStatus(err)
	}
	return f.onFile(in.NodeId, func(file *file) error {
		o, err := f.permitOpen(c, file.place, in.Flags)
		if err != nil {
			return err
		}
		o.node = file.node
		if o.fd, err = f.openFile(file, o); err != nil {
			return err
		}
		st, err := f.prepare(o)
		if err == nil {
			err = f.handOut(o, &st, out)
		}
		if err != nil {
			o.close()
			return err
		}
		// The kernel reads no further than the size that it knows.
		if now := f.attr(file.place, &st); now.Size != file.attr.Size || now.Mtime != file.attr.Mtime || now.Mtimensec != file.attr.Mtimensec {
			f.dropAttr(file.node)
		}
		return nil
	})
}

// openFile opens by name, unless the node may stand for another file than has the name.
func (f *filter) openFile(file *file, o *opening) (int, error) {
	if !file.gone && len(file.handles) == 0 {
		fd, err := f.store.open(file.path, o.flags(), 0)
		if errors.Is(err, unix.EISDIR) || errors.Is(err, unix.ENOENT) {
			err = unix.ESTALE // the kernel looks again, and may then create the file
		}
		return fd, err
	}
	pinned, st, err := f.pin(file, intent(o.changes()))
	if errors.Is(err, unix.ENOENT) {
		return -1, unix.ESTALE
	} else if err != nil {
		return -1, err
	}
	defer closeFD(pinned)
	// The kernel trusts a name in node_modules that the host has given to another file.
	if file.packages != nil && (!file.gone || file.displaced) {
		if named, err := f.store.stat(file.path); err != nil || identify(&named) != identify(&st) {
			return -1, unix.ESTALE
		}
	}
	return unix.Openat(f.store.proc, procLink(pinned), o.flags()|unix.O_CLOEXEC, 0)
}

func (f *filter) Create(_ <-chan struct{}, in *fuse.CreateIn, base string, out *fuse.CreateOut) fuse.Status {
	return f.alter(&in.InHeader, base, func(c caller, at place) error {
		if in.Flags&unix.O_ACCMODE == unix.O_RDONLY {
			if _, err := c.permit(f.change(c, at, unix.S_IFREG)); err != nil {
				return err
			}
		}
		o, err := f.permitOpen(c, at, in.Flags)
		if err != nil {
			return err
		}
		covered := f.coverName(at)
		st, err := f.create(o, in.Flags&unix.O_EXCL != 0, permissions(unix.S_IFREG, in.Mode))
		if err != nil {
			o.close()
			return err
		}
		o.node = f.enter(at, &st, covered, &out.EntryOut)
		if err = f.handOut(o, &st, &out.OpenOut); err != nil {
			o.close()
			f.nodes.forget(out.NodeId, 1)
		}
		return err
	})
}

func (f *filter) create(o *opening, exclusive bool, mode uint32) (st unix.Statx_t, err error) {
	o.fd, err = f.store.open(o.at.path, o.flags()|unix.O_CREAT|unix.O_EXCL, mode)
	if errors.Is(err, unix.EEXIST) && !exclusive {
		// The host has made the file since the kernel found it missing.
		if o.fd, err = f.store.open(o.at.path, o.flags(), 0); err == nil {
			return f.prepare(o)
		}
	}
	if err != nil {
		return st, err
	}
	if st, err = stat(o.fd, ""); err == nil {
		f.nodes.removed(o.at)
		f.echoes.did(o.at, &st)
	}
	return st, err
}
