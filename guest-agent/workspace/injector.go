//go:build linux

package workspace

import (
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

// firstFakeID is the first ID of the fake nodes, far above that of any real node.
const firstFakeID = 1 << 62

// An eventInjector wraps the filter, and answers the requests of the [replayer]'s thread
// itself. Lookups return the current fake entries, and every change succeeds without
// reaching the store, so that the kernel raises its inotify event. These answers have no
// cache lifetime, so no command ever sees one. Requests from other threads go to the filter.
type eventInjector struct {
	*filter
	thread     atomic.Uint32
	fakes      atomic.Pointer[fakeEntries]
	lastFakeID atomic.Uint64
}

// fakeEntries gives the results of the replayer's lookups of some names.
type fakeEntries map[entry]fakeNode

type entry struct {
	parent uint64
	base   string
}

// A fakeNode is the result of a faked lookup: either a real node, or an ID and a kind that
// no file has. The zero value is a missing name.
type fakeNode struct {
	node *node
	id   uint64
	kind uint32
}

func (s *eventInjector) newFakeNode(kind uint32) fakeNode {
	return fakeNode{id: firstFakeID + s.lastFakeID.Add(1), kind: kind}
}

func (s *eventInjector) fromReplayer(in *fuse.InHeader) bool {
	return in.Pid != 0 && in.Pid == s.thread.Load()
}

func fakeAttr(id uint64, kind uint32) fuse.Attr {
	return fuse.Attr{Ino: id, Mode: kind | 0o700, Nlink: 1, Owner: fuse.Owner{Uid: guest.UID, Gid: guest.GID}}
}

func (s *eventInjector) replyWith(r fakeNode, out *fuse.EntryOut) fuse.Status {
	if r.node != nil {
		if attr, ok := s.nodes.recall(r.node); ok {
			*out = fuse.EntryOut{NodeId: r.node.id, Attr: attr}
			out.Nlink = 1
			return fuse.OK
		}
		r = s.newFakeNode(r.node.kind)
	}
	if r.id == 0 {
		return fuse.ENOENT
	}
	*out = fuse.EntryOut{NodeId: r.id, Attr: fakeAttr(r.id, r.kind)}
	return fuse.OK
}

func (s *eventInjector) Lookup(cancel <-chan struct{}, in *fuse.InHeader, base string, out *fuse.EntryOut) fuse.Status {
	var fake fakeNode
	var faked bool
	if current := s.fakes.Load(); current != nil {
		fake, faked = (*current)[entry{in.NodeId, base}]
	}
	if faked && s.fromReplayer(in) {
		return s.replyWith(fake, out)
	}
	status := s.filter.Lookup(cancel, in, base, out)
	if faked {
		out.SetEntryTimeout(0) // a cached entry would bypass the replayer's fake one
	}
	if s.fromReplayer(in) && (!status.Ok() || out.NodeId == 0) {
		// The host has removed this folder, but its watchers must still get their events.
		if at, _, err := s.nodes.below(in.NodeId, base); err == nil {
			if n := s.nodes.find(at.path); n != nil && n.kind == unix.S_IFDIR {
				return s.replyWith(fakeNode{node: n}, out)
			}
		}
	}
	return status
}

func (s *eventInjector) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, base string, out *fuse.EntryOut) fuse.Status {
	if s.fromReplayer(&in.InHeader) {
		return s.replyWith(s.newFakeNode(unix.S_IFREG), out)
	}
	return s.filter.Mknod(cancel, in, base, out)
}

func (s *eventInjector) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, base string, out *fuse.EntryOut) fuse.Status {
	if s.fromReplayer(&in.InHeader) {
		return s.replyWith(s.newFakeNode(unix.S_IFDIR), out)
	}
	return s.filter.Mkdir(cancel, in, base, out)
}

func (s *eventInjector) Unlink(cancel <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	if s.fromReplayer(in) {
		return s.markRemoved(in.NodeId, base)
	}
	return s.filter.Unlink(cancel, in, base)
}

func (s *eventInjector) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	if s.fromReplayer(in) {
		return s.markRemoved(in.NodeId, base)
	}
	return s.filter.Rmdir(cancel, in, base)
}

// markRemoved follows a replayed removal. The kernel now treats the node as deleted, so the
// table must too.
func (s *eventInjector) markRemoved(parent uint64, base string) fuse.Status {
	if n := (*s.fakes.Load())[entry{parent, base}].node; n != nil {
		s.nodes.retire(n)
	}
	return fuse.OK
}

func (s *eventInjector) Rename(cancel <-chan struct{}, in *fuse.RenameIn, oldBase, newBase string) fuse.Status {
	if !s.fromReplayer(&in.InHeader) {
		return s.filter.Rename(cancel, in, oldBase, newBase)
	}
	s.markRemoved(in.Newdir, newBase)
	if (*s.fakes.Load())[entry{in.NodeId, oldBase}].node == nil {
		return fuse.OK
	}
	s.renaming.Lock()
	defer s.renaming.Unlock()
	from, _, err := s.nodes.below(in.NodeId, oldBase)
	if err != nil {
		return fuse.ToStatus(err)
	}
	to, _, err := s.nodes.below(in.Newdir, newBase)
	if err == nil {
		s.nodes.moved(from, to, unix.S_IFREG, false)
	}
	return fuse.ToStatus(err)
}

func (s *eventInjector) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if s.fromReplayer(&in.InHeader) {
		*out = fuse.OpenOut{}
		return fuse.OK
	}
	return s.filter.Open(cancel, in, out)
}

func (s *eventInjector) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if s.fromReplayer(&in.InHeader) {
		return s.GetAttr(cancel, &fuse.GetAttrIn{InHeader: in.InHeader}, out)
	}
	return s.filter.SetAttr(cancel, in, out)
}
