//go:build linux

// Package sockets asks the kernel about the sockets of a network namespace, with
// sock_diag(7). Unlike /proc/net/tcp and the netlink library, which list them all,
// it costs the same however many connections there are.
package sockets

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Table is the kernel's list of sockets. It is safe for concurrent use.
type Table struct {
	mu     sync.Mutex
	fd     int
	buffer []byte
}

// Open returns the table of the calling thread's namespace.
func Open() (*Table, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, fmt.Errorf("open sock_diag: %w", err)
	}
	return &Table{fd: fd}, nil
}

// Close closes the table. Every later query fails.
func (t *Table) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	unix.Close(t.fd)
	t.fd = -1
}

// socketID, request and reply are inet_diag_sockid, inet_diag_req_v2 and inet_diag_msg.
type socketID struct {
	SourcePort, DestPort [2]byte
	Source, Dest         [16]byte
	Interface            uint32
	Cookie               uint64
}

type request struct {
	Header                       unix.NlMsghdr
	Family, Protocol, Extensions uint8
	_                            uint8
	States                       uint32
	ID                           socketID
}

type reply struct {
	Family, State, Timer, Retransmits     uint8
	ID                                    socketID
	Expires, Received, Unsent, UID, Inode uint32
}

// Inode returns the inode of the "tcp" or "udp" socket that has the given ends.
func (t *Table) Inode(protocol string, local, remote netip.AddrPort) (uint32, bool) {
	r := request{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, States: ^uint32(0), ID: socketID{Cookie: ^uint64(0)}}
	if protocol == "udp" {
		// For UDP the kernel takes the ends as those of an arriving packet.
		r.Protocol, local, remote = unix.IPPROTO_UDP, remote, local
	}
	if local.Addr().Is4() {
		r.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(r.ID.SourcePort[:], local.Port())
	binary.BigEndian.PutUint16(r.ID.DestPort[:], remote.Port())
	copy(r.ID.Source[:], local.Addr().AsSlice())
	copy(r.ID.Dest[:], remote.Addr().AsSlice())
	found, err := t.ask(r)
	// Where a connection is gone, the kernel offers a listener on its port instead.
	if err != nil || len(found) == 0 || found[0].State == unix.BPF_TCP_LISTEN {
		return 0, false
	}
	return found[0].Inode, found[0].Inode != 0
}

// Listening maps the inode of each listening TCP socket to its address.
func (t *Table) Listening() (map[uint32]netip.AddrPort, error) {
	listening := map[uint32]netip.AddrPort{}
	for _, family := range []byte{unix.AF_INET, unix.AF_INET6} {
		found, err := t.ask(request{
			Header: unix.NlMsghdr{Flags: unix.NLM_F_DUMP}, Family: family, Protocol: unix.IPPROTO_TCP, States: 1 << unix.BPF_TCP_LISTEN,
		})
		if err != nil {
			return nil, fmt.Errorf("list the listening sockets: %w", err)
		}
		for _, socket := range found {
			address := netip.AddrFrom16(socket.ID.Source)
			if socket.Family == unix.AF_INET {
				address = netip.AddrFrom4([4]byte(socket.ID.Source[:]))
			}
			listening[socket.Inode] = netip.AddrPortFrom(address, binary.BigEndian.Uint16(socket.ID.SourcePort[:]))
		}
	}
	return listening, nil
}

// ask sends a query. An error reply, as for an address family that the kernel lacks, counts as no sockets.
func (t *Table) ask(r request) (found []reply, err error) {
	r.Header.Len, r.Header.Type = uint32(binary.Size(r)), unix.SOCK_DIAG_BY_FAMILY
	r.Header.Flags |= unix.NLM_F_REQUEST
	message, err := binary.Append(nil, binary.NativeEndian, r)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, err := unix.Write(t.fd, message); err != nil {
		return nil, err
	}
	if t.buffer == nil {
		t.buffer = make([]byte, 32<<10)
	}
	for {
		// The kernel has answered by the time the write, or the last read, returns.
		n, _, err := unix.Recvfrom(t.fd, t.buffer, unix.MSG_DONTWAIT)
		if err != nil {
			return nil, err
		}
		parts, err := syscall.ParseNetlinkMessage(t.buffer[:n])
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			if part.Header.Type != unix.SOCK_DIAG_BY_FAMILY {
				return found, nil
			}
			var socket reply
			if _, err := binary.Decode(part.Data, binary.NativeEndian, &socket); err != nil {
				return nil, err
			}
			if found = append(found, socket); part.Header.Flags&unix.NLM_F_MULTI == 0 {
				return found, nil
			}
		}
	}
}
