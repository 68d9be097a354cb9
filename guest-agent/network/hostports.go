//go:build linux

package network

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest"
)

// hostPort relays one port of the guest's loopback to the gateway, which
// decides whether the connection may reach the host's.
type hostPort struct {
	listeners []*net.TCPListener
	users     int
}

type relayedConn struct{ client, server netip.AddrPort }

// HostPorts is the set of a namespace's relayed ports that one command uses.
type HostPorts struct {
	space *Namespace
	ports []uint32
}

// HostPorts returns an empty set. Call Set(nil) when its command ends.
func (n *Namespace) HostPorts() *HostPorts { return &HostPorts{space: n} }

// Set starts relaying the given ports, and releases those that the command had before.
func (h *HostPorts) Set(ports []uint32) {
	n := h.space
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.hostPorts == nil {
		n.hostPorts, n.relayed = map[uint16]*hostPort{}, map[uint16]relayedConn{}
	}
	for _, number := range ports {
		port := n.hostPorts[uint16(number)]
		if port == nil {
			port = &hostPort{}
			n.hostPorts[uint16(number)] = port
		}
		if len(port.listeners) == 0 {
			port.listeners = n.listen(uint16(number))
		}
		port.users++
	}
	for _, number := range h.ports {
		port := n.hostPorts[uint16(number)]
		if port.users--; port.users == 0 {
			for _, listener := range port.listeners {
				listener.Close()
			}
			delete(n.hostPorts, uint16(number))
		}
	}
	h.ports = slices.Clone(ports)
}

// listen leaves out an address on which a command already listens.
func (n *Namespace) listen(port uint16) (listeners []*net.TCPListener) {
	for _, loopback := range []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()} {
		var listener *net.TCPListener
		err := n.Do(func() (err error) {
			listener, err = net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(loopback, port)))
			return err
		})
		if err != nil {
			continue
		}
		listeners = append(listeners, listener)
		go func() {
			for {
				client, err := listener.AcceptTCP()
				switch {
				case errors.Is(err, net.ErrClosed):
					return
				case err != nil: // out of descriptors, for now
					time.Sleep(50 * time.Millisecond)
				default:
					go n.relay(client, port)
				}
			}
		}()
	}
	return listeners
}

// relay ends with its two connections, which end with their command.
func (n *Namespace) relay(client *net.TCPConn, port uint16) {
	defer client.Close()
	host, err := n.dialHost(client, port)
	if err != nil {
		_ = client.SetLinger(0) // a reset is the nearest thing to a refusal that is left
		return
	}
	defer host.Close()
	var directions sync.WaitGroup
	for to, from := range map[*net.TCPConn]*net.TCPConn{host: client, client: host} {
		directions.Go(func() {
			if _, err := io.Copy(to, from); err != nil {
				_ = to.SetLinger(0)
				to.Close()
			}
			_ = to.CloseWrite() // fails only if the connection is gone
		})
	}
	directions.Wait()
}

// dialHost connects to the host's loopback for client. It binds and records its local port
// first, because the gateway asks who owns the connection before it accepts it.
func (n *Namespace) dialHost(client *net.TCPConn, port uint16) (host *net.TCPConn, err error) {
	var local uint16
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.relayed, local)
	}()
	dialer := net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		var bindErr error
		if err := raw.Control(func(fd uintptr) { local, bindErr = bindAnyPort(int(fd)) }); err != nil || bindErr != nil {
			return errors.Join(err, bindErr)
		}
		n.mu.Lock()
		defer n.mu.Unlock()
		n.relayed[local] = relayedConn{addrPort(client.RemoteAddr()), addrPort(client.LocalAddr())}
		return nil
	}}
	err = n.Do(func() error {
		conn, err := dialer.Dial("tcp4", netip.AddrPortFrom(guest.HostLoopback, port).String())
		host, _ = conn.(*net.TCPConn)
		return err
	})
	return host, err
}

func bindAnyPort(fd int) (uint16, error) {
	if err := unix.Bind(fd, &unix.SockaddrInet4{}); err != nil {
		return 0, err
	}
	name, err := unix.Getsockname(fd)
	if bound, ok := name.(*unix.SockaddrInet4); ok {
		return uint16(bound.Port), nil
	}
	return 0, err
}

func addrPort(addr net.Addr) netip.AddrPort {
	tcp, _ := addr.(*net.TCPAddr)
	end := tcp.AddrPort()
	return netip.AddrPortFrom(end.Addr().Unmap(), end.Port())
}

func (n *Namespace) relayedFrom(port uint16) (relayedConn, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	conn, ok := n.relayed[port]
	return conn, ok
}
