//go:build linux

package workspace

import (
	"sync/atomic"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

// firstProp is the first number of the nodes that exist only on the stage.
const firstProp = 1 << 62

// A stage is the filter as the replayer's thread finds it: names are as the scene
// has them, and every change succeeds without reaching the store. The kernel
// trusts none of those answers for any time, so no command ever sees one.
type stage struct {
	*filter
	thread atomic.Uint32
	scene  atomic.Pointer[scene]
	props  atomic.Uint64
}

// A scene says what the replayer finds under some names.
type scene map[entry]role

type entry struct {
	parent uint64
	base   string
}

// A role is a real node, or else a prop. The zero value is a missing name.
type role struct {
	node *node
	prop uint64
	kind uint32
}

func (s *stage) newProp(kind uint32) role { return role{prop: firstProp + s.props.Add(1), kind: kind} }

func (s *stage) acts(in *fuse.InHeader) bool { return in.Pid != 0 && in.Pid == s.thread.Load() }

func propAttr(id uint64, kind uint32) fuse.Attr {
	return fuse.Attr{Ino: id, Mode: kind | 0o700, Nlink: 1, Owner: fuse.Owner{Uid: guest.UID, Gid: guest.GID}}
}

func (s *stage) play(r role, out *fuse.EntryOut) fuse.Status {
	if r.node != nil {
		if attr, ok := s.nodes.recall(r.node); ok {
			*out = fuse.EntryOut{NodeId: r.node.id, Attr: attr}
			out.Nlink = 1
			return fuse.OK
		}
		r = s.newProp(r.node.kind)
	}
	if r.prop == 0 {
		return fuse.ENOENT
	}
	*out = fuse.EntryOut{NodeId: r.prop, Attr: propAttr(r.prop, r.kind)}
	return fuse.OK
}

func (s *stage) Lookup(cancel <-chan struct{}, in *fuse.InHeader, base string, out *fuse.EntryOut) fuse.Status {
	var part role
	var staged bool
	if current := s.scene.Load(); current != nil {
		part, staged = (*current)[entry{in.NodeId, base}]
	}
	if staged && s.acts(in) {
		return s.play(part, out)
	}
	status := s.filter.Lookup(cancel, in, base, out)
	if staged {
		out.SetEntryTimeout(0) // or the replayer would not be asked to look
	}
	if s.acts(in) && (!status.Ok() || out.NodeId == 0) {
		// A folder that the host has removed still has watchers to tell.
		if at, _, err := s.nodes.below(in.NodeId, base); err == nil {
			if n := s.nodes.find(at.path); n != nil && n.kind == unix.S_IFDIR {
				return s.play(role{node: n}, out)
			}
		}
	}
	return status
}

func (s *stage) Mknod(cancel <-chan struct{}, in *fuse.MknodIn, base string, out *fuse.EntryOut) fuse.Status {
	if s.acts(&in.InHeader) {
		return s.play(s.newProp(unix.S_IFREG), out)
	}
	return s.filter.Mknod(cancel, in, base, out)
}

func (s *stage) Mkdir(cancel <-chan struct{}, in *fuse.MkdirIn, base string, out *fuse.EntryOut) fuse.Status {
	if s.acts(&in.InHeader) {
		return s.play(s.newProp(unix.S_IFDIR), out)
	}
	return s.filter.Mkdir(cancel, in, base, out)
}

func (s *stage) Unlink(cancel <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	if s.acts(in) {
		return s.strike(in.NodeId, base)
	}
	return s.filter.Unlink(cancel, in, base)
}

func (s *stage) Rmdir(cancel <-chan struct{}, in *fuse.InHeader, base string) fuse.Status {
	if s.acts(in) {
		return s.strike(in.NodeId, base)
	}
	return s.filter.Rmdir(cancel, in, base)
}

// strike keeps the table in step with the kernel, which takes a real node for dead.
func (s *stage) strike(parent uint64, base string) fuse.Status {
	if n := (*s.scene.Load())[entry{parent, base}].node; n != nil {
		s.nodes.retire(n)
	}
	return fuse.OK
}

func (s *stage) Rename(cancel <-chan struct{}, in *fuse.RenameIn, oldBase, newBase string) fuse.Status {
	if !s.acts(&in.InHeader) {
		return s.filter.Rename(cancel, in, oldBase, newBase)
	}
	s.strike(in.Newdir, newBase)
	if (*s.scene.Load())[entry{in.NodeId, oldBase}].node == nil {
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

func (s *stage) Open(cancel <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	if s.acts(&in.InHeader) {
		*out = fuse.OpenOut{}
		return fuse.OK
	}
	return s.filter.Open(cancel, in, out)
}

func (s *stage) SetAttr(cancel <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	if s.acts(&in.InHeader) {
		return s.GetAttr(cancel, &fuse.GetAttrIn{InHeader: in.InHeader}, out)
	}
	return s.filter.SetAttr(cancel, in, out)
}
