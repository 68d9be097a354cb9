package mirror

import (
	"fmt"
	"slices"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/replica"
	"github.com/fend-dev/fend/internal/hint"
)

var errTooMany = hint.Wrap(fmt.Errorf("it has more than %d files and folders", replica.MaxEntries), "delete some, or name it in private under [files] in .fend.toml")

// applyListing records one side's listing of a folder. It ignores a listing for a path that
// is not a known folder.
func (m *Mirror) applyListing(s int, listing *control.Listing) error {
	nodes := m.nodesTo(string(listing.GetPath()))
	if nodes == nil || len(nodes) > 1 && !nodes[len(nodes)-1].now[s].isFolder() || len(listing.GetPath()) > replica.MaxPath {
		return nil
	}
	dir, listed := nodes[len(nodes)-1], make(map[*node]bool, len(listing.GetEntries()))
	note := func(child *node, now state) {
		if child.set(s, now) {
			m.outOfSync = true
			for _, above := range nodes {
				above.pending = true
			}
		}
	}
	for _, entry := range listing.GetEntries() {
		name := string(entry.GetName())
		if !replica.Copies(entry.GetMode()) || entry.GetStamp() == 0 {
			return fmt.Errorf("the listing of %s is not valid", listing.GetPath())
		}
		child := dir.children[name]
		if child == nil {
			if m.nodes >= replica.MaxEntries {
				return errTooMany
			}
			if child, m.nodes = new(node), m.nodes+1; dir.children == nil {
				dir.children = make(map[string]*node, len(listing.GetEntries()))
			}
			dir.children[name] = child
		}
		listed[child] = true
		note(child, state{entry.GetStamp(), entry.GetMode(), entry.GetLinked()})
	}
	for _, child := range dir.children {
		if !listed[child] {
			note(child, state{})
		}
	}
	return nil
}

// scan brings what is known of one side up to date.
func (m *Mirror) scan(s int) error {
	var missing []string
	take := func(listing *control.Listing) error {
		if !listing.GetMissing() {
			return m.applyListing(s, listing)
		}
		if path := string(listing.GetPath()); m.folders[path] != nil && !slices.Contains(missing, path) {
			missing = append(missing, path)
		}
		return nil
	}
	var err error
	if s == host {
		err = m.host.Scan(m.paths(), m.needsFullScan[s], take)
	} else {
		err = remote{m.Agent}.scan(m.life, m.needsFullScan[s], m.updateFolders, take)
	}
	if m.needsFullScan[s] = err != nil; err != nil {
		m.outOfSync = true
		return err
	}
	if len(missing) > 0 {
		return m.drop(missing...) // the user has removed or moved them
	}
	return nil
}
