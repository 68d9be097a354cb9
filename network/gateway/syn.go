package gateway

import (
	"cmp"
	"sync"

	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
)

// synGeneration is the size of each of the two maps in recentSYNs.
const synGeneration = 4096

// recentSYNs recognizes a retransmitted SYN of a call that was already refused. The guest
// retransmits after a second, which may cross the reset on its way. Without this the SYN
// would count as a second call, with an unknown owner because its socket is gone.
type recentSYNs struct {
	mu                sync.Mutex
	current, previous map[stack.TransportEndpointID]*syn
}

type syn struct {
	sequence uint32
	refused  bool
}

func (r *recentSYNs) find(id stack.TransportEndpointID) *syn {
	return cmp.Or(r.current[id], r.previous[id])
}

// forward handles a packet that belongs to no connection. If it reports false, the stack
// answers with a reset.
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
	if r.current == nil || len(r.current) == synGeneration {
		r.current, r.previous = map[stack.TransportEndpointID]*syn{}, r.current
	}
	r.current[id] = &syn{sequence: segment.SequenceNumber()}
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
