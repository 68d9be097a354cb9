//go:build linux

package boot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

// The folders on the disk that commands see as their home, and as /tmp.
const (
	HomeDir       = DataDir + "/home"
	SharedTempDir = TempDir + "/shared"
)

// MountData makes the sandbox's own disk ready, and mounts the home and
// temporary folders from it. The host says whether to format: a guess from the
// disk's contents could wipe one that is only damaged.
func (s *System) MountData(ctx context.Context, format, grow bool) error {
	if s.VM() {
		<-s.diskTried
		if err := s.prepareDisk(ctx, format, grow); err != nil {
			return err
		}
	}
	var st steps
	st.do("empty", TempDir, func() error { return os.RemoveAll(TempDir) })
	st.mkdir(TempDir)
	st.do("create", HomeDir, func() error { return MakeUserDir(HomeDir, 0o755) })
	makePrefix(HomeDir)
	st.bind(HomeDir, guest.Home, inertAttr)
	st.do("create", SharedTempDir, func() error { return MakeUserDir(SharedTempDir, 0o777|fs.ModeSticky) })
	st.bind(SharedTempDir, "/tmp", inertAttr)
	st.bind(SharedTempDir, "/var/tmp", inertAttr)
	return st.err
}

// makePrefix makes the folder of npm's global packages, without which npx fails.
// The home folder is a command's to arrange, so nothing there may stop a boot.
func makePrefix(home string) {
	root, err := os.OpenRoot(home)
	if err != nil {
		return
	}
	defer root.Close()
	for _, dir := range []string{".local", ".local/lib"} {
		if root.Mkdir(dir, 0o755) == nil {
			_ = root.Lchown(dir, guest.UID, guest.GID)
		}
	}
}

func dataDevice() (string, error) {
	name, err := findDisk(guest.DataDisk)
	return devicesDir + "/" + name, err
}

func (s *System) mountDisk(device string) error {
	if s.diskMounted {
		return nil
	}
	// Reading ahead the maps of free blocks would take a CPU from the first command.
	err := unix.Mount(device, DataDir, "ext4", inert|unix.MS_NOATIME, "discard,no_prefetch_block_bitmaps")
	s.diskMounted = err == nil
	return err
}

// tryDisk mounts the disk before the host asks, which works unless it is new or damaged.
func (s *System) tryDisk() {
	if device, err := dataDevice(); err == nil {
		_ = s.mountDisk(device)
	}
}

func (s *System) prepareDisk(ctx context.Context, format, grow bool) error {
	device, err := dataDevice()
	if err != nil {
		return err
	}
	if format {
		// A new disk reads as zeros, so nothing needs clearing. The reserve
		// lets the agent start the command that frees a full disk.
		err := runTool(ctx, "mkfs.ext4", "-q", "-F", "-b", "4096", "-i", "16384", "-m", "2",
			"-E", "assume_storage_prezeroed=1,nodiscard", device)
		if err != nil {
			return err
		}
	}
	if s.mountDisk(device) != nil {
		repair := runTool(ctx, "e2fsck", "-f", "-y", device) // its status is not 0 even after a good repair
		if err := s.mountDisk(device); err != nil {
			return errors.Join(fmt.Errorf("mount the sandbox's disk: %w", err), repair)
		}
	}
	if grow {
		return runTool(ctx, "resize2fs", device)
	}
	return nil
}

func runTool(ctx context.Context, name string, args ...string) error {
	if out, err := exec.CommandContext(ctx, "/usr/sbin/"+name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, strings.TrimSpace(string(out)))
	}
	return nil
}

// Flush writes out the sandbox's own disk. After stopping, it takes no more writes.
func (s *System) Flush(stopping bool) {
	if !s.VM() {
		return
	}
	unix.Sync()
	if stopping {
		// This fails while a command has a file open, and then the journal serves.
		_ = unix.Mount("", DataDir, "", unix.MS_REMOUNT|unix.MS_RDONLY, "")
	}
}

// MakeUserDir makes sure of a folder that belongs to the guest's user.
func MakeUserDir(path string, mode fs.FileMode) error {
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return errors.Join(os.Chown(path, guest.UID, guest.GID), os.Chmod(path, mode))
}
