//go:build linux

package boot

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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

func upVM(transport string) error {
	var s steps
	s.mount("devtmpfs", "/dev", "devtmpfs", unix.MS_NOSUID, "")
	s.mount("sysfs", "/sys", "sysfs", noExec, "")
	s.do("load", guest.ModulesDir, func() error { return loadModules(guest.ModulesDir) })
	if transport == guest.TransportVsock {
		s.do("load", "vsock", func() error { return loadModules(guest.ModulesDir + "/vsock") })
	}
	s.mountLayer(guest.RootDisk, newRoot)
	s.mountLayer(guest.RuntimeDisk, newRoot+guest.RuntimeDir)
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

func loadModules(dir string) error {
	paths, err := filepath.Glob(dir + "/*.ko")
	if err != nil {
		return err
	}
	for _, path := range paths {
		module, err := os.Open(path)
		if err != nil {
			return err
		}
		err = unix.FinitModule(int(module.Fd()), "", 0)
		module.Close()
		// ENODEV is a driver for a CPU feature or a device that this VM lacks.
		if err != nil && !errors.Is(err, unix.EEXIST) && !errors.Is(err, unix.ENODEV) {
			return fmt.Errorf("%s: %w", filepath.Base(path), err)
		}
		_ = os.Remove(path) // only to give its memory back
	}
	return nil
}

func (s *steps) mountLayer(serial, target string) {
	var name string
	s.do("find", serial, func() (err error) { name, err = findDisk(serial); return err })
	s.mount("/dev/"+name, target, "erofs", inert|unix.MS_RDONLY, "")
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
