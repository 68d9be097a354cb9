package mirror

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/files/replica"
)

// A step is one edit to a side.
type step struct {
	*node
	path   string
	action control.Edit_Action
	// replaces is false where an earlier step removes what is there.
	replaces bool
}

// A plan lists the edits that bring the two sides in sync. Making one does no I/O.
type plan struct {
	// steps are for each side.
	steps [2][]step
	// conflicts have been changed on both sides.
	conflicts []step
	// tooLong and clashing are left as they are.
	tooLong, clashing []string
	// caseInsensitive says that the host's disk treats names that differ only by case as the same.
	caseInsensitive bool
	// unicodeOnly says that the host's disk refuses a name that is not valid Unicode, as all
	// APFS does.
	unicodeOnly bool
}

// outermost plans the sync of one node_modules. The files at its top, such as
// .package-lock.json, record what is installed. They are removed first and written last, so
// that an interrupted copy does not look complete.
func (p *plan) outermost(path string, f *node) {
	before := len(p.steps[host])
	p.children(path, f)
	if steps := p.steps[host][before:]; len(steps) > 1 {
		var removals []step
		for i, s := range steps {
			if s.action == control.Edit_PUT && s.replaces && s.now[host].kind() == unix.S_IFREG && strings.LastIndexByte(s.path, '/') == len(path) {
				steps[i].replaces = false
				removals = append(removals, step{s.node, s.path, control.Edit_REMOVE, true})
			}
		}
		p.steps[host] = slices.Insert(p.steps[host], 0, removals...)
	}
}

// children plans the entries of a folder: deletions first, which make room, then folders,
// then files.
func (p *plan) children(path string, dir *node) {
	var names []string
	for name, child := range dir.children {
		if child.pending {
			names = append(names, name)
		}
	}
	rank := func(n *node) int {
		switch {
		case n.isDeleted(host) || n.isDeleted(guest):
			return 0
		case n.now[host].isFolder() || n.now[guest].isFolder():
			return 1
		}
		return 2
	}
	slices.SortFunc(names, func(a, b string) int {
		return cmp.Or(rank(dir.children[a])-rank(dir.children[b]), strings.Compare(a, b))
	})
	var taken map[string]bool
	for _, name := range names {
		child, below := dir.children[name], path+"/"+name
		clashes := false
		isNew := !child.now[host].exists() && child.now[guest].exists() && child.changed(guest)
		if isNew && p.caseInsensitive {
			if taken == nil {
				taken = foldedNames(dir)
			}
			clashes = taken[protect.Fold(name)]
			taken[protect.Fold(name)] = true
		}
		switch {
		case clashes, isNew && p.unicodeOnly && !isUnicode(name):
			p.clashing = append(p.clashing, below)
			child.each((*node).markSynced)
		case len(below) > replica.MaxPath:
			p.tooLong = append(p.tooLong, below)
			child.markSynced()
		default:
			p.entry(below, child)
		}
	}
}

// isUnicode reports whether name is UTF-8, and has only code points that are assigned.
func isUnicode(name string) bool {
	return utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsGraphic(r) && !unicode.In(r, unicode.Z, unicode.Cc, unicode.Cf, unicode.Co)
	})
}

func (n *node) isDeleted(s int) bool { return !n.now[s].exists() && n.synced[s] != 0 }

// foldedNames returns the names that the host will still have in dir.
func foldedNames(dir *node) map[string]bool {
	taken := map[string]bool{}
	for name, child := range dir.children {
		if child.now[host].exists() && (!child.isDeleted(guest) || child.changed(host)) {
			taken[protect.Fold(name)] = true
		}
	}
	return taken
}

// entry plans one path. A change on one side wins over a deletion on the other, so that
// nothing is lost.
func (p *plan) entry(path string, n *node) {
	if n.now[host].isFolder() && n.now[guest].isFolder() {
		p.folderMode(path, n)
		p.children(path, n)
		return
	}
	var changed [2]bool
	for s := range changed {
		changed[s] = n.changed(s) || n.now[s].isFolder() && n.changedBelow(s)
	}
	switch {
	case !changed[host] && !changed[guest]:
	case changed[host] && changed[guest] && n.now[host].exists() && n.now[guest].exists():
		p.conflicts = append(p.conflicts, step{node: n, path: path})
	case !changed[guest] || changed[host] && n.now[host].exists():
		p.copy(host, path, n)
	default:
		p.copy(guest, path, n)
	}
}

func (p *plan) folderMode(path string, n *node) {
	const shared = 0o077 // the copy always has the owner's bits
	switch {
	case n.now[host].mode&shared == n.now[guest].mode&shared || !n.changed(host) && !n.changed(guest):
		n.markSynced()
	case n.changed(host):
		p.steps[guest] = append(p.steps[guest], step{n, path, control.Edit_PUT, true})
	default:
		p.steps[host] = append(p.steps[host], step{n, path, control.Edit_PUT, true})
	}
}

// copy gives the other side what this one has, which may be nothing.
func (p *plan) copy(from int, path string, n *node) {
	to, replaces := other(from), true
	if !n.now[from].exists() || n.now[from].isFolder() || n.now[to].isFolder() {
		p.remove(to, path, n)
		replaces = false
	}
	if n.now[from].exists() {
		p.steps[to] = append(p.steps[to], step{n, path, control.Edit_PUT, replaces})
	}
	if n.now[from].isFolder() {
		p.children(path, n)
	}
}

func (p *plan) remove(s int, path string, n *node) {
	if !n.now[s].exists() {
		return
	}
	for name, child := range n.children {
		p.remove(s, path+"/"+name, child)
	}
	if n.pending = true; len(path) <= replica.MaxPath {
		p.steps[s] = append(p.steps[s], step{n, path, control.Edit_REMOVE, true})
	}
}
