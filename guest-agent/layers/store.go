//go:build linux

// Package layers gives each command its own Node and tools. The agent mounts each
// layer once, in a [Store], and a launcher calls [Show] for those of its command.
package layers

import (
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/guest-agent/shares"
)

const (
	// storeDir has each layer under its ID.
	storeDir = "/run/layers"
	// imagesDir is where a VM has the host's folder of disk images.
	imagesDir = storeDir + "/.images"

	noSuidDev = unix.MS_NOSUID | unix.MS_NODEV
	readOnly  = noSuidDev | unix.MS_RDONLY
)

// A Store holds the layers that are mounted.
type Store struct {
	vm bool

	mu      sync.Mutex
	mounted []string
}

// NewStore returns an empty store. vm says whether the guest has a kernel of its own.
func NewStore(vm bool) (*Store, error) {
	err := mountAt(storeDir, "tmpfs", "tmpfs", noSuidDev, "mode=700,size=64k")
	if err == nil && vm {
		err = mountImages()
	}
	if err != nil {
		return nil, fmt.Errorf("prepare for layers: %w", err)
	}
	return &Store{vm: vm}, nil
}

func mountImages() error {
	if err := mountAt(imagesDir, guest.LayersTag, "virtiofs", readOnly, ""); err != nil {
		return err
	}
	root, err := unix.Open(imagesDir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err == nil {
		shares.Kernel.Add(root)
	}
	return err
}

func mountAt(dir, source, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.NewSyscallError("mount", unix.Mount(source, dir, kind, flags, options))
}

func dirOf(id string) string { return storeDir + "/" + id }

// Set mounts the given layers and unmounts all others. On an error it changes nothing. A
// running command keeps the layers that it has.
func (s *Store) Set(ids []string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	mount := mountImage
	if !s.vm {
		sent := receive()
		defer sent.close()
		mount = sent.mount
	}
	for _, id := range without(ids, s.mounted) {
		if err := mount(id); err != nil {
			unmount(without(ids, s.mounted))
			return err
		}
	}
	unmount(without(s.mounted, ids))
	s.mounted = ids
	return nil
}

// mountImage needs no loop device: since Linux 6.12, EROFS reads a plain file.
func mountImage(id string) error {
	shares.Kernel.Use(0, id)
	return shares.Kernel.Retry(func() error { return mountAt(dirOf(id), imagesDir+"/"+id, "erofs", readOnly, "") })
}

func unmount(ids []string) {
	for _, id := range ids {
		_ = unix.Unmount(dirOf(id), unix.MNT_DETACH) // it may never have been mounted
		_ = unix.Rmdir(dirOf(id))
	}
}

func without(ids, others []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return slices.Contains(others, id) })
}
