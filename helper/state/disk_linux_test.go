package state

import (
	"os"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestDiskWaitsForAVMThatIsStillEnding(t *testing.T) {
	s, root, _ := newState(t)
	disk, err := s.Disk(Record{Project: root}, 4096)
	check(t, err)
	vm, err := os.Open(disk.Path)
	// QEMU locks single bytes in this way.
	check(t, err, unix.FcntlFlock(vm.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: 100, Len: 1}))
	var ended atomic.Bool
	time.AfterFunc(50*time.Millisecond, func() {
		ended.Store(true)
		vm.Close()
	})
	if _, err := s.Disk(Record{Project: root}, 4096); err != nil || !ended.Load() {
		t.Errorf("got %v, and the VM's end is %v", err, ended.Load())
	}
}
