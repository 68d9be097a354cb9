package gateway

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"syscall"
	"time"

	"gvisor.dev/gvisor/pkg/buffer"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/stack"

	"github.com/fend-dev/fend/api/guest"
)

const (
	maxFrame = header.EthernetMinimumSize + guest.MTU

	// Packets to the guest wait in a queue, so that a guest that stops reading
	// holds up no lock of the network stack. What does not fit is dropped.
	maxQueuedPackets = 8192
	maxQueuedBytes   = 32 << 20

	// Where Linux blocks a write to a full socket, macOS fails it. A paused
	// guest never makes room, so the retries are bounded.
	fullSocketPause   = 100 * time.Microsecond
	fullSocketRetries = 500
)

// A wire is the Ethernet between the gateway and the guest.
type wire struct {
	frames      io.ReadWriteCloser
	mtu         int
	queue       chan *stack.PacketBuffer
	queuedBytes atomic.Int64
}

func newWire(frames io.ReadWriteCloser, mtu int) *wire {
	return &wire{frames: frames, mtu: mtu, queue: make(chan *stack.PacketBuffer, maxQueuedPackets)}
}

// maxDatagram is the most that UDP carries in one frame over either IP version.
func (w *wire) maxDatagram() int { return w.mtu - header.IPv6MinimumSize - header.UDPMinimumSize }

// receive hands each acceptable packet to deliver, until the frames end.
func (w *wire) receive(deliver func(packet)) error {
	frame := make([]byte, maxFrame)
	for {
		n, err := w.frames.Read(frame)
		if err != nil {
			return err
		}
		if p, ok := parseFrame(frame[:n]); ok {
			deliver(p)
		}
	}
}

// send queues an IP packet that the gateway built itself.
func (w *wire) send(ip []byte) {
	w.enqueue(stack.NewPacketBuffer(stack.PacketBufferOptions{Payload: buffer.MakeWithData(ip)}))
}

// enqueue takes over one reference to p.
func (w *wire) enqueue(p *stack.PacketBuffer) {
	size := int64(p.Size())
	if w.queuedBytes.Add(size) <= maxQueuedBytes {
		select {
		case w.queue <- p:
			return
		default:
		}
	}
	w.queuedBytes.Add(-size)
	p.DecRef()
}

func (w *wire) transmit(ctx context.Context) {
	frameBuf := make([]byte, header.EthernetMinimumSize, maxFrame)
	var pieces [][]byte
	for {
		select {
		case <-ctx.Done():
			return
		case p := <-w.queue:
			if p.GSOOptions.NeedsCsum {
				pieces = appendData(pieces[:0], p)
				w.writeSegments(frameBuf, p, pieces)
				clear(pieces)
			} else {
				w.writeWhole(frameBuf, p)
			}
			w.queuedBytes.Add(-int64(p.Size()))
			p.DecRef()
		}
	}
}

// writeWhole writes a packet that needs no segmentation. frameBuf has the length of an
// Ethernet header and the capacity of a frame.
func (w *wire) writeWhole(frameBuf []byte, p *stack.PacketBuffer) {
	frame := frameBuf
	for _, piece := range p.AsSlices() {
		frame = append(frame, piece...)
	}
	if writeEthernetHeader(frame, frame[len(frameBuf):]) {
		w.write(frame)
	}
}

// writeEthernetHeader fills in the header for the link that the IP packet is addressed to.
// It reports false if there is no such link.
func writeEthernetHeader(ethernet header.Ethernet, ip []byte) bool {
	var to tcpip.Address
	network := header.IPv4ProtocolNumber
	if header.IPVersion(ip) == header.IPv4Version {
		to = header.IPv4(ip).DestinationAddress()
	} else {
		network, to = header.IPv6ProtocolNumber, header.IPv6(ip).DestinationAddress()
	}
	link, ok := guest.LinkOf(addrOf(to))
	ethernet.Encode(&header.EthernetFields{
		SrcAddr: tcpip.LinkAddress(guest.GatewayLink.MAC()),
		DstAddr: tcpip.LinkAddress(link.MAC()),
		Type:    network,
	})
	return ok
}

// write drops a frame that cannot be written, as Ethernet is allowed to.
func (w *wire) write(frame []byte) (written bool) {
	for range fullSocketRetries {
		if _, err := w.frames.Write(frame); !errors.Is(err, syscall.ENOBUFS) {
			return err == nil
		}
		time.Sleep(fullSocketPause)
	}
	return false
}
