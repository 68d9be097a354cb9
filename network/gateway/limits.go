package gateway

import (
	"net/netip"
	"sync"
	"time"

	"github.com/fend-dev/fend/internal/facts"
)

// limits bound what one guest can take of the helper's memory and descriptors.
type limits struct {
	connections int // TCP, open or pending
	pendingTo   int // TCP, pending to one address and port: a stalled host leaves room for others
	intercepted int // far fewer, as each has TLS and HTTP buffers
	longHeads   int
	udpFlows    int // with the DNS questions that wait for the host
	udpIdle     time.Duration
	names       int
	lookups     int // leaves most of the host's resolver threads to other sandboxes
	extraDials  int // attempts beyond one for each connection

	busyStreams, bulkStreams int
}

var defaultLimits = limits{
	connections: 4096, pendingTo: 2048, intercepted: 512, longHeads: 256,
	udpFlows: 1024, udpIdle: time.Minute, names: 16384, lookups: 128, extraDials: 512,
	busyStreams: 512, bulkStreams: 48,
}

// tooMany is the refusal of a call that would be one more than limit.
func tooMany(limit int, of facts.Resource) Refusal {
	return Refusal{Reason: reasonLimit, Limit: facts.TooManyAtOnce{Max: limit, Of: of}}
}

func (l limits) tooManyUDPFlows() Refusal { return tooMany(l.udpFlows, facts.UDPFlows) }

// A semaphore limits how many of something are in use at once.
type semaphore chan struct{}

func (s semaphore) tryAcquire() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s semaphore) release() { <-s }

// pendingCounts counts the connections that wait for each destination.
type pendingCounts struct {
	mu sync.Mutex
	to map[netip.AddrPort]int
}

func (p *pendingCounts) add(to netip.AddrPort, limit int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.to[to] >= limit {
		return false
	}
	if p.to == nil {
		p.to = map[netip.AddrPort]int{}
	}
	p.to[to]++
	return true
}

func (p *pendingCounts) remove(to netip.AddrPort) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.to[to]--; p.to[to] == 0 {
		delete(p.to, to)
	}
}
