package gateway

import (
	"errors"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Datagrams wait while their flow is decided and dialled. Past these bounds they are lost.
const (
	maxWaitingDatagrams = 128     // for each flow
	maxWaitingBytes     = 8 << 20 // for the sandbox
)

// A udpTable holds the queue of each UDP flow.
type udpTable struct {
	mu      sync.Mutex
	queues  map[Socket]chan []byte
	waiting int // bytes
}

// serveUDP handles one datagram. It does not block.
func (g *Gateway) serveUDP(s Socket, data []byte) {
	if g.datagrams.push(s, data) {
		return
	}
	if !g.udpFlows.tryAcquire() {
		g.refuseOverLimit(s, g.limits.tooManyUDPFlows())
		g.wire.send(unreachablePacket(s))
		return
	}
	queue := g.datagrams.add(s)
	g.datagrams.push(s, data)
	f := g.newFlow(s, false)
	g.spawn(func() {
		d := g.destinationOf(s.Remote)
		defer g.names.release(d.name)
		serverSide, err := g.connect(f.ctx, f, d)
		refused := err != nil || g.relayUDP(f, queue, serverSide)
		g.datagrams.remove(s)
		g.udpFlows.release()
		f.close(err)
		if refused {
			g.wire.send(unreachablePacket(s))
		}
	})
}

// relayUDP relays datagrams until the flow ends. It reports whether the flow was refused or
// aborted, as opposed to going idle.
func (g *Gateway) relayUDP(f *Flow, queue <-chan []byte, serverSide net.Conn) (refused bool) {
	idle := time.NewTimer(g.limits.udpIdle)
	defer idle.Stop()
	failed := make(chan struct{})
	defer func() {
		serverSide.Close()
		<-failed
	}()
	defer onDone(f.ctx, func() { serverSide.Close() })()
	g.spawn(func() {
		defer close(failed)
		// One byte more shows a datagram that does not fit.
		buf := make([]byte, g.wire.maxDatagram()+1)
		for {
			n, err := serverSide.Read(buf)
			if err != nil {
				return
			}
			if n < len(buf) {
				idle.Reset(g.limits.udpIdle)
				f.received.Add(int64(n))
				g.wire.send(udpPacket(f.Remote, f.Local, buf[:n]))
			}
		}
	})

	for f.ctx.Err() == nil {
		select {
		case data := <-queue:
			g.datagrams.taken(data)
			idle.Reset(g.limits.udpIdle)
			n, err := serverSide.Write(data)
			if errors.Is(err, syscall.ECONNREFUSED) {
				return true
			}
			f.sent.Add(int64(n))
		case <-f.ownerAlive.Done():
			if len(queue) == 0 {
				return f.ctx.Err() != nil
			}
		case <-idle.C:
			if len(queue) == 0 {
				return false
			}
		case <-failed:
			return true
		}
	}
	return true
}

func (t *udpTable) add(s Socket) <-chan []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.queues == nil {
		t.queues = map[Socket]chan []byte{}
	}
	t.queues[s] = make(chan []byte, maxWaitingDatagrams)
	return t.queues[s]
}

// push queues a copy of data if there is room, and reports whether s has a flow.
func (t *udpTable) push(s Socket, data []byte) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	queue, ok := t.queues[s]
	if ok && len(queue) < cap(queue) && t.waiting+len(data) <= maxWaitingBytes {
		t.waiting += len(data)
		queue <- slices.Clone(data)
	}
	return ok
}

func (t *udpTable) taken(data []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting -= len(data)
}

func (t *udpTable) remove(s Socket) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for queue := t.queues[s]; len(queue) > 0; {
		t.waiting -= len(<-queue)
	}
	delete(t.queues, s)
}
