package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/removal"
)

// newSuffix marks a disk that has no file system yet.
const newSuffix = ".new"

// closedFile exists from when a VM has written out its disk until the next VM starts. The mark is for
// success, because a mark for lost writes could not be made on a full volume.
const closedFile = "disk.closed"

// A Disk is a VM's own disk, as a sparse file.
type Disk struct {
	Path string
	// Size may be more than was asked for, since a disk cannot shrink.
	Size int64
	// New and Grown say what the guest must do before [Store.DiskReady].
	New, Grown bool
	// Unchecked says that the last VM may have lost writes to it.
	Unchecked bool
}

// Disk returns the project's disk, with at least size bytes.
func (s Store) Disk(record Record, size int64) (Disk, error) {
	const block = 4096
	disk := Disk{Path: filepath.Join(s.Dir(record.Project), diskFile), Size: size / block * block}
	switch info, err := os.Stat(disk.Path); {
	case errors.Is(err, fs.ErrNotExist):
		disk.Path, disk.New = disk.Path+newSuffix, true
	case err != nil:
		return Disk{}, err
	default:
		disk.Size = max(disk.Size, info.Size())
		disk.Grown = disk.Size > record.DiskSize
		_, err := os.Lstat(filepath.Join(s.Dir(record.Project), closedFile))
		disk.Unchecked = err != nil
	}
	file, err := os.OpenFile(disk.Path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return Disk{}, err
	}
	defer file.Close()
	if err := awaitUnlocked(file); err != nil {
		return Disk{}, err
	}
	if disk.New {
		// The guest's formatting assumes that the disk reads as zeros.
		if err := file.Truncate(0); err != nil {
			return Disk{}, err
		}
	}
	return disk, file.Truncate(disk.Size)
}

// awaitUnlocked waits for the VM of a helper that was killed, which takes a
// moment longer to end than a new helper takes to start.
func awaitUnlocked(disk *os.File) error {
	for start := time.Now(); time.Since(start) < 15*time.Second; time.Sleep(10 * time.Millisecond) {
		lock := unix.Flock_t{Type: unix.F_WRLCK}
		if unix.FcntlFlock(disk.Fd(), unix.F_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
			return nil //nolint:nilerr // a volume without locks has none to wait for
		}
	}
	return hint.Wrap(fmt.Errorf("another program is using %s", disk.Name()), "end that program")
}

// HostIsFull reports whether the host's volume has no room for the disk to grow into.
func (d Disk) HostIsFull() bool {
	const nearlyNothing = 1 << 20
	var volume unix.Statfs_t
	return unix.Statfs(filepath.Dir(d.Path), &volume) == nil && volume.Blocks > 0 && volume.Bavail*uint64(volume.Bsize) < nearlyNothing
}

// MarkClosed records that the VM has written out all of the disk. If that fails, the next VM checks it.
func (d Disk) MarkClosed() {
	_ = os.WriteFile(filepath.Join(filepath.Dir(d.Path), closedFile), nil, 0o600)
}

// DiskReady records that the guest has formatted or grown the disk, and will now write to it.
func (s Store) DiskReady(root string, disk Disk) error {
	if err := os.RemoveAll(filepath.Join(s.Dir(root), closedFile)); err != nil {
		return err
	}
	if disk.New {
		if err := os.Rename(disk.Path, filepath.Join(s.Dir(root), diskFile)); err != nil {
			return err
		}
	}
	_, err := s.Update(root, func(record *Record) { record.DiskSize = disk.Size })
	return err
}

// DataFolder returns the folder that a sandbox has in place of a disk.
func (s Store) DataFolder(root string) (string, error) {
	dir := filepath.Join(s.Dir(root), dataFolder)
	return dir, os.MkdirAll(dir, 0o700)
}

func removeData(dir string) error {
	disk := filepath.Join(dir, diskFile)
	if err := errors.Join(removal.Tree(filepath.Join(dir, dataFolder)), os.RemoveAll(disk), os.RemoveAll(disk+newSuffix), os.RemoveAll(filepath.Join(dir, closedFile))); err != nil {
		return err
	}
	// The audit's records and the manifest of node_modules describe what was on the disk.
	return errors.Join(os.RemoveAll(filepath.Join(dir, "node-modules.gob")), os.RemoveAll(filepath.Join(dir, "packages.jsonl")), os.RemoveAll(filepath.Join(dir, "settled-1.sha256")))
}
