//go:build linux

package vhostuser

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const (
	maxRegions = 8
	regionSize = 32
)

// A region is a stretch of the guest's RAM. Descriptors name it by the guest's
// physical address, and QEMU names rings by its own virtual one.
type region struct {
	guestAddress, qemuAddress uint64
	data, mapping             []byte
}

type memory []region

func mapMemory(table []byte, files []*os.File) (memory, error) {
	var m memory
	for i, file := range files[:min(len(files), maxRegions)] {
		entry := table[i*regionSize:]
		size, offset := le.Uint64(entry[8:]), le.Uint64(entry[24:])
		slack := offset % uint64(os.Getpagesize())
		mapping, err := unix.Mmap(int(file.Fd()), int64(offset-slack), int(size+slack), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		if err != nil {
			m.unmap()
			return nil, fmt.Errorf("map the guest's memory: %w", err)
		}
		_ = unix.Madvise(mapping, unix.MADV_DONTDUMP) // it holds the commands' variables
		m = append(m, region{le.Uint64(entry), le.Uint64(entry[16:]), mapping[slack:], mapping})
	}
	return m, nil
}

func (m memory) unmap() {
	for _, r := range m {
		_ = unix.Munmap(r.mapping)
	}
}

// upTo returns at most size bytes from offset, which may have wrapped around.
func (r region) upTo(offset, size uint64) []byte {
	if offset >= uint64(len(r.data)) {
		return nil
	}
	end := offset + min(size, uint64(len(r.data))-offset)
	return r.data[offset:end:end]
}

// atGuest returns as much of a range of guest addresses as its first region holds.
func (m memory) atGuest(address, size uint64) []byte {
	for _, r := range m {
		if b := r.upTo(address-r.guestAddress, size); b != nil {
			return b
		}
	}
	return nil
}

// ring returns the whole of a range of QEMU's addresses, aligned for atomic access.
func (m memory) ring(address, size uint64) ([]byte, error) {
	for _, r := range m {
		if b := r.upTo(address-r.qemuAddress, size); uint64(len(b)) == size && address%4 == 0 {
			return b, nil
		}
	}
	return nil, fmt.Errorf("the ring at %#x is misaligned or outside the guest's memory", address)
}
