package gateway

import (
	"sync"

	"github.com/fend-dev/fend/api/guest"
)

// Each direction of a connection starts with small buffers, and gets larger ones
// as it moves data, while the sandbox has some left. That bounds what a guest can
// hold by neither reading nor letting its servers read.
const (
	smallSocketBuffer = 16 << 10
	busySocketBuffer  = 128 << 10
	bulkSocketBuffer  = 1 << 20

	// A stream gets a busy or a bulk buffer after it has moved this many bytes.
	busyAfter = 4 << 10
	bulkAfter = 64 << 10

	copyBuffer = 8 << 10
	// bulkCopyBuffer holds the data of one full segmentBatch. The 52 bytes are each segment's
	// IPv4 header and its TCP header with timestamps.
	bulkCopyBuffer = maxBatchSegments * (guest.MTU - 52)
)

var (
	copyBuffers = sync.Pool{New: func() any { return new([copyBuffer]byte) }}
	bulkBuffers = sync.Pool{New: func() any { return new([bulkCopyBuffer]byte) }}
)

// A bufferQuota tracks which of the sandbox's limited larger buffers one direction of a
// connection has.
type bufferQuota struct {
	busy, bulk semaphore

	mu    sync.Mutex
	moved int
	// pool is the semaphore of which this stream holds a slot: busy, bulk or nil.
	pool     semaphore
	released bool
}

// add counts n more bytes, and returns the size that the socket's buffer may now have.
func (a *bufferQuota) add(n int) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch a.moved = min(a.moved+n, bulkAfter); {
	case a.released || a.pool == a.bulk:
	case a.moved == bulkAfter && a.bulk.tryAcquire():
		a.switchPool(a.bulk)
	case a.moved >= busyAfter && a.pool == nil && a.busy.tryAcquire():
		a.switchPool(a.busy)
	}
	switch a.pool {
	case a.bulk:
		return bulkSocketBuffer
	case a.busy:
		return busySocketBuffer
	}
	return smallSocketBuffer
}

func (a *bufferQuota) isBulk() bool { return a.add(0) == bulkSocketBuffer }

func (a *bufferQuota) switchPool(next semaphore) {
	if a.pool != nil {
		a.pool.release()
	}
	a.pool = next
}

// release returns the slot. Call it only once the socket is closed, because a socket may
// still hold data after the copying has ended.
func (a *bufferQuota) release() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.switchPool(nil)
	a.released = true
}
