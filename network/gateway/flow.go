package gateway

import (
	"context"
	"errors"
	"net/netip"
	"sync/atomic"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/netpolicy"
)

// A Socket is one end of a flow, as the guest sees it.
type Socket struct {
	Link guest.Link
	// Protocol is "tcp" or "udp".
	Protocol string
	// Local is the guest's own address. Remote is synthetic for a call by name.
	Local, Remote netip.AddrPort
}

// A Supervisor decides whether one [Flow] may connect, and is told how it went. Its methods
// are called one at a time, and may wait until ctx is done.
type Supervisor interface {
	// Permit is asked first about the flow's destination, and later about each
	// other host that a TLS hello or HTTP request in it names. The guest's
	// socket lives until it returns.
	Permit(ctx context.Context, call netpolicy.Call) bool
	// Screen returns those of the destination's addresses that may be dialled. If proxied is
	// set it must return all or none, because the proxy picks the address.
	Screen(ctx context.Context, addrs []netip.Addr, proxied bool) []netip.Addr
	// Refused reports a call that the gateway itself refused, such as one over a limit.
	Refused(ctx context.Context, call netpolicy.Call, why Refusal)
	// Upstream returns the host network through which a permitted flow connects.
	Upstream() Upstream
	// Opened is called before the guest learns that the call went through. The
	// address is invalid for a DNS question, and behind a proxy.
	Opened(ctx context.Context, addr netip.Addr)
	// Closed is called last, and always. err says why a permitted call did not go through.
	Closed(err error)
}

// A Refusal says why the gateway itself turns a call down.
type Refusal struct {
	Reason string
	// Limit is the limit that was reached, if that is the reason. Otherwise it is zero.
	Limit facts.TooManyAtOnce
}

// The reasons for which the gateway itself refuses a call.
const (
	reasonLimit     = "too many connections"
	reasonInternal  = "address inside the sandbox"
	reasonMalformed = "unreadable TLS hello or HTTP head"
)

// errBlocked ends a flow whose supervisor already knows why.
var errBlocked = errors.New("blocked")

// A Flow is a TCP connection, the datagrams between two UDP ports, or a DNS
// question that only the host can answer. Its methods never block.
type Flow struct {
	Socket
	// DNS marks a DNS question.
	DNS bool

	supervisor     Supervisor
	sent, received atomic.Int64
	// dialled is the server's address. It is the zero value behind a proxy.
	dialled netip.Addr

	ctx context.Context
	// ownerAlive is done when ctx is, and also once the process that owns the socket has exited.
	ownerAlive       context.Context
	abort, ownerGone context.CancelFunc
}

func (g *Gateway) newFlow(s Socket, dns bool) *Flow {
	f := &Flow{Socket: s, DNS: dns}
	f.ctx, f.abort = context.WithCancel(g.ctx)
	f.ownerAlive, f.ownerGone = context.WithCancel(f.ctx)
	f.supervisor = g.supervise(f)
	return f
}

// Abort resets the flow at both ends.
func (f *Flow) Abort() { f.abort() }

// Finish says that the socket's process is gone. The flow delivers what that
// process had sent, and ends without waiting for an answer.
func (f *Flow) Finish() { f.ownerGone() }

// Bytes returns how much the guest has sent and received so far.
func (f *Flow) Bytes() (sent, received int64) { return f.sent.Load(), f.received.Load() }

func (f *Flow) close(err error) {
	f.abort()
	if errors.Is(err, errBlocked) {
		err = nil
	}
	f.supervisor.Closed(err)
}

// refuseOverLimit reports a flow that would exceed a limit. It does not block.
func (g *Gateway) refuseOverLimit(s Socket, why Refusal) {
	d := g.destinationOf(s.Remote)
	defer g.names.release(d.name)
	g.newFlow(s, false).refuseOverLimit(d.call, why)
}

func (f *Flow) refuseOverLimit(call netpolicy.Call, why Refusal) {
	f.abort()
	f.supervisor.Refused(f.ctx, call, why)
	f.close(nil)
}
