package localrpc

import (
	"math/bits"
	"sync"
)

// The sizes of pooled buffers are powers of two, and these are their exponents. The largest
// holds a full chunk of a stream. Larger messages are rare, so their buffers are not kept.
const (
	smallestPooled = 10
	largestPooled  = 18
)

// pool replaces gRPC's buffer pool, which has no size between 32 KB and 1 MB, and clears the
// whole buffer for each message. Clearing is needless, since gRPC fills a buffer before it reads it.
type pool [largestPooled + 1]sync.Pool

var buffers pool

// sizeClass returns the exponent of the smallest buffer that holds size bytes.
func sizeClass(size int) int { return max(bits.Len(uint(max(size, 1)-1)), smallestPooled) }

func (p *pool) Get(size int) *[]byte {
	class := sizeClass(size)
	if class > largestPooled {
		return new(make([]byte, size))
	}
	buffer, ok := p[class].Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, 1<<class))
	}
	*buffer = (*buffer)[:size]
	return buffer
}

func (p *pool) Put(buffer *[]byte) {
	if class := sizeClass(cap(*buffer)); class <= largestPooled && cap(*buffer) == 1<<class {
		p[class].Put(buffer)
	}
}
