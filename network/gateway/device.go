package gateway

import (
	"bytes"
	"math"
	"sync"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/seqnum"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
)

const (
	// maxBatchSegments is how many full segments fit in the 17 pieces of 32 KiB that Linux
	// gives a frame.
	maxBatchSegments = 8
	// maxViews keeps a frame's pieces far below what one writev takes. Only a
	// segment that is made of many tiny writes has more.
	maxViews = 16
)

// A Device is a [Config.Frames] whose writes never block, such as a TAP device. The gateway
// writes TCP to it straight from the stack's buffers, without a queue, a copy or a checksum
// of the data.
type Device interface {
	// WriteTCP writes one frame. The first piece holds all headers. The TCP header begins at
	// tcpAt, and its checksum covers only the pseudo-header.
	//
	// Unless segmentSize is zero, the frame is IPv4 and stands for several segments of at
	// most that size. Its total length is zero if that exceeds 16 bits. A device that cannot
	// deliver such a frame must fail.
	WriteTCP(pieces [][]byte, tcpAt, segmentSize int) error
}

// A segmentBatch joins consecutive segments of one connection into one frame for a [Device].
// Most of a frame's cost is the wake-up and the ACK that it causes, so fewer frames are
// faster.
type segmentBatch struct {
	device Device

	mu sync.Mutex
	// writers counts the writes to the stack that are in progress. Segments are held back
	// only during such a write, since it may produce more of them.
	writers  int
	segments []*stack.PacketBuffer

	headers [header.EthernetMinimumSize + header.IPv6MinimumSize + header.TCPHeaderMaximumSize]byte
	pieces  [][]byte
}

// add takes over one reference to p.
func (b *segmentBatch) add(p *stack.PacketBuffer) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if n := len(b.segments); n == maxBatchSegments || (n > 0 && !continues(b.segments[n-1], p)) {
		b.flush()
	}
	if b.segments = append(b.segments, p); b.writers == 0 {
		b.flush()
	}
}

func (b *segmentBatch) begin() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writers++
}

func (b *segmentBatch) end() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.writers--
	b.flush()
}

// A batchingEndpoint sends the segments of each Write as one batch. The stack's Write never
// blocks, so no segment is held back for long.
type batchingEndpoint struct {
	tcpip.Endpoint
	batch *segmentBatch
}

func (e batchingEndpoint) Write(p tcpip.Payloader, opts tcpip.WriteOptions) (int64, tcpip.Error) {
	e.batch.begin()
	defer e.batch.end()
	return e.Endpoint.Write(p, opts)
}

// continues reports whether next can be joined to last: its data follows directly, and its
// headers are otherwise the same.
func continues(last, next *stack.PacketBuffer) bool {
	if last.NetworkProtocolNumber != header.IPv4ProtocolNumber || next.NetworkProtocolNumber != header.IPv4ProtocolNumber {
		return false
	}
	from, to := header.IPv4(last.NetworkHeader().Slice()), header.IPv4(next.NetworkHeader().Slice())
	a, b := header.TCP(last.TransportHeader().Slice()), header.TCP(next.TransportHeader().Slice())
	return from.SourceAddress() == to.SourceAddress() && from.DestinationAddress() == to.DestinationAddress() &&
		a.SourcePort() == b.SourcePort() && a.DestinationPort() == b.DestinationPort() &&
		last.Data().Size() > 0 && next.Data().Size() > 0 &&
		a.Flags()&^header.TCPFlagPsh == header.TCPFlagAck && b.Flags()&^header.TCPFlagPsh == header.TCPFlagAck &&
		seqnum.Value(a.SequenceNumber()).Add(seqnum.Size(last.Data().Size())) == seqnum.Value(b.SequenceNumber()) &&
		a.AckNumber() == b.AckNumber() && a.WindowSize() == b.WindowSize() && bytes.Equal(a.Options(), b.Options())
}

func (b *segmentBatch) flush() {
	if len(b.segments) > 0 && b.write(b.segments) != nil && len(b.segments) > 1 {
		for i := range b.segments {
			_ = b.write(b.segments[i : i+1]) // Ethernet may lose a frame
		}
	}
	for _, p := range b.segments {
		p.DecRef()
	}
	clear(b.segments)
	b.segments = b.segments[:0]
}

func (b *segmentBatch) write(segments []*stack.PacketBuffer) error {
	first, last := segments[0], segments[len(segments)-1]
	ethernet, ip := b.headers[:header.EthernetMinimumSize], first.NetworkHeader().Slice()
	if !writeEthernetHeader(ethernet, ip) {
		return nil
	}
	headers, tcpAt := append(append(ethernet, ip...), first.TransportHeader().Slice()...), len(ethernet)+len(ip)
	b.pieces = append(b.pieces[:0], headers)
	defer func() { clear(b.pieces) }()
	tcp := header.TCP(headers[tcpAt:])
	length, segmentSize := len(tcp), 0
	for _, p := range segments {
		b.pieces = appendData(b.pieces, p)
		length, segmentSize = length+p.Data().Size(), max(segmentSize, p.Data().Size())
	}
	if first == last {
		segmentSize = 0
	} else {
		tcp.SetFlags(uint8(header.TCP(last.TransportHeader().Slice()).Flags()))
		setTotalLength(headers[len(ethernet):tcpAt], len(ip)+length)
	}
	network := first.Network()
	tcp.SetChecksum(header.PseudoHeaderChecksum(header.TCPProtocolNumber, network.SourceAddress(), network.DestinationAddress(), uint16(length)))
	return b.device.WriteTCP(b.pieces, tcpAt, segmentSize)
}

func setTotalLength(ip header.IPv4, length int) {
	if length > math.MaxUint16 {
		length = 0
	}
	ip.SetTotalLength(uint16(length))
	ip.SetChecksum(0)
	ip.SetChecksum(^ip.CalculateChecksum())
}

// appendData appends the slices that hold what follows p's headers.
func appendData(pieces [][]byte, p *stack.PacketBuffer) [][]byte {
	views, skip := p.AsViewList()
	if views.Len() > maxViews {
		return append(pieces, p.Data().AsRange().ToSlice())
	}
	skip += p.HeaderSize()
	for v := views.Front(); v != nil; v = v.Next() {
		if skip < v.Size() {
			pieces = append(pieces, v.AsSlice()[skip:])
		}
		skip = max(skip-v.Size(), 0)
	}
	return pieces
}
