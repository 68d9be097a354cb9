package share

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/landlock-lsm/go-landlock/landlock"
	access "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/vmm/share/vhostuser"
)

const (
	socketFD = 3
	// One queue for urgent messages, and one for requests.
	queues = 2
)

// Main serves a folder to the QEMU at the other end of descriptor 3, until it
// hangs up, and returns an exit status. args are those after [Command]: the
// folder, and perhaps [ReadOnly]. Main confines the calling process for good.
func Main(args []string) int {
	return MainWith(args, func(fs fuse.RawFileSystem) fuse.RawFileSystem { return fs })
}

// MainWith is like [Main], but serves the file system that wrap returns.
func MainWith(args []string, wrap func(fuse.RawFileSystem) fuse.RawFileSystem) int {
	if err := serve(args, wrap); err != nil {
		fmt.Fprintln(os.Stderr, "file server:", err)
		return 1
	}
	return 0
}

// Open returns the file system that [Main] would serve. Call done after the last request.
func Open(dir string) (_ fuse.RawFileSystem, done func(), err error) {
	fs, err := newFileSystem(dir)
	if err != nil {
		return nil, nil, err
	}
	return fs, fs.close, nil
}

func serve(args []string, wrap func(fuse.RawFileSystem) fuse.RawFileSystem) error {
	writable := len(args) == 1
	if !writable && (len(args) != 2 || args[1] != ReadOnly) {
		return errors.New("want the folder to serve, and perhaps " + ReadOnly)
	}
	socket := os.NewFile(socketFD, "vhost-user")
	conn, err := net.FileConn(socket)
	if err != nil {
		return fmt.Errorf("take QEMU's socket: %w", err)
	}
	_ = socket.Close()
	qemu, ok := conn.(*net.UnixConn)
	if !ok {
		return errors.New("descriptor 3 is not a Unix socket")
	}

	unix.Umask(0) // the guest has applied its own
	fs, done, err := Open(args[0])
	if err != nil {
		return err
	}
	defer done()
	if err := confine(args[0], writable); err != nil {
		return fmt.Errorf("confine to the folder: %w", err)
	}
	if !writable {
		fs = newReadOnly(fs)
	}
	server := fuse.NewProtocolServer(wrap(fs), mountOptions())
	return vhostuser.Serve(qemu, queues, func(in, out [][]byte) int {
		written, _ := server.HandleRequest(in, out) // a request too broken to answer gets no bytes
		return written
	})
}

// mountOptions leaves locks to the guest's kernel, so that a guest cannot hold
// one against the host.
func mountOptions() *fuse.MountOptions {
	return &fuse.MountOptions{
		MaxWrite:             1 << 20,
		DisableXAttrs:        true,
		DisableReadDirPlus:   true,
		DisableSplice:        true,
		ExtraCapabilities:    fuse.CAP_ATOMIC_O_TRUNC,
		DisabledCapabilities: fuse.CAP_PASSTHROUGH | fuse.CAP_ALLOW_IDMAP,
		Logger:               log.New(io.Discard, "", 0),
	}
}

// confine uses Landlock, as far as the kernel supports it, to deny the process files outside
// dir, running programs, making devices, TCP, and signals to other processes.
func confine(dir string, writable bool) error {
	if !writable {
		return landlock.V6.BestEffort().Restrict(landlock.PathAccess(access.AccessFSReadFile, dir))
	}
	const allowed = access.AccessFSReadFile | access.AccessFSWriteFile | access.AccessFSTruncate |
		access.AccessFSReadDir | access.AccessFSRemoveDir | access.AccessFSRemoveFile | access.AccessFSRefer |
		access.AccessFSMakeDir | access.AccessFSMakeReg | access.AccessFSMakeSym |
		access.AccessFSMakeSock | access.AccessFSMakeFifo
	return landlock.V6.BestEffort().Restrict(landlock.PathAccess(allowed, dir))
}
