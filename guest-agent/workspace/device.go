//go:build linux

package workspace

import (
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

const (
	maxTransfer = 256 << 10
	// maxMessage leaves room for any header.
	maxMessage = maxTransfer + 4096

	// A reader is added when all are busy. Idle readers beyond spareReaders exit once
	// readerLinger has passed since all were last busy.
	spareReaders = 2
	maxReaders   = 32
	readerLinger = time.Second
	// yieldInterval is below the 10 ms after which Go preempts a goroutine that never yields.
	// After a preemption, the runtime's monitor thread would wake every 20 µs.
	yieldInterval = 8 * time.Millisecond
)

// A device reads and answers the FUSE messages of one mount. It replaces [fuse.Server],
// which starts and ends a goroutine for every few requests.
type device struct {
	fd       int
	file     *os.File
	protocol *fuse.ProtocolServer
	// directMaps says that the kernel allows mmap on a file that is opened for direct I/O.
	directMaps bool
	// ended is closed when the mount is gone.
	ended chan struct{}

	readers     sync.WaitGroup
	total, idle atomic.Int32
	// allBusy is when no reader was last idle, as the time since started.
	allBusy atomic.Int64
	started time.Time
}

func newDevice(fd int) *device {
	return &device{fd: fd, file: os.NewFile(uintptr(fd), "/dev/fuse"), ended: make(chan struct{}), started: time.Now()}
}

// serve mounts fs. It omits default_permissions, with which the kernel would ask for
// attributes at every step of a path. The filter checks modes itself.
func (d *device) serve(fs fuse.RawFileSystem, mountPoint string) error {
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d,allow_other,max_read=%d", d.fd, os.Geteuid(), os.Getegid(), maxTransfer)
	if err := unix.Mount("fend", mountPoint, "fuse.fend", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, options); err != nil {
		return fmt.Errorf("mount the filter at %s: %w", mountPoint, err)
	}
	d.protocol = fuse.NewProtocolServer(fs, &fuse.MountOptions{
		MaxWrite: maxTransfer, MaxBackground: 64, DisableXAttrs: true, EnableSymlinkCaching: true, EnableLocks: true, DisableReadDirPlus: true,
		ExtraCapabilities:    fuse.CAP_ATOMIC_O_TRUNC | fuse.CAP_DIRECT_IO_ALLOW_MMAP,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH,
		Logger:               log.New(io.Discard, "", 0),
	})
	first := d.newReader()
	initRequest, err := first.receive()
	if err != nil {
		return fmt.Errorf("start the filter: %w", err)
	}
	d.directMaps = (*fuse.InitIn)(unsafe.Pointer(&initRequest[0])).Flags64()&fuse.CAP_DIRECT_IO_ALLOW_MMAP != 0
	first.answer(initRequest)
	d.total.Store(1)
	d.readers.Go(first.run)
	go func() {
		d.readers.Wait()
		d.file.Close()
		close(d.ended)
	}()
	return nil
}

// A reader answers one request at a time, on the thread that received it.
type reader struct {
	*device
	in  []byte
	out [][]byte
}

func (d *device) newReader() *reader {
	return &reader{d, make([]byte, maxMessage), [][]byte{make([]byte, maxMessage)}}
}

func (r *reader) run() {
	defer r.total.Add(-1)
	for yielded := time.Since(r.started); ; {
		r.idle.Add(1)
		request, err := r.receive()
		lastIdle := r.idle.Add(-1) == 0
		if err != nil {
			return
		}
		now := time.Since(r.started)
		if lastIdle {
			r.allBusy.Store(int64(now))
			r.addReader()
		}
		r.answer(request)
		if r.idle.Load() >= spareReaders && now-time.Duration(r.allBusy.Load()) > readerLinger {
			return
		}
		if now-yielded > yieldInterval {
			runtime.Gosched()
			yielded = now
		}
	}
}

// leaveReaders stops counting this reader against maxReaders until rejoin is called. A
// request that may wait for another request calls it, so that a reader is left for that
// other request.
func (d *device) leaveReaders() (rejoin func()) {
	d.total.Add(-1)
	if d.idle.Load() == 0 {
		d.addReader()
	}
	return func() { d.total.Add(1) }
}

func (d *device) addReader() {
	if d.total.Add(1) > maxReaders {
		d.total.Add(-1)
		return
	}
	d.readers.Go(func() { d.newReader().run() })
}

func (r *reader) receive() ([]byte, error) {
	for {
		n, err := unix.Read(r.fd, r.in)
		// ENOENT is a request that was withdrawn.
		if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT) {
			return r.in[:max(n, 0)], err
		}
	}
}

func (r *reader) answer(request []byte) {
	n, status := r.protocol.HandleRequest([][]byte{request}, r.out)
	reply := r.out[0][:n]
	if !status.Ok() {
		unique := (*fuse.InHeader)(unsafe.Pointer(&request[0])).Unique
		reply = bytesOf(&fuse.OutHeader{Length: headerSize, Status: -int32(status), Unique: unique})
	}
	if len(reply) > 0 {
		_, _ = unix.Write(r.fd, reply) // fails only if nobody waits any more
	}
}

const headerSize = uint32(unsafe.Sizeof(fuse.OutHeader{}))

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// notify sends a FUSE notification, and reports whether the kernel accepted it.
func (d *device) notify(kind fuse.Status, body, data []byte) (taken bool) {
	header := fuse.OutHeader{Length: headerSize + uint32(len(body)+len(data)), Status: -int32(kind)}
	if conn, err := d.file.SyscallConn(); err == nil {
		_ = conn.Control(func(fd uintptr) { // fails once the mount is gone
			_, err := unix.Writev(int(fd), [][]byte{bytesOf(&header), body, data})
			taken = err == nil
		})
	}
	return taken
}

// dropAttr invalidates the kernel's cached attributes of n. It never blocks on a request.
func (d *device) dropAttr(n *node) {
	d.notify(fuse.NOTIFY_INVAL_INODE, bytesOf(&fuse.NotifyInvalInodeOut{Ino: n.id, Off: -1}), nil)
}

// fillPages puts n's contents in the page cache.
func (d *device) fillPages(n *node, content []byte) bool {
	return d.notify(fuse.NOTIFY_STORE_CACHE, bytesOf(&fuse.NotifyStoreOut{Nodeid: n.id, Size: uint32(len(content))}), content)
}
