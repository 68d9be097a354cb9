package gateway

import (
	"errors"
	"time"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/link/channel"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv4"
	"gvisor.dev/gvisor/pkg/tcpip/network/ipv6"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
)

const nicID tcpip.NICID = 1

// A nic is the stack's network device. It writes to the wire, and leaves the
// rest of a device's duties to a channel endpoint whose own queue stays empty.
type nic struct {
	*channel.Endpoint
	wire *wire
	// batch is set if the frames are a [Device]. TCP then bypasses the wire's queue.
	batch *segmentBatch
}

func (n nic) WritePackets(packets stack.PacketBufferList) (int, tcpip.Error) {
	for _, p := range packets.AsSlice() {
		if n.batch != nil && p.TransportProtocolNumber == header.TCPProtocolNumber {
			n.batch.add(p.IncRef())
		} else {
			n.wire.enqueue(p.IncRef())
		}
	}
	return packets.Len(), nil
}

// GSOMaxSize returns a size at which an IPv4 packet divides into full segments, with no
// short one at the end. The stack subtracts its room for headers plus one byte, so that much
// is added.
func (n nic) GSOMaxSize() uint32 {
	const reserved = header.TCPTotalHeaderMaximumSize + 1
	segment := n.wire.mtu - header.IPv4MinimumSize - header.TCPHeaderMaximumSize
	return uint32((maxGSOSize-reserved)/segment*segment + reserved)
}

// startStack sets up a stack that speaks TCP as every address. It forwards
// nothing, so no link can reach another through it.
func (g *Gateway) startStack() error {
	s := stack.New(stack.Options{
		NetworkProtocols:   []stack.NetworkProtocolFactory{ipv4.NewProtocol, ipv6.NewProtocol},
		TransportProtocols: []stack.TransportProtocolFactory{tcp.NewProtocol},
	})
	g.stack, g.nic = s, nic{Endpoint: channel.New(0, uint32(g.wire.mtu), ""), wire: g.wire}
	g.nic.LinkEPCapabilities = stack.CapabilityRXChecksumOffload
	if device, ok := g.wire.frames.(Device); ok {
		g.nic.batch = &segmentBatch{device: device}
		g.nic.LinkEPCapabilities |= stack.CapabilityTXChecksumOffload
	} else if g.wire.mtu < maxGSOSize/2 {
		g.nic.SupportedGSOKind = stack.HostGSOSupported
	}

	// The link never reorders packets and seldom loses one. TIME-WAIT is therefore needless,
	// and RACK or a short retransmission timeout would only mistake a busy guest for packet
	// loss.
	for _, err := range []tcpip.Error{
		s.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPTimeWaitTimeoutOption(0))),
		s.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPRecovery(0))),
		s.SetTransportProtocolOption(tcp.ProtocolNumber, new(tcpip.TCPMinRTOOption(time.Second))),
		s.SetTransportProtocolOption(tcp.ProtocolNumber,
			&tcpip.TCPSendBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: smallSocketBuffer, Max: bulkSocketBuffer}),
		s.SetTransportProtocolOption(tcp.ProtocolNumber,
			&tcpip.TCPReceiveBufferSizeRangeOption{Min: tcp.MinBufferSize, Default: smallSocketBuffer, Max: bulkSocketBuffer}),
		s.CreateNIC(nicID, g.nic),
		s.SetPromiscuousMode(nicID, true),
		s.SetSpoofing(nicID, true),
	} {
		if err != nil {
			s.Destroy()
			return errors.New(err.String())
		}
	}
	s.SetRouteTable([]tcpip.Route{
		{Destination: header.IPv4EmptySubnet, NIC: nicID},
		{Destination: header.IPv6EmptySubnet, NIC: nicID},
	})
	// The forwarder silently drops SYNs over its limit. Its limit is above the gateway's, so
	// that the guest gets a reset instead of a hang.
	forwarder := tcp.NewForwarder(s, smallSocketBuffer, 2*defaultLimits.connections, g.serveTCP)
	s.SetTransportProtocolHandler(tcp.ProtocolNumber, func(id stack.TransportEndpointID, p *stack.PacketBuffer) bool {
		return g.syns.forward(forwarder, id, p)
	})
	return nil
}

// dispatch drops every protocol but TCP and UDP. It does not block.
func (g *Gateway) dispatch(p packet) {
	switch p.transport {
	case header.TCPProtocolNumber:
		in := stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(p.whole)})
		g.nic.InjectInbound(p.network, in)
		in.DecRef()
	case header.UDPProtocolNumber:
		s, data, ok := parseUDP(p)
		switch {
		case !ok:
		case s.Remote.Port() == dnsPort:
			g.serveDNSDatagram(s, data)
		default:
			g.serveUDP(s, data)
		}
	}
}
