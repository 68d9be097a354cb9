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

// SetHostOnly sets the package folders that exist only on the host, such as macOS builds for
// the editor. They are never copied to the sandbox, nor overwritten from it. Folders from an
// earlier call that are not in paths are deleted.
//
// Each path's value identifies its contents. place is called for each path that is new, is
// missing or has another value, and must put the whole folder there atomically.
func (m *Mirror) SetHostOnly(paths map[string]string, place func(path string) error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.removeHostOnly(func(hostOnlyPath string) bool { return paths[hostOnlyPath] == "" }); err != nil {
		return err
	}
	var due []string
	next := map[string]string{}
	for hostOnlyPath, what := range paths {
		if outermost, below, _ := replica.Split(hostOnlyPath); m.folders[outermost] == nil || below == "" {
			continue
		}
		if next[hostOnlyPath] = what; m.hostOnly[hostOnlyPath] != what || m.inFolder(hostOnlyPath, func(int) error { return nil }) != nil {
			next[hostOnlyPath], due = "", append(due, hostOnlyPath)
		}
	}
	if len(due) == 0 {
		return nil
	}
	// Save the list first, so that after a crash these folders are not mistaken for the user's.
	if err := m.saveHostOnly(next); err != nil {
		return err
	}
	var failures []error
	slices.Sort(due)
	for _, hostOnlyPath := range due {
		if err := place(hostOnlyPath); err != nil {
			failures = append(failures, err)
		} else {
			next[hostOnlyPath] = paths[hostOnlyPath]
		}
	}
	return errors.Join(append(failures, m.saveHostOnly(next))...)
}

// removeHostOnly deletes the selected host-only packages, and the parent folders that this
// leaves empty.
func (m *Mirror) removeHostOnly(which func(hostOnlyPath string) bool) error {
	left := maps.Clone(m.hostOnly)
	for hostOnlyPath := range m.hostOnly {
		if !which(hostOnlyPath) {
			continue
		}
		err := m.inFolder(path.Dir(hostOnlyPath), func(dir int) error { return replica.RemoveAll(dir, path.Base(hostOnlyPath)) })
		if err != nil && !replica.Vanished(err) {
			return &fs.PathError{Op: "remove", Path: hostOnlyPath, Err: err}
		}
		for _, above := range parentFolders(hostOnlyPath) {
			_ = m.inFolder(path.Dir(above), func(dir int) error { return unix.Unlinkat(dir, path.Base(above), unix.AT_REMOVEDIR) }) // it may hold more
		}
		delete(left, hostOnlyPath)
	}
	if len(left) == len(m.hostOnly) {
		return nil
	}
	return m.saveHostOnly(left)
}

// parentFolders returns the scope's folder and the inner node_modules that hold a package, innermost first.
func parentFolders(hostOnlyPath string) (folders []string) {
	outermost, _, _ := replica.Split(hostOnlyPath)
	dir := path.Dir(hostOnlyPath)
	if strings.HasPrefix(path.Base(dir), "@") {
		folders, dir = append(folders, dir), path.Dir(dir)
	}
	if path.Base(dir) == protect.Packages && dir != outermost {
		folders = append(folders, dir)
	}
	return folders
}

// skipHostOnly keeps the host's own packages out of the next plan. They still go when a folder above them does.
func (m *Mirror) skipHostOnly() {
	find := func(path string) *node {
		if nodes := m.nodesTo(path); len(nodes) > 1 && nodes[len(nodes)-1].pending {
			return nodes[len(nodes)-1]
		}
		return nil
	}
	for hostOnlyPath := range m.hostOnly {
		if n := find(hostOnlyPath); n != nil {
			n.each((*node).markSynced)
		}
		// The sandbox does not get these folders, and cannot put a symlink in their place.
		for _, above := range parentFolders(hostOnlyPath) {
			if n := find(above); n != nil && n.now[host].isFolder() && !n.now[guest].isFolder() && !n.isDeleted(guest) {
				n.markSynced()
			}
		}
	}
}
