package session

import (
	"context"
	"slices"

	"github.com/fend-dev/fend/netpolicy"
)

const reasonNoCommand = "no command running"

// A ruling is a policy's verdict on a call, with the user's answers applied.
type ruling struct {
	call   netpolicy.Call
	action netpolicy.Action
	reason string
	// by is the command whose policy decided. It is nil if none runs on the link.
	by *Session
	// allow or remove is the rule whose addition or removal would lift a block.
	allow, remove netpolicy.Rule
	// quiet is set for a block that the user needs no notice of.
	quiet bool
	// modeOff is set if mode off is the reason.
	modeOff bool
	attempt attempt
}

func (s *Session) judge(call netpolicy.Call) ruling {
	v := s.policy.Decide(call)
	r := ruling{call: call, action: v.Action, reason: v.Reason.String(), by: s, quiet: v.Reason.Quiet(call)}
	if v.Action == netpolicy.Connect {
		return r
	}
	r.modeOff = v.Reason == netpolicy.Reason{Kind: netpolicy.ByMode, Mode: netpolicy.ModeOff}
	if v.Reason.Kind == netpolicy.ByDenyRule {
		r.remove = v.Reason.Rule
	}
	r.allow, _ = s.policy.Suggest(call)
	if v.Action == netpolicy.Block {
		return r
	}
	if q, ok := s.asked[call.Target()]; ok && !q.open() {
		return r.answered(q)
	}
	if s.ended {
		return r.blocked(reasonUnanswered)
	}
	return r
}

func (r ruling) answered(q *question) ruling {
	if !q.allowed {
		r.quiet = q.denied
		return r.blocked(q.reason)
	}
	return ruling{call: r.call, action: netpolicy.Connect, reason: q.reason, by: r.by}
}

func (r ruling) blocked(reason string) ruling {
	r.action, r.reason, r.modeOff = netpolicy.Block, reason, false
	return r
}

// judge returns the strictest ruling of the commands that may own f. A command that has
// ended still counts, or its last datagram could pass under another command's looser policy.
func (f *flow) judge(call netpolicy.Call) ruling {
	call.LocalAddrs = f.localAddrs
	strictest := ruling{call: call, action: netpolicy.Block, reason: reasonNoCommand}
	for i, s := range f.sessions {
		if r := s.judge(call); i == 0 || r.action < strictest.action {
			strictest = r
		}
	}
	return strictest
}

// decideConnection is decide for a new flow. A TCP connection that is not allowed outright
// may still connect under inspection, if the policy allows downloads from its host.
func (f *flow) decideConnection(ctx context.Context, call netpolicy.Call) ruling {
	// A second host that is named inside a connection cannot be inspected.
	if f.gatewayFlow.Protocol != "tcp" || f.gatewayFlow.DNS || f.opened {
		return f.decide(ctx, call, attempt{})
	}
	if why := f.knownUninspectable(call); why != 0 {
		// Ask now, but ignore the result: after a no, another of the command's programs may
		// still trust the gateway and download.
		f.decide(ctx, call, attempt{why: why})
	}
	inspected := call
	inspected.Inspected = true
	r := f.decide(ctx, inspected, attempt{})
	if uninspected := f.judge(call); uninspected.action == netpolicy.Connect {
		return uninspected
	}
	return r
}

// decide returns a ruling that is not Ask. It gives up the lock while it waits for the user.
func (f *flow) decide(ctx context.Context, call netpolicy.Call, tried attempt) (r ruling) {
	defer func() { r.attempt = tried }()
	n := f.network
	if r = f.judge(call); r.action == netpolicy.Ask {
		f.awaitOwner(ctx)
		r = f.judge(call)
	}
	for r.action == netpolicy.Ask {
		if ctx.Err() != nil {
			return r.blocked(reasonUnanswered)
		}
		q, changed := r.by.ask(r.call, f.owner, tried), n.changed
		f.asking = append(f.asking, r.by)
		n.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		n.mu.Lock()
		i := slices.Index(f.asking, r.by)
		f.asking = slices.Delete(f.asking, i, i+1)
		r.by.wake()
		if r = f.judge(call); r.action == netpolicy.Ask && !q.open() && !q.allowed {
			return r.answered(q)
		}
	}
	return r
}

// recheckPolicy resets f if the policy no longer allows one of its calls.
func (f *flow) recheckPolicy() {
	for _, call := range f.permitted {
		if r := f.judge(call); r.action != netpolicy.Connect {
			f.permitted, f.revoked = nil, true
			f.reportBlocked(r)
			f.gatewayFlow.Abort()
			return
		}
	}
}
