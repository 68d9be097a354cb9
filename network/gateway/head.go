package gateway

import (
	"errors"
	"io"
	"slices"

	"github.com/fend-dev/fend/netpolicy"
)

const (
	// Any head may be as long as shortHead, and a few at once as long as maxHead.
	shortHead    = 8 << 10
	maxHead      = 64 << 10
	minHeadSpace = 1 << 10
)

var (
	// errMalformed is for TLS or HTTP whose host cannot be told for certain.
	errMalformed = errors.New("malformed head")
	// errOtherProtocol is for a stream that has turned out to be neither.
	errOtherProtocol = errors.New("neither TLS nor HTTP")
)

// A head is the start of the guest's stream, read to find the hosts it names.
//
// While the bytes could be any protocol's they are passed on before each wait
// for more, so nothing is delayed. From the moment they are surely TLS or HTTP
// they are held. Either way, those that complete a hello or a request stay here
// until flush.
type head struct {
	src       io.Reader
	dst       io.Writer
	longHeads slots
	// long says that the head has one of longHeads, and crowded that there was none for it.
	long, crowded bool

	buf []byte
	// buf[:parsed] has been understood, and buf[:passed] has gone to dst.
	parsed, passed int
	holding        bool
	// overflowed is set once the start of buf has been dropped.
	overflowed bool
}

// hosts returns the calls that the stream names, which may be none. port is the connection's.
func (h *head) hosts(port uint16) ([]netpolicy.Call, error) {
	var calls []netpolicy.Call
	first, err := h.peek(1)
	switch {
	case err != nil:
	case isHandshakeRecord(first[0]):
		calls, err = h.readTLS(port)
	default:
		calls, err = h.readHTTP(port)
	}
	ended := errors.Is(err, io.EOF)
	switch {
	case ended && h.holding:
		return nil, errMalformed
	case ended, errors.Is(err, errOtherProtocol):
		return nil, nil
	}
	return calls, err
}

// peek returns the next n bytes, which stay valid until the next read.
func (h *head) peek(n int) ([]byte, error) {
	for len(h.buf) < h.parsed+n {
		if err := h.fill(); err != nil {
			return nil, err
		}
	}
	return h.buf[h.parsed : h.parsed+n], nil
}

func (h *head) take(n int) ([]byte, error) {
	b, err := h.peek(n)
	h.parsed += len(b)
	return b, err
}

func (h *head) room() int {
	if h.long {
		return maxHead
	}
	return shortHead
}

// full reports whether buf can take no more, after making room if it may.
func (h *head) full() bool {
	if len(h.buf) == shortHead && !h.long {
		h.long = h.longHeads.tryTake()
		h.crowded = h.crowded || !h.long
	}
	return len(h.buf) >= h.room()
}

func (h *head) release() {
	if h.long {
		h.longHeads.give()
	}
}

// fill waits for more bytes.
func (h *head) fill() error {
	if h.full() {
		return errMalformed
	}
	if !h.holding {
		if err := h.flush(); err != nil {
			return err
		}
	}
	h.buf = slices.Grow(h.buf, minHeadSpace)
	n, err := h.src.Read(h.buf[len(h.buf):min(cap(h.buf), h.room())])
	h.buf = h.buf[:len(h.buf)+n]
	if n > 0 {
		return nil
	}
	return err
}

// flush passes on all that has been read.
func (h *head) flush() error {
	if h.passed == len(h.buf) {
		return nil
	}
	n, err := h.dst.Write(h.buf[h.passed:])
	h.passed += n
	return err
}
