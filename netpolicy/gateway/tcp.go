package gateway

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"time"

	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/header"
	"gvisor.dev/gvisor/pkg/tcpip/stack"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
	"gvisor.dev/gvisor/pkg/waiter"

	"github.com/fend-dev/fend/api/guest"
)

const (
	handshakeTimeout = 30 * time.Second
	// The guest forgets a closed socket without a word. Probes find that out.
	halfClosedProbe = 30 * time.Second

	maxWaitingWrites = 256
)

var errHandshake = errors.New("the guest gave up the connection")

// serveTCP handles one SYN. The guest gets no answer until the host's side is
// connected, and its retransmissions are ignored until then.
func (g *Gateway) serveTCP(req *tcp.ForwarderRequest) {
	id := req.ID()
	if id.LocalPort == 0 || !g.enter() {
		req.Complete(true)
		return
	}
	defer g.work.Done()
	s := Socket{
		Protocol: "tcp",
		Local:    netip.AddrPortFrom(addrOf(id.RemoteAddress), id.RemotePort),
		Remote:   netip.AddrPortFrom(addrOf(id.LocalAddress), id.LocalPort),
	}
	s.Link, _ = guest.LinkOf(s.Local.Addr())

	if !g.connections.tryTake() {
		g.turnAway(s)
		req.Complete(true)
		return
	}
	defer g.connections.give()
	if s.Remote.Port() == dnsPort {
		g.serveDNSStream(s, req)
		return
	}
	if !g.pending.add(s.Remote, g.limits.pendingTo) {
		g.turnAway(s)
		req.Complete(true)
		return
	}

	d := g.destinationOf(s.Remote)
	defer g.names.release(d.name)
	f := g.newFlow(s, false)
	outside, err := g.connect(f.owned, f, d)
	g.pending.remove(s.Remote)
	if err != nil {
		f.close(err)
		req.Complete(true)
		return
	}
	inside, err := g.accept(f.ctx, req)
	if err != nil {
		outside.Close()
	} else {
		g.carry(f, d.call, inside, outside)
	}
	f.close(err)
}

// A guestConn is the gateway's end of a TCP connection with the guest.
type guestConn struct {
	*gonet.TCPConn
	endpoint tcpip.Endpoint
	// gone is done once the connection is reset, or closed and acknowledged both ways.
	gone context.Context
	// sendBuffer is the most that may wait for the guest. It is the writer's alone.
	sendBuffer int
	// unread was looked at, and is yet to be read. It is the reader's alone.
	unread []byte
}

// accept completes the handshake with the guest, and with it req.
func (g *Gateway) accept(ctx context.Context, req *tcp.ForwarderRequest) (*guestConn, error) {
	gone, hangUp := context.WithCancel(context.Background())
	var events waiter.Queue
	events.EventRegister(new(waiter.NewFunctionEntry(waiter.EventHUp, func(waiter.EventMask) { hangUp() })))

	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	id, returned := req.ID(), make(chan struct{})
	stop := onDone(ctx, func() { g.abortHandshake(id, returned) })
	endpoint, err := req.CreateEndpoint(&events)
	close(returned)
	stop()
	req.Complete(err != nil)
	if err != nil {
		return nil, errHandshake
	}
	// Setting the sizes also stops the stack from growing them without a bound for the sandbox.
	endpoint.SocketOptions().SetSendBufferSize(socketBuffer, true)
	endpoint.SocketOptions().SetReceiveBufferSize(socketBuffer, true)
	return &guestConn{TCPConn: gonet.NewTCPConn(&events, endpoint), endpoint: endpoint, gone: gone, sendBuffer: socketBuffer}, nil
}

// abortHandshake interrupts CreateEndpoint, which would wait minutes for a guest
// that has gone silent. It retries, since the endpoint may not exist yet.
func (g *Gateway) abortHandshake(id stack.TransportEndpointID, returned <-chan struct{}) {
	network := header.IPv6ProtocolNumber
	if id.LocalAddress.Len() == header.IPv4AddressSize {
		network = header.IPv4ProtocolNumber
	}
	for {
		select {
		case <-returned:
			return
		case <-time.After(10 * time.Millisecond):
		}
		if endpoint := g.stack.FindTransportEndpoint(network, tcp.ProtocolNumber, id, nicID); endpoint != nil {
			endpoint.Abort()
		}
	}
}

// Write lets less wait for the guest when p is small. The stack counts only
// bytes, and keeps each write in a structure far larger than a tiny one.
func (c *guestConn) Write(p []byte) (int, error) {
	c.endpoint.SocketOptions().SetSendBufferSize(int64(min(len(p)*maxWaitingWrites, c.sendBuffer)), false)
	return c.TCPConn.Write(p)
}

// reset frees the connection, and resets it unless it has ended.
func (c *guestConn) reset() {
	c.endpoint.Abort()
	c.endpoint.Close()
}

// awaitEnd is for a connection that the guest has closed its half of. It returns
// once the guest has acknowledged the end of ours, or has forgotten the connection.
func (c *guestConn) awaitEnd(ctx context.Context) {
	_ = c.endpoint.SetSockOpt(new(tcpip.KeepaliveIdleOption(halfClosedProbe))) // cannot fail
	c.endpoint.SocketOptions().SetKeepAlive(true)
	// Once it has had to send its FIN twice, the stack loses track of the guest's,
	// and waits for it in FIN-WAIT-2 without raising any event.
	for pause := 100 * time.Millisecond; tcp.EndpointState(c.endpoint.State()) != tcp.StateFinWait2; pause = min(2*pause, 5*time.Second) {
		select {
		case <-c.gone.Done():
			return
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// onDone is [context.AfterFunc] with a stop that waits for a running f.
func onDone(ctx context.Context, f func()) (stop func()) {
	finished := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(finished)
		f()
	})
	return func() {
		if !cancel() {
			<-finished
		}
	}
}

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
