// Package gatewaytest has stand-ins for both sides of a gateway: a [Guest] with
// a network stack of its own, and an [Upstream] that leads only to servers that
// the test starts.
package gatewaytest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/tcpip/transport/udp"
	"gvisor.dev/gvisor/pkg/waiter"

	"github.com/fend-dev/fend/api/guest"
)

const nicID = 1

// A Guest can call from any link. Like a real one, it checks checksums and
// drops frames for the wrong hardware address.
type Guest struct {
	// Frames is the gateway's end of the guest's Ethernet.
	Frames io.ReadWriteCloser

	// DropFrames makes the guest drop every frame that arrives.
	DropFrames atomic.Bool

	wire  net.Conn
	stack *stack.Stack
}

// NewGuest returns a guest that lasts as long as the test.
func NewGuest(t testing.TB) *Guest {
	t.Helper()
	// A pipe keeps writes apart, given reads that are large enough.
	ours, theirs := net.Pipe()
	s := stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol, ipv6.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol, udp.NewProtocol},
	})
	g := &Guest{Frames: theirs, wire: ours, stack: s}
	nic := channel.New(1<<16, guest.MTU, "")
	for _, err := range []tcpip.Error{
		s.CreateNIC(nicID, nic),
		// On a busy machine, resending would only add to the load.
		s.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPMinRTOOption(10*time.Second))),
		s.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPRecovery(0))),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	s.SetRouteTable([]tcpip.Route{{Destination: header.IPv4EmptySubnet, NIC: nicID}, {Destination: header.IPv6EmptySubnet, NIC: nicID}})

	var pumps sync.WaitGroup
	ctx := t.Context() // which a fuzz test may not ask for once its target runs
	pumps.Go(func() { g.transmit(ctx, nic) })
	pumps.Go(func() { g.receive(nic) })
	t.Cleanup(func() {
		ours.Close()
		pumps.Wait()
		s.Destroy()
	})
	return g
}

func (g *Guest) transmit(ctx context.Context, nic *channel.Endpoint) {
	for p := nic.ReadContext(ctx); p != nil; p = nic.ReadContext(ctx) {
		link, _ := guest.LinkOf(addrOf(p.Network().SourceAddress()))
		g.Send(Frame(link, p.NetworkProtocolNumber, p.AsSlices()...))
		p.DecRef()
	}
}

func (g *Guest) receive(nic *channel.Endpoint) {
	frame := make(header.Ethernet, header.EthernetMinimumSize+guest.MTU)
	for {
		n, err := g.wire.Read(frame)
		if err != nil {
			return
		}
		if g.DropFrames.Load() {
			continue
		}
		ip := frame[header.EthernetMinimumSize:n]
		var network header.Network = header.IPv4(ip)
		if frame.Type() == header.IPv6ProtocolNumber {
			network = header.IPv6(ip)
		}
		if link, _ := guest.LinkOf(addrOf(network.DestinationAddress())); string(link.MAC()) == string(frame.DestinationAddress()) {
			p := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(ip)})
			nic.InjectInbound(frame.Type(), p)
			p.DecRef()
		}
	}
}

// Frame wraps the pieces of an IP packet for the gateway, as sent from the hardware address of link.
func Frame(link guest.Link, network tcpip.NetworkProtocolNumber, packet ...[]byte) []byte {
	ethernet := []byte{byte(network >> 8), byte(network)}
	return bytes.Join(append([][]byte{guest.GatewayLink.MAC(), link.MAC(), ethernet}, packet...), nil)
}

// Send returns once the gateway has read the frame, or has closed.
func (g *Guest) Send(frame []byte) { _, _ = g.wire.Write(frame) }

// A Conn is a socket of the guest.
type Conn interface {
	net.Conn
	// CloseWrite is for TCP only.
	CloseWrite() error
}

// Dial connects from link over "tcp" or "udp". It asks the gateway for the address of a name.
func (g *Guest) Dial(ctx context.Context, link guest.Link, network, address string) (Conn, error) {
	to, err := g.resolve(ctx, link, address)
	if err != nil {
		return nil, err
	}
	from, version := link.IPv4(), ipv4.ProtocolNumber
	if to.Addr().Is6() {
		from, version = link.IPv6(), ipv6.ProtocolNumber
	}
	local := tcpip.FullAddress{Addr: tcpip.AddrFromSlice(from.AsSlice())}
	remote := tcpip.FullAddress{Addr: tcpip.AddrFromSlice(to.Addr().AsSlice()), Port: to.Port()}
	// This fails, harmlessly, on each use of the link but the first.
	_ = g.stack.AddProtocolAddress(nicID, tcpip.ProtocolAddress{Protocol: version, AddressWithPrefix: local.Addr.WithPrefix()}, stack.AddressProperties{})

	if network == "tcp" {
		conn, err := gonet.DialTCPWithBind(ctx, g.stack, local, remote, version)
		if err != nil {
			return nil, err
		}
		return conn, nil
	}
	var events waiter.Queue
	endpoint, stackErr := g.stack.NewEndpoint(udp.ProtocolNumber, version, &events)
	if stackErr != nil {
		return nil, errors.New(stackErr.String())
	}
	// As on Linux, an ICMP error wakes a reader.
	events.EventRegister(new(waiter.NewFunctionEntry(waiter.EventErr, func(waiter.EventMask) { go events.Notify(waiter.ReadableEvents) })))
	for _, err := range []tcpip.Error{endpoint.Bind(local), endpoint.Connect(remote)} {
		if err != nil {
			return nil, errors.New(err.String())
		}
	}
	return udpConn{gonet.NewUDPConn(&events, endpoint)}, nil
}

type udpConn struct{ *gonet.UDPConn }

func (udpConn) CloseWrite() error { return errors.ErrUnsupported }

func (g *Guest) resolve(ctx context.Context, link guest.Link, address string) (netip.AddrPort, error) {
	if to, err := netip.ParseAddrPort(address); err == nil {
		return to, nil
	}
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return netip.AddrPort{}, err
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return netip.AddrPort{}, err
	}
	reply, err := g.Query(ctx, link, "udp", guest.GatewayLink.IPv4(), host, dns.TypeA)
	if err != nil {
		return netip.AddrPort{}, err
	}
	if len(reply.Answer) != 1 {
		return netip.AddrPort{}, fmt.Errorf("lookup %s: %s", host, dns.RcodeToString[reply.Rcode])
	}
	addr, _ := netip.AddrFromSlice(reply.Answer[0].(*dns.A).A)
	return netip.AddrPortFrom(addr.Unmap(), uint16(port)), nil
}

// Query puts one DNS question to port 53 of server.
func (g *Guest) Query(ctx context.Context, link guest.Link, network string, server netip.Addr, name string, kind uint16) (*dns.Msg, error) {
	conn, err := g.Dial(ctx, link, network, netip.AddrPortFrom(server, 53).String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	client := dns.Conn{Conn: conn}
	if err := client.WriteMsg(new(dns.Msg).SetQuestion(dns.Fqdn(name), kind)); err != nil {
		return nil, err
	}
	return client.ReadMsg()
}

func addrOf(a tcpip.Address) netip.Addr {
	addr, _ := netip.AddrFromSlice(a.AsSlice())
	return addr
}
