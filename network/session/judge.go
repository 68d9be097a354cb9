package session

import (
	"context"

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
}

func (s *Session) judge(call netpolicy.Call) ruling {
	v := s.policy.Decide(call)
	r := ruling{call: call, action: v.Action, reason: v.Reason.String(), by: s}
	if v.Action == netpolicy.Connect {
		return r
	}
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
		return r.blocked(q.reason)
	}
	return ruling{call: r.call, action: netpolicy.Connect, reason: q.reason, by: r.by}
}

func (r ruling) blocked(reason string) ruling {
	r.action, r.reason = netpolicy.Block, reason
	return r
}

// judge returns the strictest ruling of the commands that may own f. One that has
// ended still counts, or it could leave a last datagram to a looser neighbour.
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

// decide returns a ruling that is not Ask. It gives up the lock while it waits for the user.
func (f *flow) decide(ctx context.Context, call netpolicy.Call) ruling {
	n := f.network
	r := f.judge(call)
	if r.action == netpolicy.Ask {
		f.awaitOwner(ctx)
		r = f.judge(call)
	}
	for r.action == netpolicy.Ask {
		if ctx.Err() != nil {
			return r.blocked(reasonUnanswered)
		}
		q, changed := r.by.ask(r.call, f.owner), n.changed
		f.asking = r.by
		n.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		n.mu.Lock()
		f.asking = nil
		r.by.wake()
		if r = f.judge(call); r.action == netpolicy.Ask && !q.open() && !q.allowed {
			return r.answered(q)
		}
	}
	return r
}

// reconsider resets f if a call that it was permitted no longer is.
func (f *flow) reconsider() {
	for _, call := range f.permitted {
		if r := f.judge(call); r.action != netpolicy.Connect {
			f.permitted, f.revoked = nil, true
			f.reportBlocked(r)
			f.wire.Abort()
			return
		}
	}
}
