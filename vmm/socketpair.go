package vmm

import (
	"os"
	"syscall"
)

// Virtualization.framework wants a frame socket's receive buffer to be at least
// twice its send buffer. A stream socket has only 8 KB on macOS unless it asks.
const (
	sendBuffer    = 1 << 20
	receiveBuffer = 4 << 20
)

// StreamPair returns two connected stream sockets: ours, whose Close unblocks
// its readers and writers, and theirs, to hand to a child.
func StreamPair() (ours, theirs *os.File, err error) { return socketPair(syscall.SOCK_STREAM) }

// FramePair is like [StreamPair] for datagrams, each of which is an Ethernet frame.
func FramePair() (ours, theirs *os.File, err error) { return socketPair(syscall.SOCK_DGRAM) }

func socketPair(kind int) (ours, theirs *os.File, err error) {
	// macOS has no SOCK_CLOEXEC: without the lock, one VM could inherit another's link.
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, kind, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	err = configurePair(fds)
	ours, theirs = os.NewFile(uintptr(fds[0]), "socket"), os.NewFile(uintptr(fds[1]), "socket")
	if err != nil {
		_, _ = ours.Close(), theirs.Close()
		return nil, nil, os.NewSyscallError("configure socket", err)
	}
	return ours, theirs, nil
}

func configurePair(fds [2]int) error {
	for _, fd := range fds {
		if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_SNDBUF, sendBuffer); err != nil {
			return err
		}
		if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_RCVBUF, receiveBuffer); err != nil {
			return err
		}
	}
	return syscall.SetNonblock(fds[0], true)
}

// CloseAll closes the files, some of which may be nil.
func CloseAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}
