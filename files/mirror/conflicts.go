package mirror

import (
	"slices"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/replica"
	"github.com/fend-dev/fend/internal/facts"
)

// compare resolves entries that changed on both sides, by their checksums. Usually the
// contents are the same, or one side only rewrote what it had. For a real conflict it
// returns a step that renames the sandbox's version, and the next round copies both
// versions.
func (m *Mirror) compare(conflicts []step) (setAside []step, _ error) {
	var sums [2][]uint64
	for _, s := range []int{host, guest} {
		wants := make([]*control.Want, len(conflicts))
		for i, c := range conflicts {
			if wants[i] = (&control.Want{Path: []byte(c.path), Kind: c.now[s].kind()}); s == guest {
				wants[i].Known = sums[host][i]
			}
		}
		err := m.read(s, slices.Values(wants), func(content *control.Content) error {
			if !content.GetMore() {
				sums[s] = append(sums[s], content.GetSum())
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	var paths []string
	for i, c := range conflicts {
		onHost, inGuest := sums[host][i], sums[guest][i]
		switch alike := c.now[host].kind() == c.now[guest].kind() && onHost != 0; {
		case alike && (onHost == inGuest || inGuest == c.sum):
			c.synced[guest], c.sum = c.now[guest].stamp, inGuest
		case alike && onHost == c.sum:
			c.synced[host] = c.now[host].stamp
		default:
			setAside, paths = append(setAside, step{c.node, c.path, control.Edit_SET_ASIDE, true}), append(paths, c.path)
		}
	}
	if len(paths) > 0 {
		m.notify(facts.CopyConflict{Paths: paths, Suffix: replica.ConflictSuffix})
	}
	return setAside, nil
}

// ignoreTouches keeps a file that one side deleted from being copied back because its ctime
// changed on side s. The ctime changes whenever a hard link is added or removed, as in
// pnpm's store.
func (m *Mirror) ignoreTouches(s int) error {
	var touched []*node
	var wants []*control.Want
	var find func(path string, dir *node)
	find = func(path string, dir *node) {
		for name, n := range dir.children {
			switch {
			case !n.pending || !n.now[s].exists():
			case n.now[s].isFolder():
				find(path+"/"+name, n)
			case n.changed(s) && n.isDeleted(other(s)) && n.sum != 0:
				touched, wants = append(touched, n), append(wants, &control.Want{Path: []byte(path + "/" + name), Kind: n.now[s].kind(), Known: n.sum})
			}
		}
	}
	for path, f := range m.folders {
		if f.pending {
			find(path, &f.node)
		}
	}
	return m.read(s, slices.Values(wants), func(content *control.Content) error {
		if content.GetMore() {
			return nil
		}
		if n := touched[0]; content.GetSum() == n.sum {
			n.synced[s] = n.now[s].stamp
		}
		touched = touched[1:]
		return nil
	})
}
