package mirror

import (
	"crypto/rand"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/files/replica"
	"github.com/fend-dev/fend/internal/facts"
)

// restore has the guest keep the folders that the manifest describes, and delete any others.
func (m *Mirror) restore() error {
	if m.restored {
		return nil
	}
	keep := &control.Arrangement{Prune: true}
	for path, f := range m.folders {
		keep.Serve = append(keep.Serve, &control.StoredFolder{Path: path, Name: f.name})
	}
	if _, err := m.Agent.Arrange(m.life, keep); err != nil {
		return err
	}
	m.restored, m.outOfSync = true, len(m.folders) > 0
	if !m.outOfSync {
		return nil
	}
	return m.scan(guest) // finds the folders that the guest's disk no longer has
}

func (m *Mirror) mayStore(path string) bool {
	return len(m.folders) < protect.MaxStored && protect.MayStore(path, m.Private)
}

// add has the guest create an empty folder for each of the host's that it lacks. It does
// nothing while another command runs, because the new folder would hide what that command
// had written there.
func (m *Mirror) add(paths []string) error {
	if m.commands.Load() > 0 {
		return nil
	}
	var added []*control.StoredFolder
	for _, path := range paths {
		if m.folders[path] != nil || m.refused[path] || !m.mayStore(path) {
			continue
		}
		if err := m.removeUnfinished(path); err != nil {
			m.refused[path] = !replica.Vanished(err)
			continue
		}
		f := &folder{name: rand.Text(), filling: true}
		m.folders[path], m.outOfSync = f, true
		added = append(added, &control.StoredFolder{Path: path, Name: f.name})
	}
	if len(added) == 0 {
		return nil
	}
	_, err := m.Agent.Arrange(m.life, &control.Arrangement{Add: added})
	return err
}

func (m *Mirror) filling() []string {
	return slices.DeleteFunc(m.paths(), func(path string) bool { return !m.folders[path].filling })
}

// serveFilled lets commands use the folders that have been copied in.
func (m *Mirror) serveFilled() error {
	var filled []*control.StoredFolder
	for _, path := range m.filling() {
		m.folders[path].filling = false
		filled = append(filled, &control.StoredFolder{Path: path, Name: m.folders[path].name})
	}
	if len(filled) == 0 {
		return nil
	}
	m.saveSoon()
	_, err := m.Agent.Arrange(m.life, &control.Arrangement{Serve: filled})
	return err
}

// giveUpFilling leaves on the host the folders that were being copied in, and reports
// whether there were any.
func (m *Mirror) giveUpFilling(cause error) bool {
	paths := m.filling()
	m.leaveOnHost(paths, cause)
	return len(paths) > 0
}

// leaveOnHost makes commands use the host's complete copy of folders that the sandbox's disk
// cannot take.
func (m *Mirror) leaveOnHost(paths []string, cause error) {
	if len(paths) == 0 || m.drop(paths...) != nil {
		return
	}
	for _, path := range paths {
		m.refused[path] = true
	}
	m.notify(facts.FoldersNotCopied{Paths: paths, Cause: status.Convert(cause).Message()})
}

// drop deletes folders from the sandbox's disk. Commands then use the host's copy, so the
// host-only packages are removed from it.
func (m *Mirror) drop(paths ...string) error {
	arrangement := &control.Arrangement{}
	for _, path := range paths {
		if err := m.removeHostOnly(func(hostOnlyPath string) bool { return strings.HasPrefix(hostOnlyPath, path+"/") }); err != nil {
			return err
		}
		arrangement.Drop = append(arrangement.Drop, &control.StoredFolder{Path: path})
		m.forget(path)
	}
	_, err := m.Agent.Arrange(m.life, arrangement)
	return err
}

func (m *Mirror) forget(path string) {
	if f := m.folders[path]; f != nil {
		m.nodes -= f.count()
		delete(m.folders, path)
		m.host.Forget(path)
		m.saveSoon()
	}
}

// updateFolders follows the guest's list, which has the folders that installs have made.
func (m *Mirror) updateFolders(names map[string]string) {
	for path, f := range m.folders {
		if names[path] != f.name {
			m.forget(path)
		}
	}
	for path, name := range names {
		if m.folders[path] == nil && m.mayStore(path) {
			m.folders[path] = &folder{name: name}
		}
	}
}

// serveReleases answers the guest when a command is about to move or remove a folder: the
// folder is synced to the host, and dropped from the sandbox's disk.
func (m *Mirror) serveReleases() {
	stream, err := m.Agent.Releases(m.life)
	for err == nil {
		var asked *control.StoredFolder
		if asked, err = stream.Recv(); err == nil {
			err = stream.Send(&control.Released{Done: m.release(asked.GetPath())})
		}
	}
}

func (m *Mirror) release(path string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, err := m.sync()
	if err == nil && m.folders[path] != nil {
		err = m.drop(path)
	}
	m.warn(err)
	return err == nil
}
