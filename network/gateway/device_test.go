package gateway

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip/checksum"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/stack"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/network/gateway/gatewaytest"
)

// offloading does what a network card would: it cuts a frame into segments, and completes their sums.
type offloading struct {
	io.ReadWriteCloser
	t           *testing.T
	refusesLong bool
	long        atomic.Int64
}

func (d *offloading) WriteTCP(pieces [][]byte, tcpAt, segmentSize int) error {
	headers, data := pieces[0], slices.Concat(pieces[1:]...)
	if segmentSize == 0 {
		d.complete(slices.Concat(headers, data), tcpAt)
		return nil
	}
	ip := header.IPv4(headers[header.EthernetMinimumSize:])
	length := len(ip) + len(data)
	if length > math.MaxUint16 {
		if d.long.Add(1); d.refusesLong {
			return syscall.EMSGSIZE
		}
		length = 0
	}
	if int(ip.TotalLength()) != length || !ip.IsChecksumValid() {
		d.t.Errorf("IP header %x, for a length of %d", ip[:header.IPv4MinimumSize], length)
	}
	sequence := header.TCP(headers[tcpAt:]).SequenceNumber()
	for part := range slices.Chunk(data, segmentSize) {
		frame := slices.Concat(headers, part)
		ip, tcp := header.IPv4(frame[header.EthernetMinimumSize:]), header.TCP(frame[tcpAt:])
		setTotalLength(ip, len(ip))
		tcp.SetSequenceNumber(sequence)
		tcp.SetChecksum(header.PseudoHeaderChecksum(header.TCPProtocolNumber, ip.SourceAddress(), ip.DestinationAddress(), uint16(len(tcp))))
		d.complete(frame, tcpAt)
		sequence += uint32(len(part))
	}
	return nil
}

func (d *offloading) complete(frame []byte, tcpAt int) {
	header.TCP(frame[tcpAt:]).SetChecksum(^checksum.Checksum(frame[tcpAt:], 0))
	_, _ = d.Write(frame)
}

func TestDownloadThroughADeviceArrivesWhole(t *testing.T) {
	want := make([]byte, 4<<20)
	_, _ = rand.Read(want)
	for name, c := range map[string]struct {
		server      string
		refusesLong bool
	}{"IPv4": {server, false}, "IPv4 without long frames": {server, true}, "IPv6": {"[2001:db8::7]:443", false}} {
		t.Run(name, func(t *testing.T) {
			r := &rig{t: t, guest: gatewaytest.NewGuest(t), world: gatewaytest.NewUpstream(t)}
			device := &offloading{ReadWriteCloser: r.guest.Frames, t: t, refusesLong: c.refusesLong}
			g, err := New(Config{Frames: device, Supervise: r.supervise, Logger: slog.New(slog.DiscardHandler)})
			if err != nil {
				t.Fatal(err)
			}
			defer g.Close()
			r.world.Serve(c.server, func(c *net.TCPConn) { _, _ = c.Write(want) })
			if got, err := io.ReadAll(r.dial("tcp", c.server)); err != nil || !bytes.Equal(got, want) {
				t.Errorf("read %d of %d bytes: %v", len(got), len(want), err)
			}
			if c.server != server && device.long.Load() > 0 {
				t.Error("IPv6 segments were joined")
			}
		})
	}
}

// recording keeps the data of each frame.
type recording struct {
	limit  int
	frames []string
}

func (d *recording) WriteTCP(pieces [][]byte, _, _ int) error {
	data := slices.Concat(pieces[1:]...)
	if len(data) > d.limit {
		return syscall.EMSGSIZE
	}
	d.frames = append(d.frames, string(data))
	return nil
}

type segment struct {
	header.TCPFields
	to   guest.Link
	data string
}

func segmentAt(sequence int, data string) segment {
	return segment{header.TCPFields{SeqNum: uint32(sequence), DataOffset: header.TCPMinimumSize, Flags: header.TCPFlagAck}, guest.SharedLink, data}
}

func (s segment) packet() *stack.PacketBuffer {
	p := stack.NewPacketBuffer(stack.PacketBufferOptions{ReserveHeaderBytes: 64, Payload: buffer.MakeWithData([]byte(s.data))})
	p.NetworkProtocolNumber = header.IPv4ProtocolNumber
	header.TCP(p.TransportHeader().Push(header.TCPMinimumSize)).Encode(&s.TCPFields)
	ip, _ := ipPacket(netip.MustParseAddr("192.0.2.1"), s.to.IPv4(), header.TCPProtocolNumber, p.Size())
	copy(p.NetworkHeader().Push(header.IPv4MinimumSize), ip)
	return p
}

func framesFor(limit int, segments ...segment) string {
	device := &recording{limit: limit}
	b := &segmentBatch{device: device}
	b.begin()
	for _, s := range segments {
		b.add(s.packet())
	}
	b.end()
	return fmt.Sprint(device.frames)
}

func TestOnlyConsecutiveDataOfOneConnectionIsJoined(t *testing.T) {
	first, second := segmentAt(math.MaxUint32, "ab"), segmentAt(1, "cd")
	if got := framesFor(4, first, second); got != "[abcd]" {
		t.Errorf("got frames %s", got)
	}
	for name, change := range map[string]func(*segment){
		"another link":        func(s *segment) { s.to++ },
		"another guest port":  func(s *segment) { s.DstPort++ },
		"another server port": func(s *segment) { s.SrcPort++ },
		"a gap":               func(s *segment) { s.SeqNum++ },
		"a new ACK":           func(s *segment) { s.AckNum++ },
		"a new window":        func(s *segment) { s.WindowSize++ },
		"a FIN":               func(s *segment) { s.Flags |= header.TCPFlagFin },
	} {
		other := second
		change(&other)
		if got := framesFor(4, first, other); got != "[ab cd]" {
			t.Errorf("%s: got frames %s", name, got)
		}
	}
}

func TestBatchIsBoundedAndFallsBackToSegments(t *testing.T) {
	var segments []segment
	for i := range maxBatchSegments + 2 {
		segments = append(segments, segmentAt(i, fmt.Sprint(i)))
	}
	for limit, want := range map[int]string{100: "[01234567 89]", 2: "[0 1 2 3 4 5 6 7 89]"} {
		if got := framesFor(limit, segments...); got != want {
			t.Errorf("a device that takes %d bytes got %s, want %s", limit, got, want)
		}
	}
}
