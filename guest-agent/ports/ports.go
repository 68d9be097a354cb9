//go:build linux

// Package ports tells the helper where commands listen, and connects it to them.
// It sees the shared network alone, so an install's listeners stay inside.
package ports

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/sockets"
)

// The kernel raises no event when a socket starts to listen.
const pollInterval = 50 * time.Millisecond

// maxListed keeps a list within the size of a message.
const maxListed = 1024

// Server is the agent's Ports service.
type Server struct {
	control.UnimplementedPortsServer
	// CommandOf names the command that holds a socket.
	CommandOf func(inode uint32) string
	// addresses says where each listed port is to be dialled.
	addresses atomic.Pointer[map[uint16]netip.Addr]
}

// Listeners sends the list of listening ports whenever it changes, until the helper ends the call.
func (s *Server) Listeners(_ *emptypb.Empty, stream control.Ports_ListenersServer) error {
	table, err := sockets.Open()
	if err != nil {
		return err
	}
	defer table.Close()
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	var known map[uint32]netip.AddrPort
	for {
		listening, err := table.Listening()
		if err != nil {
			return err
		}
		if !maps.Equal(listening, known) {
			known = listening
			if err := stream.Send(s.list(listening)); err != nil {
				return err
			}
		}
		select {
		case <-stream.Context().Done():
			return nil
		case <-ticker.C:
		}
	}
}

func (s *Server) list(listening map[uint32]netip.AddrPort) *control.ListenerList {
	list := &control.ListenerList{}
	addresses := map[uint16]netip.Addr{}
	for inode, socket := range listening {
		if _, listed := addresses[socket.Port()]; listed || len(addresses) == maxListed {
			continue
		}
		// The agent's own listeners have no command.
		if id := s.CommandOf(inode); id != "" {
			addresses[socket.Port()] = dialable(socket.Addr().Unmap())
			list.Listeners = append(list.Listeners, &control.Listener{Port: uint32(socket.Port()), CommandId: id})
		}
	}
	s.addresses.Store(&addresses)
	return list
}

func dialable(bound netip.Addr) netip.Addr {
	switch bound {
	case netip.IPv4Unspecified():
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	case netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return bound
}

// Connect joins the call to a new connection to a listed port.
func (s *Server) Connect(stream control.Ports_ConnectServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	addresses := s.addresses.Load()
	if addresses == nil {
		return errors.New("no port has been listed")
	}
	port := uint16(first.GetPort())
	address, ok := (*addresses)[port]
	if !ok {
		return fmt.Errorf("nothing listens on port %d", port)
	}
	var dialer net.Dialer
	conn, err := dialer.DialTCP(stream.Context(), "tcp", netip.AddrPort{}, netip.AddrPortFrom(address, port))
	if err != nil {
		return err
	}
	return control.Splice(stream.Context(), conn, stream)
}
