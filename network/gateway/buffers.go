package gateway

import (
	"sync"

	"github.com/fend-dev/fend/api/guest"
)

// Each direction of a connection starts with small buffers, and gets larger ones
// as it moves data, while the sandbox has some left. That bounds what a guest can
// hold by neither reading nor letting its servers read.
const (
	leanSocketBuffer = 16 << 10
	busySocketBuffer = 128 << 10
	bulkSocketBuffer = 1 << 20

	// A stream is busy, or bulk, once it has moved so many bytes.
	busyAfter = 4 << 10
	bulkAfter = 64 << 10

	copyBuffer = 8 << 10
	// A burst of full segments, after the IPv4 header and TCP's with its timestamps.
	bulkCopyBuffer = maxJoined * (guest.MTU - 52)
)

var (
	copyBuffers = sync.Pool{New: func() any { return new([copyBuffer]byte) }}
	bulkBuffers = sync.Pool{New: func() any { return new([bulkCopyBuffer]byte) }}
)

// An allowance is one direction's share of the sandbox's larger buffers.
type allowance struct {
	busy, bulk slots

	mu    sync.Mutex
	moved int
	// held is nil, busy or bulk.
	held     slots
	released bool
}

// add counts n more bytes, and returns the size that the socket's buffer may now have.
func (a *allowance) add(n int) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch a.moved = min(a.moved+n, bulkAfter); {
	case a.released || a.held == a.bulk:
	case a.moved == bulkAfter && a.bulk.tryTake():
		a.hold(a.bulk)
	case a.moved >= busyAfter && a.held == nil && a.busy.tryTake():
		a.hold(a.busy)
	}
	switch a.held {
	case a.bulk:
		return bulkSocketBuffer
	case a.busy:
		return busySocketBuffer
	}
	return leanSocketBuffer
}

func (a *allowance) isBulk() bool { return a.add(0) == bulkSocketBuffer }

func (a *allowance) hold(next slots) {
	if a.held != nil {
		a.held.give()
	}
	a.held = next
}

// release is for when the socket is gone. Until then it may hold data, though the copying has ended.
func (a *allowance) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.hold(nil)
	a.released = true
}
