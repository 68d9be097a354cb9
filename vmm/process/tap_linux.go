package process

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The size of struct virtio_net_hdr, and offsets in it. It is in the host's byte order.
const (
	virtioHeaderSize = 10
	segmentTypeAt    = 1
	headersSizeAt    = 2
	segmentSizeAt    = 4
	checksumStartAt  = 6
	checksumOffsetAt = 8
)

const (
	ethernetHeaderSize = 14
	tcpChecksumOffset  = 16
)

// A tap is a TAP device that has a virtio-net header before each frame. Callers never see
// the header. No offload is offered to the guest, so its frames are complete.
type tap struct {
	file *os.File
	raw  syscall.RawConn
	// takesLong is whether the kernel delivers an IPv4 packet of over 64 KiB.
	takesLong bool

	reads, writes transfer
}

// framesOf returns a reader and writer of Ethernet frames for a TAP device, which must be non-blocking.
func framesOf(file *os.File) io.ReadWriteCloser {
	raw, err := file.SyscallConn()
	if err != nil || !hasVirtioHeader(raw) {
		return file
	}
	var kernel unix.Utsname
	_ = unix.Uname(&kernel) // an unknown release counts as old
	return &tap{file: file, raw: raw, takesLong: takesLongPackets(unix.ByteSliceToString(kernel.Release[:]))}
}

// takesLongPackets decides by the kernel's release, since an old kernel may drop a long
// packet without an error.
func takesLongPackets(release string) bool {
	var major, minor int
	_, _ = fmt.Sscanf(release, "%d.%d", &major, &minor) // as above
	return major > 6 || (major == 6 && minor >= 6)
}

func hasVirtioHeader(raw syscall.RawConn) (has bool) {
	// A closed file has none, and its reads fail either way.
	_ = raw.Control(func(fd uintptr) {
		device, err := unix.NewIfreq("")
		has = err == nil && unix.IoctlIfreq(int(fd), unix.TUNGETIFF, device) == nil && device.Uint16()&unix.IFF_VNET_HDR != 0
	})
	return has
}

func (t *tap) Close() error { return t.file.Close() }

func (t *tap) Read(frame []byte) (n int, err error) {
	waitErr := t.raw.Read(func(fd uintptr) bool {
		n, err = t.reads.do(unix.SYS_READV, fd, [virtioHeaderSize]byte{}, frame)
		return err != unix.EAGAIN //nolint:errorlint // never wrapped
	})
	if waitErr != nil {
		return 0, waitErr
	}
	return n, os.NewSyscallError("read", err)
}

func (t *tap) Write(frame []byte) (int, error) {
	if err := t.write([virtioHeaderSize]byte{}, frame); err != nil {
		return 0, err
	}
	return len(frame), nil
}

// WriteTCP implements gateway.Device. It leaves the checksum to the kernel, which skips it
// for local delivery.
func (t *tap) WriteTCP(pieces [][]byte, tcpAt, segmentSize int) error {
	size := 0
	for _, piece := range pieces {
		size += len(piece)
	}
	if size > ethernetHeaderSize+math.MaxUint16 && !t.takesLong {
		return unix.EMSGSIZE
	}
	header := [virtioHeaderSize]byte{unix.VIRTIO_NET_HDR_F_NEEDS_CSUM}
	// Given the headers' size, the kernel starts the data on a new page. A misaligned copy can
	// be several times slower.
	binary.NativeEndian.PutUint16(header[headersSizeAt:], uint16(len(pieces[0])))
	binary.NativeEndian.PutUint16(header[checksumStartAt:], uint16(tcpAt))
	binary.NativeEndian.PutUint16(header[checksumOffsetAt:], tcpChecksumOffset)
	if segmentSize != 0 {
		header[segmentTypeAt] = unix.VIRTIO_NET_HDR_GSO_TCPV4
		binary.NativeEndian.PutUint16(header[segmentSizeAt:], uint16(segmentSize))
	}
	return t.write(header, pieces...)
}

func (t *tap) write(header [virtioHeaderSize]byte, pieces ...[]byte) (err error) {
	if closed := t.raw.Control(func(fd uintptr) { _, err = t.writes.do(unix.SYS_WRITEV, fd, header, pieces...) }); closed != nil {
		return closed
	}
	return os.NewSyscallError("write", err)
}

// A transfer has the memory that one readv or writev needs.
type transfer struct {
	mu      sync.Mutex
	header  [virtioHeaderSize]byte
	vectors []unix.Iovec
}

// do makes the readv or writev call, and returns the size of the frame. The call never
// blocks, so do uses RawSyscall. Telling Go's scheduler would wake its monitor and hand the
// processor to another thread.
func (t *transfer) do(call, fd uintptr, header [virtioHeaderSize]byte, pieces ...[]byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.header, t.vectors = header, t.vectors[:0]
	t.add(t.header[:])
	for _, piece := range pieces {
		t.add(piece)
	}
	defer clear(t.vectors)
	n, _, errno := unix.RawSyscall(call, fd, uintptr(unsafe.Pointer(&t.vectors[0])), uintptr(len(t.vectors))) //nolint:gosec // t keeps the memory alive
	if errno != 0 {
		return 0, errno
	}
	return max(int(n)-virtioHeaderSize, 0), nil
}

func (t *transfer) add(piece []byte) {
	vector := unix.Iovec{Base: unsafe.SliceData(piece)} //nolint:gosec // the length is the slice's
	vector.SetLen(len(piece))
	t.vectors = append(t.vectors, vector)
}
