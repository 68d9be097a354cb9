//go:build linux

package boot

import (
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/workspace"
)

// shares are the host's folders. They are mounted nowhere, so only the agent's
// descriptors lead to them.
type shares struct{ project, git workspace.Share }

// openShare opens a detached mount of the folder at source, and a FUSE device from the folder dev.
func (s *steps) openShare(source, dev string) workspace.Share {
	var share workspace.Share
	s.do("take", source, func() (err error) {
		share.Root, err = unix.OpenTree(unix.AT_FDCWD, source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		return err
	})
	s.do("restrict", source, func() error {
		return unix.MountSetattr(share.Root, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: noSuidDevAttr})
	})
	s.do("open", "/dev/fuse", func() (err error) {
		share.Device, err = unix.Open(dev+"/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
		return err
	})
	return share
}

func (s *steps) openVirtioFS(tag, mountPoint string) workspace.Share {
	s.mount(tag, mountPoint, "virtiofs", noSuidDev, "")
	share := s.openShare(mountPoint, devicesDir)
	s.do("detach", mountPoint, func() error { return unix.Unmount(mountPoint, unix.MNT_DETACH) })
	return share
}

// MountProject shows the project through the filter. It follows [System.MountData].
func (s *System) MountProject(req *control.MountDataRequest) (*workspace.Workspace, guest.Places, error) {
	places, err := makePlaces(req)
	if err != nil {
		return nil, places, err
	}
	project, err := s.mountFilter(places, req)
	return project, places, err
}

func (s *System) mountFilter(places guest.Places, req *control.MountDataRequest) (*workspace.Workspace, error) {
	opts := workspace.Options{
		Project: s.shares.project, Git: s.shares.git, Worktree: req.GetWorktree(), Private: req.GetPrivate(), FoldsNames: req.GetFoldsNames(),
		DiskDir: DataDir, Copies: s.Copies, OverlayDir: overlayDir, Reporter: s.Reporter,
	}
	var st steps
	if s.VM() {
		opts.Project = st.openVirtioFS(guest.WorkspaceTag, places.Project)
		if opts.Worktree != "" {
			opts.Git = st.openVirtioFS(guest.GitTag, places.Git)
		}
	}
	if st.err != nil {
		return nil, st.err
	}
	opts.Project.MountPoint, opts.Git.MountPoint = places.Project, places.Git
	project, err := workspace.Mount(opts)
	// Each of the filter's readers holds one of Go's processors while it waits. With none to
	// spare, the runtime spends a third of the agent's time taking them back.
	runtime.GOMAXPROCS(2*runtime.GOMAXPROCS(0) + 4)
	if err != nil {
		return nil, err
	}
	// A shared mount propagates what the agent later mounts in the project to running commands.
	if st.mount("", places.Project, "", unix.MS_SHARED, ""); st.err != nil {
		return nil, st.err
	}
	s.Copies.Attach(project)
	return project, s.modules.loadAll() // commands need them all
}
