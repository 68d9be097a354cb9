//go:build linux

package boot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
)

func dataDevice() (string, error) {
	name, err := findDisk(guest.DataDisk)
	return devicesDir + "/" + name, err
}

func (s *System) mountDisk(device string) error {
	if s.diskMounted {
		return nil
	}
	// Prefetching the block bitmaps would take a CPU from the first command.
	err := unix.Mount(device, DataDir, "ext4", noSuidDev|unix.MS_NOATIME, "discard,no_prefetch_block_bitmaps")
	s.diskMounted = err == nil
	return err
}

// tryDisk mounts the disk before the host asks, which works unless it is new or damaged.
func (s *System) tryDisk() {
	if device, err := dataDevice(); err == nil {
		_ = s.mountDisk(device)
	}
}

func (s *System) prepareDisk(ctx context.Context, req *control.MountDataRequest) (repaired bool, _ error) {
	device, err := dataDevice()
	if err != nil {
		return false, err
	}
	if req.GetFormat() {
		// A new disk reads as zeros, so nothing needs clearing. The 2% reserved for root lets
		// the agent start the command that frees a full disk.
		err := runTool(ctx, "mkfs.ext4", "-q", "-F", "-b", "4096", "-i", "16384", "-m", "2",
			"-E", "assume_storage_prezeroed=1,nodiscard", device)
		if err != nil {
			return false, err
		}
	}
	// Most damage does not keep a disk from mounting.
	if req.GetCheck() || s.mountDisk(device) != nil {
		if repaired, err = s.repairDisk(ctx, device); err != nil {
			return false, err
		}
	}
	if req.GetGrow() {
		return repaired, runTool(ctx, "resize2fs", device)
	}
	return repaired, nil
}

// repairDisk leaves the disk mounted, and reports whether it was damaged.
func (s *System) repairDisk(ctx context.Context, device string) (damaged bool, _ error) {
	if s.diskMounted {
		if err := unix.Unmount(DataDir, 0); err != nil {
			return false, fmt.Errorf("unmount the sandbox's disk: %w", err)
		}
		s.diskMounted = false
	}
	// The bits of e2fsck's status, from 1: errors corrected, the same on a mounted disk, errors left, could not check.
	const corrected, failed = 1 | 2, 4 | 8
	// Without no_optimize_extents, e2fsck would report an optimization as a corrected error.
	err := runTool(ctx, "e2fsck", "-f", "-y", "-E", "no_optimize_extents", device)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		if exit.ExitCode()&failed != 0 {
			return true, status.Errorf(codes.DataLoss, "e2fsck cannot repair it (status %d)", exit.ExitCode())
		}
		damaged = exit.ExitCode()&corrected != 0
	}
	if err != nil && !damaged {
		return false, err // it was killed, perhaps for want of memory, which says nothing of the disk
	}
	if err := s.mountDisk(device); err != nil {
		return true, status.Errorf(codes.DataLoss, "it does not mount: %v", err)
	}
	return damaged, nil
}

func runTool(ctx context.Context, name string, args ...string) error {
	if out, err := exec.CommandContext(ctx, "/usr/sbin/"+name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, strings.TrimSpace(string(out)))
	}
	return nil
}

// DiskFailed reports whether the file system of a VM's disk has met an error since its last check.
func (s *System) DiskFailed() bool {
	if !s.VM() {
		return false
	}
	paths, _ := filepath.Glob("/sys/fs/ext4/vd*/errors_count") // no other disk has ext4
	for _, path := range paths {
		if count, err := os.ReadFile(path); err == nil && strings.TrimSpace(string(count)) != "0" {
			return true
		}
	}
	return false
}

// Flush writes out the sandbox's own disk. If stopping is set, it also makes the disk
// read-only, and returns an error if any write was lost.
func (s *System) Flush(stopping bool) error {
	if !s.VM() {
		return nil
	}
	unix.Sync()
	if !stopping {
		return nil
	}
	disk, err := unix.Open(DataDir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err == nil {
		err = errors.Join(unix.Syncfs(disk), unix.Close(disk)) // it also reports an earlier write that failed
	}
	// This fails while a command has a file open. ext4's journal then recovers the disk at the next boot.
	_ = unix.Mount("", DataDir, "", unix.MS_REMOUNT|unix.MS_RDONLY, "")
	if err == nil && s.DiskFailed() {
		err = errors.New("the disk's file system has met an error")
	}
	return err
}
