package maclike

import (
	"os"
	"sync/atomic"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	// TableName is the name of the [FileTable]'s file, in the parent folder of the machines' RunDirs.
	TableName = "maclike-files"
	maxVMs    = 64
)

// A FileTable counts the descriptors of one simulated Mac. Its file servers and the tests
// share it through a mapped file.
type FileTable struct {
	// Others is how many the Mac's other programs hold.
	Others atomic.Int64
	// Peak is the most that all VMs have held together, and Refused counts the requests that found none.
	Peak, Refused atomic.Int64
	// vms has each VM's count. A Mac has one limit for all of a VM's shares, since one process
	// serves them.
	vms [maxVMs]atomic.Int64
}

// OpenTable maps the table at path for the life of the process, and makes it if need be.
func OpenTable(path string) (*FileTable, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const size = unsafe.Sizeof(FileTable{})
	if err := file.Truncate(int64(size)); err != nil {
		return nil, err
	}
	memory, err := unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return (*FileTable)(unsafe.Pointer(&memory[0])), nil
}

// Held is how many descriptors all VMs hold.
func (t *FileTable) Held() (n int64) {
	for i := range t.vms {
		n += t.vms[i].Load()
	}
	return n
}

// room returns OK if a VM can have n more descriptors, and otherwise the error that a Mac would give.
func (t *FileTable) room(vm int, n int64) fuse.Status {
	status := fuse.OK
	switch {
	case n == 0:
	case t.vms[vm].Load()+n > processFiles:
		status = fuse.Status(unix.EMFILE)
	case t.Others.Load()+t.Held()+n > systemFiles:
		status = fuse.Status(unix.ENFILE)
	}
	if !status.Ok() {
		t.Refused.Add(1)
	}
	return status
}

// add takes descriptors for a VM, or gives some back.
func (t *FileTable) add(vm int, n int64) {
	t.vms[vm].Add(n)
	for held, peak := t.Held(), t.Peak.Load(); held > peak && !t.Peak.CompareAndSwap(peak, held); {
		peak = t.Peak.Load()
	}
}
