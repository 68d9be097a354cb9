package gateway

import (
	"cmp"
	"sync"

	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
)

// synGeneration is how many SYNs are remembered at least, and half of the most.
const synGeneration = 4096

// recentSYNs tells a new call from the repetition of one that was refused. A guest
// repeats its SYN after a second, and that may cross the reset. Its socket is gone
// by then, so it would count as another call, of an unknown owner.
type recentSYNs struct {
	mu         sync.Mutex
	young, old map[stack.TransportEndpointID]*syn
}

type syn struct {
	sequence uint32
	refused  bool
}

func (r *recentSYNs) find(id stack.TransportEndpointID) *syn {
	return cmp.Or(r.young[id], r.old[id])
}

// forward is for a packet that belongs to no connection. The stack resets one that it does not take.
func (r *recentSYNs) forward(to *tcp.Forwarder, id stack.TransportEndpointID, p *stack.PacketBuffer) bool {
	segment := header.TCP(p.TransportHeader().Slice())
	if !segment.Flags().Contains(header.TCPFlagSyn) {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if seen := r.find(id); seen != nil && seen.sequence == segment.SequenceNumber() {
		return !seen.refused && to.HandlePacket(id, p)
	}
	if r.young == nil || len(r.young) == synGeneration {
		r.young, r.old = map[stack.TransportEndpointID]*syn{}, r.young
	}
	r.young[id] = &syn{sequence: segment.SequenceNumber()}
	return to.HandlePacket(id, p)
}

// refuse answers req with a reset.
func (r *recentSYNs) refuse(req *tcp.ForwarderRequest) {
	r.mu.Lock()
	if seen := r.find(req.ID()); seen != nil {
		seen.refused = true
	}
	r.mu.Unlock()
	req.Complete(true)
}
