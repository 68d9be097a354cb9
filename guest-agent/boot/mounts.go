//go:build linux

package boot

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/weakened"
)

const (
	noSuidDev = unix.MS_NOSUID | unix.MS_NODEV
	noExec    = noSuidDev | unix.MS_NOEXEC
)

// steps runs a series of changes to the file tree, up to the first that fails.
type steps struct{ err error }

func (s *steps) do(what, path string, step func() error) {
	if s.err != nil {
		return
	}
	if err := step(); err != nil {
		s.err = fmt.Errorf("%s %s: %w", what, path, err)
	}
}

func (s *steps) mount(source, target, kind string, flags uintptr, options string) {
	s.do("mount", target, func() error { return unix.Mount(source, target, kind, flags, options) })
}

// bind shows source, and the mounts below it, at target, with attributes added.
func (s *steps) bind(source, target string, attributes uint64) {
	s.mount(source, target, "", unix.MS_BIND|unix.MS_REC, "")
	s.do("restrict", target, func() error {
		return unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
	})
}

const (
	noSuidDevAttr = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	readOnlyAttr  = noSuidDevAttr | unix.MOUNT_ATTR_RDONLY
)

func (s *steps) bindFile(source, target string, attributes uint64) {
	s.do("create", target, func() error { return os.WriteFile(target, nil, 0o644) })
	s.bind(source, target, attributes)
}

func (s *steps) mkdir(path string) {
	s.do("create", path, func() error { return os.MkdirAll(path, 0o755) })
}

// commonMounts adds to the image at root what every guest has. The agent's own
// program is at self, and the real devices are in /dev.
func (s *steps) commonMounts(root, self string) {
	s.mount("proc", root+"/proc", "proc", noExec, "")
	s.mount("tmpfs", root+"/run", "tmpfs", noSuidDev, "mode=755,size=32m")
	s.bindFile(self, root+Self, readOnlyAttr)

	dev := root + "/dev"
	s.mount("tmpfs", dev, "tmpfs", noExec, "mode=755,size=64k")
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		// A read-only mount protects the device node's mode and times. The device still accepts writes.
		s.bindFile("/dev/"+name, dev+"/"+name, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID)
	}
	for name, target := range map[string]string{
		"fd": "/proc/self/fd", "stdin": "/proc/self/fd/0", "stdout": "/proc/self/fd/1", "stderr": "/proc/self/fd/2",
		"ptmx": "pts/ptmx",
	} {
		s.do("link", name, func() error { return os.Symlink(target, dev+"/"+name) })
	}
	s.mkdir(dev + "/pts")
	s.mkdir(dev + "/shm")
	s.mount("tmpfs", dev+"/shm", "tmpfs", noSuidDev, "mode=1777")

	if rel, off := weakened.OffFor(weakened.Expose); off {
		const projectArgument = 4 // of the process driver's agent
		dir := filepath.Join(os.Args[projectArgument], rel)
		s.mkdir(root + dir)
		s.bind(dir, root+dir, noSuidDevAttr)
	}
}
