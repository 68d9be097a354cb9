package gateway

import (
	"net/netip"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"

	"github.com/fend-dev/fend/api/guest"
)

const hopLimit = 64

// A packet is an IP packet whose sender is known. Its slices point into the frame.
type packet struct {
	link      guest.Link
	network   tcpip.NetworkProtocolNumber
	transport tcpip.TransportProtocolNumber
	from, to  netip.Addr
	whole     []byte
	payload   []byte
}

// parseFrame accepts unicast IP without options or fragments, which is all that
// a guest needs at this MTU, from a link that uses its own addresses.
// Checksums go unchecked: the frame has crossed no wire.
func parseFrame(frame []byte) (p packet, ok bool) {
	if len(frame) < header.EthernetMinimumSize {
		return p, false
	}
	ethernet, ip := header.Ethernet(frame), frame[header.EthernetMinimumSize:]
	switch p.network = ethernet.Type(); p.network {
	case header.IPv4ProtocolNumber:
		h := header.IPv4(ip)
		if !h.IsValid(len(ip)) || h.HeaderLength() != header.IPv4MinimumSize || h.More() || h.FragmentOffset() != 0 {
			return p, false
		}
		p.from, p.to = addrOf(h.SourceAddress()), addrOf(h.DestinationAddress())
		p.transport, p.whole, p.payload = h.TransportProtocol(), ip[:h.TotalLength()], h.Payload()
	case header.IPv6ProtocolNumber:
		h := header.IPv6(ip)
		if !h.IsValid(len(ip)) {
			return p, false
		}
		p.from, p.to = addrOf(h.SourceAddress()), addrOf(h.DestinationAddress())
		p.transport, p.payload = h.TransportProtocol(), h.Payload()
		p.whole = ip[:header.IPv6MinimumSize+len(p.payload)]
	default:
		return p, false
	}
	p.link, ok = guest.LinkOf(p.from)
	return p, ok && p.link >= guest.SharedLink && p.link <= guest.MaxLink &&
		string(ethernet.SourceAddress()) == string(p.link.MAC()) &&
		(p.to.IsGlobalUnicast() || p.to.IsLinkLocalUnicast()) && !p.to.Is4In6()
}

// parseUDP returns the socket that sent p, and its data.
func parseUDP(p packet) (s Socket, data []byte, ok bool) {
	h := header.UDP(p.payload)
	if len(h) < header.UDPMinimumSize || h.Length() < header.UDPMinimumSize || int(h.Length()) > len(h) || h.DestinationPort() == 0 {
		return s, nil, false
	}
	s = Socket{
		Link:     p.link,
		Protocol: "udp",
		Local:    netip.AddrPortFrom(p.from, h.SourcePort()),
		Remote:   netip.AddrPortFrom(p.to, h.DestinationPort()),
	}
	return s, h[header.UDPMinimumSize:h.Length()], true
}

// udpPacket returns an IP packet that carries data, which must fit one frame.
func udpPacket(from, to netip.AddrPort, data []byte) []byte {
	length := header.UDPMinimumSize + len(data)
	whole, payload := ipPacket(from.Addr(), to.Addr(), header.UDPProtocolNumber, length)
	h := header.UDP(payload)
	h.Encode(&header.UDPFields{SrcPort: from.Port(), DstPort: to.Port(), Length: uint16(length)})
	copy(h.Payload(), data)
	sum := ^checksum.Checksum(h, pseudoHeader(header.UDPProtocolNumber, from.Addr(), to.Addr(), length))
	if sum == 0 {
		sum = 0xffff // zero would mean that there is none
	}
	h.SetChecksum(sum)
	return whole
}

// unreachablePacket returns the ICMP error that makes s fail with "connection refused".
func unreachablePacket(s Socket) []byte {
	// The guest finds the socket by the headers quoted back to it.
	quoted := udpPacket(s.Local, s.Remote, nil)
	from, to := s.Remote.Addr(), s.Local.Addr()
	if to.Is4() {
		whole, payload := ipPacket(from, to, header.ICMPv4ProtocolNumber, header.ICMPv4MinimumSize+len(quoted))
		h := header.ICMPv4(payload)
		h.SetType(header.ICMPv4DstUnreachable)
		h.SetCode(header.ICMPv4PortUnreachable)
		copy(h.Payload(), quoted)
		h.SetChecksum(^checksum.Checksum(h, 0))
		return whole
	}
	whole, payload := ipPacket(from, to, header.ICMPv6ProtocolNumber, header.ICMPv6MinimumSize+len(quoted))
	h := header.ICMPv6(payload)
	h.SetType(header.ICMPv6DstUnreachable)
	h.SetCode(header.ICMPv6PortUnreachable)
	copy(h.Payload(), quoted)
	h.SetChecksum(^checksum.Checksum(h, pseudoHeader(header.ICMPv6ProtocolNumber, from, to, len(h))))
	return whole
}

// ipPacket returns a packet with its header written, and its payload to fill in.
func ipPacket(from, to netip.Addr, protocol tcpip.TransportProtocolNumber, length int) (whole, payload []byte) {
	if from.Is4() {
		h := make(header.IPv4, header.IPv4MinimumSize+length)
		h.Encode(&header.IPv4Fields{
			TotalLength: uint16(len(h)), TTL: hopLimit, Protocol: uint8(protocol),
			SrcAddr: stackAddr(from), DstAddr: stackAddr(to),
		})
		h.SetChecksum(^h.CalculateChecksum())
		return h, h[header.IPv4MinimumSize:]
	}
	h := make(header.IPv6, header.IPv6MinimumSize+length)
	h.Encode(&header.IPv6Fields{
		PayloadLength: uint16(length), HopLimit: hopLimit, TransportProtocol: protocol,
		SrcAddr: stackAddr(from), DstAddr: stackAddr(to),
	})
	return h, h[header.IPv6MinimumSize:]
}

func pseudoHeader(protocol tcpip.TransportProtocolNumber, from, to netip.Addr, length int) uint16 {
	return header.PseudoHeaderChecksum(protocol, stackAddr(from), stackAddr(to), uint16(length))
}

func stackAddr(a netip.Addr) tcpip.Address { return tcpip.AddrFromSlice(a.AsSlice()) }

func addrOf(a tcpip.Address) netip.Addr {
	if a.Len() == header.IPv4AddressSize {
		return netip.AddrFrom4(a.As4())
	}
	return netip.AddrFrom16(a.As16())
}
