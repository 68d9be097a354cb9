//go:build linux

package vhostuser

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// Requests of the front end.
const (
	getFeatures  = 1
	setFeatures  = 2
	setOwner     = 3
	resetOwner   = 4
	setMemTable  = 5
	setVringNum  = 8
	setVringAddr = 9
	setVringBase = 10
	getVringBase = 11
	setVringKick = 12
	setVringCall = 13
	setVringErr  = 14

	getProtocolFeatures = 15
	setProtocolFeatures = 16
	setVringEnable      = 18
)

const (
	// Indirect descriptors, protocol features and virtio 1.0. The list of
	// protocol features is empty, but QEMU 7 maps no memory without one.
	features = 1<<28 | 1<<30 | 1<<32

	headerSize = 12
	replyFlags = 1 | 1<<2 // version 1, reply
	maxPayload = 8 + maxRegions*regionSize
)

// Both ends of every supported pair of host and guest are little-endian.
var le = binary.LittleEndian

// A Handler answers the request in the guest's buffers in, by filling out, and
// returns the number of bytes it wrote. Several calls run at once. The guest
// can change the buffers at any moment, and they are invalid after the call.
type Handler func(in, out [][]byte) int

type device struct {
	conn   *net.UnixConn
	memory memory
	queues []queue
}

// Serve runs a device with the given number of queues until the front end
// hangs up, which is not an error, or it or the guest breaks the protocol.
func Serve(conn *net.UnixConn, queues int, handle Handler) error {
	faults := make(chan error, 1)
	fail := func(err error) {
		select {
		case faults <- err:
			_ = conn.CloseRead() // wakes the loop below
		default:
		}
	}
	d := &device{conn: conn, queues: make([]queue, queues)}
	for i := range d.queues {
		d.queues[i] = queue{handle: handle, fail: fail}
	}
	defer d.close()

	var err error
	for err == nil {
		err = d.serveMessage()
	}
	select {
	case err = <-faults:
	default:
	}
	if errors.Is(err, io.EOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE) {
		return nil
	}
	return err
}

func (d *device) close() {
	for i := range d.queues {
		d.queues[i].stop()
		replace(&d.queues[i].kick, nil)
		replace(&d.queues[i].call, nil)
	}
	d.memory.unmap()
}

type message struct {
	request uint32
	// payload is padded with zeros, so that a short one needs no check of its own.
	payload [maxPayload]byte
	files   []*os.File
}

// takeFile returns the message's descriptor, or nil if it has none.
func (m *message) takeFile() *os.File {
	if len(m.files) == 0 {
		return nil
	}
	file := m.files[0]
	m.files = m.files[1:]
	return file
}

// serveMessage applies one message while every queue is stopped, so that queues never see
// their memory or descriptors change.
func (d *device) serveMessage() error {
	var m message
	defer func() {
		for _, file := range m.files {
			_ = file.Close()
		}
	}()
	if err := d.receive(&m); err != nil {
		return err
	}
	for i := range d.queues {
		d.queues[i].stop()
	}
	if err := d.apply(&m); err != nil {
		return fmt.Errorf("vhost-user request %d: %w", m.request, err)
	}
	for i := range d.queues {
		if err := d.queues[i].start(d.memory); err != nil {
			return fmt.Errorf("start queue %d: %w", i, err)
		}
	}
	return nil
}

func (d *device) receive(m *message) error {
	var header [headerSize]byte
	control := make([]byte, unix.CmsgSpace(4*maxRegions))
	n, controlLen, _, _, err := d.conn.ReadMsgUnix(header[:], control)
	if err != nil {
		return err
	}
	attachments, err := unix.ParseSocketControlMessage(control[:controlLen])
	if err != nil {
		return err
	}
	for _, attachment := range attachments {
		fds, err := unix.ParseUnixRights(&attachment)
		if err != nil {
			return err
		}
		for _, fd := range fds {
			// QEMU's event descriptors are non-blocking, so deadlines work on them.
			m.files = append(m.files, os.NewFile(uintptr(fd), "vhost-user"))
		}
	}
	if _, err := io.ReadFull(d.conn, header[n:]); err != nil {
		return err
	}
	m.request = le.Uint32(header[:])
	size := le.Uint32(header[8:])
	if size > maxPayload {
		return fmt.Errorf("vhost-user request %d has %d bytes", m.request, size)
	}
	_, err = io.ReadFull(d.conn, m.payload[:size])
	return err
}

func (d *device) apply(m *message) (err error) {
	switch m.request {
	case getFeatures:
		return d.reply(m, features)
	case getProtocolFeatures:
		return d.reply(m, 0)
	case setFeatures, setProtocolFeatures, setOwner, resetOwner, setVringErr:
		return nil
	case setVringEnable:
		// A ring runs from its kick descriptor's arrival until getVringBase.
		return nil
	case setMemTable:
		d.memory.unmap()
		d.memory, err = mapMemory(m.payload[8:], m.files)
		return err
	}

	index := int(m.payload[0])
	if index >= len(d.queues) {
		return fmt.Errorf("no queue %d", index)
	}
	q := &d.queues[index]
	switch m.request {
	case setVringNum:
		q.size = le.Uint32(m.payload[4:])
	case setVringAddr:
		q.tableAt, q.usedAt, q.availableAt = le.Uint64(m.payload[8:]), le.Uint64(m.payload[16:]), le.Uint64(m.payload[24:])
	case setVringBase:
		q.next = le.Uint16(m.payload[4:])
	case getVringBase:
		replace(&q.kick, nil)
		return d.reply(m, uint64(index)|uint64(q.next)<<32)
	case setVringKick:
		replace(&q.kick, m.takeFile())
	case setVringCall:
		replace(&q.call, m.takeFile())
		q.interrupt() // the last one may have gone to the old descriptor
	default:
		return errors.ErrUnsupported
	}
	return nil
}

func (d *device) reply(to *message, value uint64) error {
	b := le.AppendUint32(nil, to.request)
	b = le.AppendUint32(b, replyFlags)
	b = le.AppendUint32(b, 8)
	_, err := d.conn.Write(le.AppendUint64(b, value))
	return err
}

func replace(slot **os.File, file *os.File) {
	if *slot != nil {
		_ = (*slot).Close()
	}
	*slot = file
}
