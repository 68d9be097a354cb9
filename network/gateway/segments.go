package gateway

import (
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
)

// maxGSOSize is the size of the TCP packets that the stack makes for a link with a small
// MTU. The stack's cost is per packet, so it makes large ones and the wire cuts them into
// segments, as a network card would (segmentation offload).
const maxGSOSize = 64 << 10

// writeSegments cuts a TCP packet, whose data is in pieces, into segments with checksums,
// and writes them. It stops at the first that fails, since the guest is then not reading.
func (w *wire) writeSegments(frameBuf []byte, p *stack.PacketBuffer, pieces [][]byte) {
	if !writeEthernetHeader(frameBuf, p.NetworkHeader().Slice()) {
		return
	}
	headers := append(append(frameBuf, p.NetworkHeader().Slice()...), p.TransportHeader().Slice()...)
	ipAt, tcpAt := len(frameBuf), len(frameBuf)+len(p.NetworkHeader().Slice())
	tcp, network := header.TCP(headers[tcpAt:]), p.Network()
	flags, sequence := tcp.Flags(), tcp.SequenceNumber()
	addresses := header.PseudoHeaderChecksum(header.TCPProtocolNumber, network.SourceAddress(), network.DestinationAddress(), 0)
	segmentSize := min(max(int(p.GSOOptions.MSS), 1), ipAt+w.mtu-len(headers))

	for left := p.Data().Size(); ; {
		size := min(left, segmentSize)
		frame := headers[:len(headers)+size]
		pieces = take(frame[len(headers):], pieces)
		if left -= size; left > 0 {
			tcp.SetFlags(uint8(flags &^ (header.TCPFlagPsh | header.TCPFlagFin)))
		} else {
			tcp.SetFlags(uint8(flags))
		}
		tcp.SetSequenceNumber(sequence)
		sequence += uint32(size)
		if p.NetworkProtocolNumber == header.IPv4ProtocolNumber {
			setTotalLength(frame[ipAt:tcpAt], len(frame)-ipAt)
		} else {
			header.IPv6(frame[ipAt:]).SetPayloadLength(uint16(len(frame) - tcpAt))
		}
		tcp.SetChecksum(0)
		tcp.SetChecksum(^checksum.Checksum(frame[tcpAt:], checksum.Combine(addresses, uint16(len(frame)-tcpAt))))
		if !w.write(frame) || left == 0 {
			return
		}
	}
}

// take fills dst from the start of pieces, and returns what is left of them.
func take(dst []byte, pieces [][]byte) [][]byte {
	for len(dst) > 0 {
		n := copy(dst, pieces[0])
		if dst, pieces[0] = dst[n:], pieces[0][n:]; len(pieces[0]) == 0 {
			pieces = pieces[1:]
		}
	}
	return pieces
}
