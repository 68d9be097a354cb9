//go:build linux

package vhostuser

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"
)

const (
	descriptorSize = 16
	flagNext       = 1
	flagWrite      = 2
	flagIndirect   = 4

	flagNoInterrupt = 1

	// Bounds on what a guest can make the host hold.
	maxQueueSize    = 1024
	maxDescriptors  = 1024
	maxRequestBytes = 4 << 20
	maxInFlight     = 16
)

// A queue is a split virtqueue.
type queue struct {
	handle Handler
	fail   func(error)

	size                         uint32
	tableAt, availableAt, usedAt uint64
	kick, call                   *os.File
	// next counts the requests taken from the available ring.
	next uint16

	memory                 memory
	table, available, used []byte
	running                sync.WaitGroup

	usedMu   sync.Mutex
	answered uint16
}

// head returns a ring's first 32-bit word, which has the flags in its low half and the index
// in its high half.
func head(ring []byte) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(&ring[0])) }

// start serves the queue, if it has been set up, until stop.
func (q *queue) start(m memory) error {
	if q.kick == nil {
		return nil
	}
	if q.size == 0 || q.size > maxQueueSize {
		return fmt.Errorf("a queue of %d entries", q.size)
	}
	size := uint64(q.size)
	var errs [4]error
	q.table, errs[0] = m.ring(q.tableAt, descriptorSize*size)
	q.available, errs[1] = m.ring(q.availableAt, 4+2*size)
	q.used, errs[2] = m.ring(q.usedAt, 4+8*size)
	errs[3] = q.kick.SetReadDeadline(time.Time{})
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	q.memory = m
	q.answered = uint16(head(q.used).Load() >> 16)
	q.running.Go(func() {
		if err := q.serve(); !errors.Is(err, os.ErrDeadlineExceeded) {
			q.fail(err)
		}
	})
	return nil
}

// stop returns once every request that was taken has been answered.
func (q *queue) stop() {
	if q.kick != nil {
		_ = q.kick.SetReadDeadline(time.Unix(1, 0)) // start has shown that it can be set
	}
	q.running.Wait()
}

func (q *queue) serve() error {
	slots := make(chan struct{}, maxInFlight)
	var count [8]byte
	for {
		// A request that arrives after this load comes with a new kick, so none is missed.
		for last := uint16(head(q.available).Load() >> 16); q.next != last; q.next++ {
			first := le.Uint16(q.available[4+2*(uint32(q.next)%q.size):])
			in, out, err := q.buffers(first)
			if err != nil {
				return fmt.Errorf("the guest sent a malformed request: %w", err)
			}
			slots <- struct{}{}
			q.running.Go(func() {
				q.answer(first, q.handle(in, out))
				<-slots
			})
		}
		if _, err := q.kick.Read(count[:]); err != nil {
			return err
		}
	}
}

// buffers follows a chain of descriptors, reading each field once.
func (q *queue) buffers(first uint16) (in, out [][]byte, err error) {
	table, index, total := q.table, int(first), uint64(0)
	for range maxDescriptors {
		if (index+1)*descriptorSize > len(table) {
			return nil, nil, errors.New("a descriptor is outside its table")
		}
		d := table[index*descriptorSize:]
		address, size, flags := le.Uint64(d), uint64(le.Uint32(d[8:])), le.Uint16(d[12:])
		if flags&flagIndirect != 0 {
			table, index = q.memory.atGuest(address, size), 0
			continue
		}
		if total += size; total > maxRequestBytes {
			return nil, nil, errors.New("its buffers are too large")
		}
		for size > 0 {
			b := q.memory.atGuest(address, size)
			switch {
			case b == nil:
				return nil, nil, errors.New("a buffer is outside the guest's memory")
			case flags&flagWrite != 0:
				out = append(out, b)
			default:
				in = append(in, b)
			}
			address, size = address+uint64(len(b)), size-uint64(len(b))
		}
		if flags&flagNext == 0 {
			return in, out, nil
		}
		index = int(le.Uint16(d[14:]))
	}
	return nil, nil, errors.New("its chain of descriptors is too long")
}

func (q *queue) answer(first uint16, written int) {
	q.usedMu.Lock()
	entry := q.used[4+8*(uint32(q.answered)%q.size):]
	le.PutUint32(entry, uint32(first))
	le.PutUint32(entry[4:], uint32(written))
	q.answered++
	head(q.used).Store(uint32(q.answered) << 16)
	q.usedMu.Unlock()

	if head(q.available).Load()&flagNoInterrupt == 0 {
		q.interrupt()
	}
}

func (q *queue) interrupt() {
	if q.call != nil {
		_, _ = q.call.Write([]byte{1, 0, 0, 0, 0, 0, 0, 0}) // an event counter takes any small write
	}
}
