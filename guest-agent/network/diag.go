//go:build linux

package network

import (
	"encoding/binary"
	"net/netip"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

// SocketInode returns the inode of the socket on link that has the given ends.
// For a connection to the host's loopback, that is the command's own socket.
func (l *Links) SocketInode(link guest.Link, protocol string, local, remote netip.AddrPort) (uint32, bool) {
	space := l.lookup(link)
	if space == nil {
		return 0, false
	}
	if remote.Addr() == guest.HostLoopback {
		if conn, ok := space.relayedFrom(local.Port()); ok {
			local, remote = conn.client, conn.server
		}
	}
	if protocol == "udp" {
		// For UDP the kernel takes the ends as those of an arriving packet.
		return space.diag.inode(unix.IPPROTO_UDP, remote, local)
	}
	return space.diag.inode(unix.IPPROTO_TCP, local, remote)
}

// diag asks the kernel about one socket at a time. The netlink library can only
// list them all, which is too slow to do for each of thousands.
type diag struct {
	mu sync.Mutex
	fd int
}

func openDiag() (*diag, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	return &diag{fd: fd}, nil
}

func (d *diag) close() {
	d.mu.Lock()
	defer d.mu.Unlock()
	unix.Close(d.fd)
	d.fd = -1
}

// diagID, diagRequest and diagReply are the structures of sock_diag(7).
type diagID struct {
	SourcePort, DestPort [2]byte
	Source, Dest         [16]byte
	Interface            uint32
	Cookie               uint64
}

type diagRequest struct {
	Header                       unix.NlMsghdr
	Family, Protocol, Extensions uint8
	_                            uint8
	States                       uint32
	ID                           diagID
}

type diagReply struct {
	Header                                unix.NlMsghdr
	Family, State, Timer, Retransmits     uint8
	ID                                    diagID
	Expires, Received, Unsent, UID, Inode uint32
}

func (d *diag) inode(protocol uint8, source, dest netip.AddrPort) (uint32, bool) {
	request := diagRequest{Family: unix.AF_INET6, Protocol: protocol, States: ^uint32(0), ID: diagID{Cookie: ^uint64(0)}}
	request.Header = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if source.Addr().Is4() {
		request.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], source.Port())
	binary.BigEndian.PutUint16(request.ID.DestPort[:], dest.Port())
	copy(request.ID.Source[:], source.Addr().AsSlice())
	copy(request.ID.Dest[:], dest.Addr().AsSlice())
	message, err := binary.Append(make([]byte, 0, 1024), binary.NativeEndian, request)
	if err != nil {
		return 0, false
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if _, err := unix.Write(d.fd, message); err != nil {
		return 0, false
	}
	// The kernel has answered by the time the write returns.
	n, _, err := unix.Recvfrom(d.fd, message[:cap(message)], unix.MSG_DONTWAIT)
	if err != nil {
		return 0, false
	}
	var reply diagReply
	if _, err := binary.Decode(message[:n], binary.NativeEndian, &reply); err != nil {
		return 0, false
	}
	// Where a connection is gone, the kernel offers a listener on its port instead.
	found := reply.Header.Type == unix.SOCK_DIAG_BY_FAMILY && reply.State != unix.BPF_TCP_LISTEN
	return reply.Inode, found && reply.Inode != 0
}
