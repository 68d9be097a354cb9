package gateway

import (
	"context"
	"net/netip"

	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/panics"
)

// serveTCP handles one SYN. The guest gets no answer until the host's side is
// connected, and its retransmissions are ignored until then.
func (g *Gateway) serveTCP(req *tcp.ForwarderRequest) {
	id := req.ID()
	if id.LocalPort == 0 || !g.beginWork() {
		g.syns.refuse(req)
		return
	}
	defer g.work.Done()
	defer panics.Recover(g.ctx)
	s := Socket{
		Protocol: "tcp",
		Local:    netip.AddrPortFrom(addrOf(id.RemoteAddress), id.RemotePort),
		Remote:   netip.AddrPortFrom(addrOf(id.LocalAddress), id.LocalPort),
	}
	s.Link, _ = guest.LinkOf(s.Local.Addr())

	if !g.connections.tryAcquire() {
		g.refuseOverLimit(s, tooMany(g.limits.connections, facts.TCPConnections))
		g.syns.refuse(req)
		return
	}
	defer g.connections.release()
	if s.Remote.Port() == dnsPort {
		g.serveDNSStream(s, req)
		return
	}
	if !g.pending.add(s.Remote, g.limits.pendingTo) {
		g.refuseOverLimit(s, tooMany(g.limits.pendingTo, facts.PendingConnections))
		g.syns.refuse(req)
		return
	}

	d := g.destinationOf(s.Remote)
	defer g.names.release(d.name)
	panics.Simulate("gateway", d.call.Target())
	f := g.newFlow(s, false)
	serverSide, err := g.connect(f.ownerAlive, f, d)
	g.pending.remove(s.Remote)
	if err != nil {
		f.close(err)
		g.syns.refuse(req)
		return
	}
	guestSide, err := g.accept(f.ctx, req)
	if err != nil {
		serverSide.Close()
	} else {
		g.serveFlow(f, d.call, guestSide, serverSide)
	}
	f.close(err)
}

// onDone is [context.AfterFunc] with a stop that waits for a running f.
func onDone(ctx context.Context, f func()) (stop func()) {
	finished := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		defer close(finished)
		defer panics.Recover(ctx)
		f()
	})
	return func() {
		if !cancel() {
			<-finished
		}
	}
}
