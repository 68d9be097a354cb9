//go:build linux

package boot

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

const (
	newRoot = "/newroot"
	// devicesDir keeps the real /dev within the agent's reach. Only root may enter its parent.
	devicesDir = "/run/agent/dev"
)

// The modules to load first. Each list includes its dependencies, which saves a failed attempt to load.
var (
	fileModules = []string{"virtio_pci", "virtio_blk", "libcrc32c", "erofs", "ext4", "fuse", "virtiofs"}
	linkModules = []string{"virtio_pci", "failover", "net_failover", "virtio_net", "macvlan", "virtio_rng"}
)

// upVM returns once the image is the root and the network device exists. The sandbox's disk
// and the other modules are loaded in the background: [System.MountData] waits for the disk,
// and [System.MountProject] for the modules.
func (s *System) upVM() (err error) {
	delayFirstGC()
	dirs := []string{guest.ModulesDir}
	if s.transport == guest.TransportVsock {
		dirs = append(dirs, guest.ModulesDir+"/vsock")
	}
	if s.modules, err = openModules(insertModule, dirs...); err != nil {
		return err
	}
	// A module's error is returned again to whoever waits for that module.
	go func() { _ = s.modules.load(linkModules...) }()
	if err := s.modules.load(fileModules...); err != nil {
		return err
	}
	if err := enterImage(); err != nil {
		return err
	}
	s.diskTried = make(chan struct{})
	go func() {
		s.tryDisk()
		close(s.diskTried)
		_ = s.modules.loadAll()
	}()
	return s.modules.load(linkModules...)
}

// delayFirstGC delays the first garbage collection from a heap of 4 MB, which the boot
// reaches, to one of 16 MB.
func delayFirstGC() {
	usual := debug.SetGCPercent(400)
	runtime.AddCleanup(new(*byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

func enterImage() error {
	var s steps
	s.mount("devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, "")
	s.mount("sysfs", "/sys", "sysfs", noExec, "")
	s.mountImage(newRoot)
	s.coverWithCopy(newRoot)
	s.commonMounts(newRoot, "/init")
	s.mount("/sys", newRoot+"/sys", "", unix.MS_MOVE, "")
	s.do("create", devicesDir, func() error { return os.MkdirAll(newRoot+devicesDir, 0o700) })
	s.mount("/dev", newRoot+devicesDir, "", unix.MS_MOVE, "")

	// The initramfs cannot be unmounted, so the image is moved over it.
	s.do("enter", newRoot, func() error { return os.Chdir(newRoot) })
	s.mount(".", "/", "", unix.MS_MOVE, "")
	s.do("enter", "/", func() error { return unix.Chroot(".") })
	for name, value := range map[string]string{
		// Dev servers watch large trees, and the default follows the VM's small memory.
		"fs/inotify/max_user_watches":   "524288",
		"fs/inotify/max_user_instances": "1024",
		"kernel/dmesg_restrict":         "1",
	} {
		s.do("set", name, func() error { return os.WriteFile("/proc/sys/"+name, []byte(value), 0) })
	}
	s.do("raise", "the limit on open files", func() error {
		return unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 1 << 19, Max: 1 << 19})
	})
	return s.err
}

func (s *steps) mountImage(target string) {
	var name string
	s.do("find", guest.RootDisk, func() (err error) { name, err = findDisk(guest.RootDisk); return err })
	s.mount("/dev/"+name, target, "erofs", noSuidDev|unix.MS_RDONLY, "")
}

func findDisk(serial string) (string, error) { return findDevice("/sys/block/*/serial", serial) }

const deviceWait = 30 * time.Second

// findDevice returns the name of the device whose sysfs file, one of those that
// match pattern, holds want. The kernel finds some devices in the background.
func findDevice(pattern, want string) (string, error) {
	for start := time.Now(); time.Since(start) < deviceWait; time.Sleep(2 * time.Millisecond) {
		paths, err := filepath.Glob(pattern)
		if err != nil {
			return "", err
		}
		for _, path := range paths {
			if got, err := os.ReadFile(path); err == nil && strings.TrimSpace(string(got)) == want {
				return filepath.Base(filepath.Dir(path)), nil
			}
		}
	}
	return "", fmt.Errorf("no device is called %s", want)
}
