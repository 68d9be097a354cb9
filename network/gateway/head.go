package gateway

import (
	"errors"
	"io"
	"slices"

	"github.com/fend-dev/fend/netpolicy"
)

const (
	// Every connection may buffer shortHead bytes of head. Up to limits.longHeads of them at
	// once may buffer maxHead.
	shortHead    = 8 << 10
	maxHead      = 64 << 10
	minHeadSpace = 1 << 10
)

var (
	// errMalformed means that the stream is TLS or HTTP, but its host cannot be read with certainty.
	errMalformed = errors.New("malformed head")
	// errOtherProtocol means that the stream is neither TLS nor HTTP.
	errOtherProtocol = errors.New("neither TLS nor HTTP")
)

// A head reads the start of the guest's stream to find the hosts that it names: the server
// name of a TLS hello, or the Host of an HTTP request.
//
// While the protocol is unknown, bytes are forwarded before each wait for more, so that
// other protocols are not delayed. Once the stream is surely TLS or HTTP, bytes are held
// back. Either way, the bytes that complete a hello or a request head are forwarded only by
// flush, after the hosts have been checked.
type head struct {
	src       io.Reader
	dst       io.Writer
	longHeads semaphore
	// long is set while the head holds a slot of longHeads, and noLongSlot if it needed one
	// and none was free.
	long, noLongSlot bool

	buf []byte
	// buf[:parsed] has been parsed, and buf[:forwarded] has been written to dst.
	parsed, forwarded int
	holding           bool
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

func (h *head) maxSize() int {
	if h.long {
		return maxHead
	}
	return shortHead
}

// full reports whether buf has reached its limit. It first raises the limit if a slot of
// longHeads is free.
func (h *head) full() bool {
	if len(h.buf) == shortHead && !h.long {
		h.long = h.longHeads.tryAcquire()
		h.noLongSlot = h.noLongSlot || !h.long
	}
	return len(h.buf) >= h.maxSize()
}

func (h *head) release() {
	if h.long {
		h.longHeads.release()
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
	n, err := h.src.Read(h.buf[len(h.buf):min(cap(h.buf), h.maxSize())])
	h.buf = h.buf[:len(h.buf)+n]
	if n > 0 {
		return nil
	}
	return err
}

// flush forwards all that has been read.
func (h *head) flush() error {
	if h.forwarded == len(h.buf) {
		return nil
	}
	n, err := h.dst.Write(h.buf[h.forwarded:])
	h.forwarded += n
	return err
}
