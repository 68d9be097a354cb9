//go:build linux

package network

import (
	"encoding/binary"
	"errors"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in a TCP header, and its flags.
const (
	sequenceAt, flagsAt       = 4, 13
	flagSYN, flagRST, flagACK = 0x02, 0x04, 0x10
)

// handshakes watches, on raw sockets, whether the kernel accepts or refuses connections to
// localhost. Unlike a seccomp filter on connect, that neither delays nor interrupts any
// call.
type handshakes struct {
	answered func(port uint16, accepted bool)
	sockets  []rawSocket
	// reading makes catchUp wait for a packet that another goroutine has taken.
	reading sync.Mutex
}

type rawSocket struct {
	*os.File
	// hasIPHeader is true of IPv4's packets.
	hasIPHeader bool
}

// followHandshakes starts watching in the calling thread's namespace. It skips an address
// family that the kernel lacks, since only a hint to the user depends on it.
func followHandshakes(answered func(port uint16, accepted bool)) *handshakes {
	h := &handshakes{answered: answered}
	for family, loopback := range map[int]unix.Sockaddr{
		unix.AF_INET: &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}, unix.AF_INET6: &unix.SockaddrInet6{Addr: [16]byte{15: 1}},
	} {
		fd, err := unix.Socket(family, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.IPPROTO_TCP)
		if err != nil {
			continue
		}
		if errors.Join(keepAnswers(fd, family == unix.AF_INET), unix.Bind(fd, loopback), unix.Connect(fd, loopback)) != nil {
			unix.Close(fd)
			continue
		}
		socket := rawSocket{os.NewFile(uintptr(fd), "handshakes"), family == unix.AF_INET}
		h.sockets = append(h.sockets, socket)
		go h.follow(socket)
	}
	return h
}

// keepAnswers has the kernel drop all packets but those that accept or reset a connection.
func keepAnswers(fd int, hasIPHeader bool) error {
	var skipIPHeader bpf.Instruction = bpf.LoadConstant{Dst: bpf.RegX}
	if hasIPHeader {
		skipIPHeader = bpf.LoadMemShift{}
	}
	raw, err := bpf.Assemble([]bpf.Instruction{
		skipIPHeader,
		bpf.LoadIndirect{Off: flagsAt, Size: 1},
		bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: flagACK, SkipFalse: 2},
		bpf.JumpIf{Cond: bpf.JumpBitsSet, Val: flagSYN | flagRST, SkipFalse: 1},
		bpf.RetConstant{Val: 128},
		bpf.RetConstant{},
	})
	if err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}
	return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &program)
}

// follow ends when the socket is closed. It pauses, so that a flood of connections costs little.
func (h *handshakes) follow(socket rawSocket) {
	raw, err := socket.SyscallConn()
	for err == nil {
		err = raw.Read(func(fd uintptr) bool { return h.drain(fd, socket.hasIPHeader) })
		time.Sleep(50 * time.Millisecond)
	}
}

// catchUp processes the packets that have arrived so far.
func (h *handshakes) catchUp() {
	for _, socket := range h.sockets {
		if raw, err := socket.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { h.drain(fd, socket.hasIPHeader) }) // fails only once it is closed
		}
	}
}

func (h *handshakes) drain(fd uintptr, hasIPHeader bool) (found bool) {
	const maxAtOnce = 1024 // more than the socket's buffer holds
	h.reading.Lock()
	defer h.reading.Unlock()
	var packet [128]byte
	for range maxAtOnce {
		n, err := unix.Read(int(fd), packet[:])
		if err != nil {
			break
		}
		found = true
		header := packet[:n]
		if hasIPHeader {
			header = header[min(n, int(packet[0]&0xf)*4):]
		}
		switch {
		case len(header) <= flagsAt:
		case header[flagsAt]&(flagSYN|flagACK) == flagSYN|flagACK:
			h.answered(binary.BigEndian.Uint16(header), true)
		// A refusal has sequence number 0, unlike the reset of an open connection.
		case header[flagsAt]&flagRST != 0 && binary.BigEndian.Uint32(header[sequenceAt:]) == 0:
			h.answered(binary.BigEndian.Uint16(header), false)
		}
	}
	return found
}

func (h *handshakes) close() {
	for _, socket := range h.sockets {
		socket.Close()
	}
}
