package mirror

import (
	"errors"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/files/replica"
	"github.com/fend-dev/fend/internal/jsonstore"
)

var hostOnlyFile = jsonstore.File{Name: "host-packages.json", Loss: "track of the packages in node_modules that are only the host's"}

type hostOnlyContent struct {
	jsonstore.Header
	Paths map[string]string `json:"paths"`
}

func (m *Mirror) loadHostOnly() error {
	var content hostOnlyContent
	err := hostOnlyFile.Read(m.StateDir, &content)
	m.hostOnly = content.Paths
	return err
}

func (m *Mirror) saveHostOnly(paths map[string]string) error {
	m.hostOnly = paths
	return hostOnlyFile.Write(m.StateDir, hostOnlyContent{jsonstore.Current(), paths})
}

// SetHostOnly makes some package folders the host's own: they are never copied to the sandbox, and
// nothing that it has at their paths is copied over them. Those of an earlier call that are not among
// them are deleted. Each path's value says what belongs there. place is called for each that is new,
// is missing or has another value, and must put the whole folder there at once.
func (m *Mirror) SetHostOnly(paths map[string]string, place func(path string) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.removeHostOnly(func(own string) bool { return paths[own] == "" }); err != nil {
		return err
	}
	var due []string
	next := map[string]string{}
	for own, what := range paths {
		if outermost, below, _ := replica.Split(own); m.folders[outermost] == nil || below == "" {
			continue
		}
		if next[own] = what; m.hostOnly[own] != what || m.inFolder(own, func(int) error { return nil }) != nil {
			next[own], due = "", append(due, own)
		}
	}
	if len(due) == 0 {
		return nil
	}
	// This comes first, so that after a crash none is taken for the user's.
	if err := m.saveHostOnly(next); err != nil {
		return err
	}
	var failures []error
	slices.Sort(due)
	for _, own := range due {
		if err := place(own); err != nil {
			failures = append(failures, err)
		} else {
			next[own] = paths[own]
		}
	}
	return errors.Join(append(failures, m.saveHostOnly(next))...)
}

// removeHostOnly also removes the folders that only led to them.
func (m *Mirror) removeHostOnly(which func(own string) bool) error {
	left := maps.Clone(m.hostOnly)
	for own := range m.hostOnly {
		if !which(own) {
			continue
		}
		err := m.inFolder(path.Dir(own), func(dir int) error { return replica.RemoveAll(dir, path.Base(own)) })
		if err != nil && !replica.Vanished(err) {
			return &fs.PathError{Op: "remove", Path: own, Err: err}
		}
		for _, above := range leadingTo(own) {
			_ = m.inFolder(path.Dir(above), func(dir int) error { return unix.Unlinkat(dir, path.Base(above), unix.AT_REMOVEDIR) }) // it may hold more
		}
		delete(left, own)
	}
	if len(left) == len(m.hostOnly) {
		return nil
	}
	return m.saveHostOnly(left)
}

// leadingTo returns the scope's folder and the inner node_modules that hold a package, innermost first.
func leadingTo(own string) (folders []string) {
	outermost, _, _ := replica.Split(own)
	dir := path.Dir(own)
	if strings.HasPrefix(path.Base(dir), "@") {
		folders, dir = append(folders, dir), path.Dir(dir)
	}
	if path.Base(dir) == protect.Packages && dir != outermost {
		folders = append(folders, dir)
	}
	return folders
}

// acceptHostOnly keeps the host's own packages out of the next plan. They still go when a folder above them does.
func (m *Mirror) acceptHostOnly() {
	find := func(path string) *node {
		if nodes := m.trace(path); len(nodes) > 1 && nodes[len(nodes)-1].pending {
			return nodes[len(nodes)-1]
		}
		return nil
	}
	for own := range m.hostOnly {
		if n := find(own); n != nil {
			n.each((*node).accept)
		}
		// The sandbox does not get these folders, and cannot put a symlink in their place.
		for _, above := range leadingTo(own) {
			if n := find(above); n != nil && n.now[host].isFolder() && !n.now[guest].isFolder() && !n.isDeleted(guest) {
				n.accept()
			}
		}
	}
}
