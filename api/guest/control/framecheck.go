package control

import (
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync/atomic"
)

// The parts of yamux's framing that a frameChecker reads.
const (
	headerSize = 12

	typeData         = 0
	typeWindowUpdate = 1
	flagSYN          = 1

	// The helper's two streams.
	agentStream, portsStream = 1, 3
)

// A frameChecker checks the yamux frames that the helper reads, and ends the stream at the
// first one that a correct agent would not send. Without it, a hostile agent could exhaust
// the helper's memory with pings: yamux answers each from a new goroutine, which blocks
// while the agent does not read.
type frameChecker struct {
	io.ReadWriteCloser
	// header is what has been read of the next frame's header. body is how many bytes remain
	// of the current frame.
	header    []byte
	body      int
	violation atomic.Pointer[error]
}

func (s *frameChecker) Read(p []byte) (int, error) {
	n, err := s.ReadWriteCloser.Read(p)
	for rest := p[:n]; len(rest) > 0; {
		skipped := min(s.body, len(rest))
		s.body, rest = s.body-skipped, rest[skipped:]
		taken := min(headerSize-len(s.header), len(rest))
		s.header, rest = append(s.header, rest[:taken]...), rest[taken:]
		if len(s.header) < headerSize {
			break
		}
		var fault string
		if s.body, fault = checkHeader(s.header); fault != "" {
			violation := fmt.Errorf("the agent broke the rules of the control stream: it %s", fault)
			s.violation.Store(&violation)
			return 0, violation
		}
		s.header = s.header[:0]
	}
	return n, err
}

// checkHeader returns the size of the frame's body, or what is wrong with it.
func checkHeader(header []byte) (body int, fault string) {
	version, kind, flags := header[0], header[1], binary.BigEndian.Uint16(header[2:])
	stream, length := binary.BigEndian.Uint32(header[4:]), binary.BigEndian.Uint32(header[8:])
	switch {
	case version != 0 || (kind != typeData && kind != typeWindowUpdate):
		return 0, "sent a frame of a kind that is not used"
	case flags&flagSYN != 0 || (stream != agentStream && stream != portsStream):
		return 0, "used a stream of its own"
	case kind == typeWindowUpdate:
		return 0, ""
	case length > muxWindow:
		return 0, "sent an oversized frame"
	}
	return int(length), ""
}

// checkedConn is a yamux stream whose reads return a protocol violation, where yamux would
// only report the end of the stream.
type checkedConn struct {
	net.Conn
	checker *frameChecker
}

func (c checkedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if violation := c.checker.violation.Load(); violation != nil {
		return n, *violation
	}
	return n, err
}
