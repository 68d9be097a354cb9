package session

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/network/gateway"
)

// A flow is the [gateway.Supervisor] of one connection, UDP flow or DNS question.
type flow struct {
	network     *Network
	gatewayFlow *gateway.Flow
	began       time.Time
	// bytes returns how much has been sent and received so far.
	bytes func() (sent, received int64)

	// candidates are the commands that ran on the link when the flow began. sessions are
	// those of them that may own the flow: just one, once the owner is known.
	candidates, sessions []*Session
	localAddrs           []netip.Addr
	judged               bool
	// asking has, for each call of the flow that waits for an answer, the command that asks.
	asking []*Session

	owner             Owner
	ownerLookupDone   <-chan struct{}
	cancelOwnerLookup context.CancelFunc

	// destination is the ruling that permitted the flow. It is nil if the flow was blocked.
	destination *ruling
	// permitted holds the calls to check again when a policy changes.
	permitted []netpolicy.Call
	upstream  gateway.Upstream
	opened    bool
	revoked   bool
	// unrestricted is set once an inspected flow is used for more than downloads.
	unrestricted bool
	// refused is the last of its calls that was blocked.
	refused *Decision
	// rowID is set once the destination has a row in the log.
	rowID uint64
}

func (n *Network) supervise(wire *gateway.Flow) gateway.Supervisor {
	f := &flow{network: n, gatewayFlow: wire, began: time.Now(), bytes: wire.Bytes}
	n.mu.Lock()
	defer n.mu.Unlock()
	f.candidates = slices.Clone(n.sessions[wire.Link])
	f.sessions = f.candidates
	for _, s := range f.sessions {
		s.flows[f] = struct{}{}
	}
	return f
}

func (f *flow) Permit(ctx context.Context, call netpolicy.Call) bool {
	var localAddrs []netip.Addr
	if len(f.candidates) > 0 {
		localAddrs = f.candidates[0].command.Upstream.LocalAddrs()
	}
	f.network.mu.Lock()
	defer f.network.mu.Unlock()
	f.localAddrs = localAddrs
	f.resolveSessions(ctx)

	r := f.decideConnection(ctx, call)
	if r.action == netpolicy.Connect && f.bypassesRegistryGuard(call) {
		r = r.blocked(reasonAroundRegistry)
	}
	if r.action != netpolicy.Connect {
		f.refuseCall(ctx, r)
		return false
	}
	f.permitted = append(f.permitted, call)
	if f.opened {
		// A second host named inside the connection gets a row of its own.
		f.reportAllowed(r, calllog.NewID())
		return true
	}
	f.destination, f.upstream = &r, r.by.command.Upstream
	if f.logsAllowed() {
		f.findOwner(ctx)
	}
	return true
}

// resolveSessions decides, once, which commands' policies apply to the flow.
func (f *flow) resolveSessions(ctx context.Context) {
	if f.judged {
		return
	}
	if len(f.sessions) > 1 {
		f.awaitOwner(ctx)
		f.narrowToOwner()
	}
	f.judged = true
	for _, s := range f.candidates {
		s.wake()
	}
}

func (f *flow) Screen(ctx context.Context, addrs []netip.Addr, proxied bool) []netip.Addr {
	f.network.mu.Lock()
	defer f.network.mu.Unlock()
	if f.revoked {
		return nil
	}
	var passed []netip.Addr
	var calls []netpolicy.Call
	var refusal *ruling
	for _, addr := range addrs {
		call := f.destination.call
		call.Addr = addr
		r := f.judge(call)
		if r.action == netpolicy.Connect {
			passed, calls = append(passed, addr), append(calls, call)
			continue
		}
		// If a deny rule matches one address, block them all: they are likely the same server.
		if proxied || r.remove != (netpolicy.Rule{}) {
			passed, refusal = nil, &r
			break
		}
		if refusal == nil {
			refusal = &r
		}
	}
	if len(passed) == 0 {
		f.destination, f.permitted = nil, nil
		f.refuseCall(ctx, *refusal)
		return nil
	}
	f.permitted = calls
	return passed
}

func (f *flow) Refused(ctx context.Context, call netpolicy.Call, why gateway.Refusal) {
	f.network.mu.Lock()
	defer f.network.mu.Unlock()
	f.resolveSessions(ctx)
	f.refuseCall(ctx, ruling{call: call, reason: why.Reason, by: f.soleSession()})
	if why.Limit.Max > 0 {
		for _, s := range f.sessions {
			s.summary.addNote(why.Limit)
		}
	}
}

// refuseCall waits for the flow's owner, and then reports r. The guest can only find the
// owner while the socket is open, so this comes before the reset.
func (f *flow) refuseCall(ctx context.Context, r ruling) {
	f.awaitOwner(ctx)
	f.reportBlocked(r)
}

func (f *flow) Upstream() gateway.Upstream { return f.upstream }

func (f *flow) Opened(ctx context.Context, addr netip.Addr) {
	f.network.mu.Lock()
	defer f.network.mu.Unlock()
	if f.ownerLookupDone != nil {
		ctx, cancel := context.WithDeadline(ctx, f.began.Add(ownerLabelWait))
		defer cancel()
		f.awaitOwner(ctx)
	}
	f.opened = true
	if addr.IsValid() {
		f.destination.call.Addr = addr
		if !f.revoked {
			f.permitted = []netpolicy.Call{f.destination.call}
			f.destination = new(f.judge(f.destination.call))
		}
	}
	f.rowID = calllog.NewID()
	f.reportAllowed(*f.destination, f.rowID)
}

func (f *flow) Closed(err error) {
	f.network.mu.Lock()
	defer f.network.mu.Unlock()
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	if f.destination != nil && (f.opened || !f.revoked) {
		f.reportEnd(err)
	}
	if f.cancelOwnerLookup != nil {
		f.cancelOwnerLookup()
	}
	for _, s := range f.candidates {
		delete(s.flows, f)
		s.wake()
	}
}
