package session

import (
	"cmp"
	"context"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
)

// A refusal is a request, or a secret in one, that did not go out.
type refusal struct {
	secret string
	err    error
	// once logs the refusal only once for the flow, however many requests it affects.
	once bool
}

// refuse records r. by is nil unless it concerns one of the flow's commands in particular.
func (in *interception) refuse(ctx context.Context, by *Session, r refusal) {
	if ctx.Err() != nil {
		return
	}
	reason := r.err.Error()
	if r.secret != "" {
		reason = "secret " + r.secret + ": " + reason
	}
	owner := in.record(ctx, by, netpolicy.Block, r.secret, reason, r.once)
	in.note(by, facts.RequestRefused{
		Host: in.call.String(), Secret: r.secret, Sender: cmp.Or(owner.Package, owner.Process), Cause: r.err.Error(), Remedy: hint.Of(r.err),
	})
}

// allow logs the use of a secret or a confirmed write, once for each connection, even in mode allow.
func (in *interception) allow(ctx context.Context, by *Session, secret, reason string) {
	in.record(ctx, by, netpolicy.Connect, secret, reason, true)
}

func (in *interception) record(ctx context.Context, by *Session, action netpolicy.Action, secret, reason string, once bool) Owner {
	n := in.network
	n.mu.Lock()
	defer n.mu.Unlock()
	reason = safetext.Line(reason, maxLabel)
	if in.logged[reason] {
		return in.owner
	}
	if once {
		in.logged[reason] = true
	}
	if action == netpolicy.Connect {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, ownerLabelWait)
		defer cancel()
	}
	in.awaitOwner(ctx)
	by = cmp.Or(by, in.soleSession())
	d := in.decision(ruling{call: in.destination.call, action: action, reason: reason})
	row := in.row(calllog.NewID(), time.Now(), d, by)
	row.Secret = secret
	n.cfg.Record(row)
	by.notifyDecision(d)
	return in.owner
}

// note adds to the summary of one command, or if that is nil, of all that may own the flow.
func (in *interception) note(to *Session, note facts.Fact) {
	in.network.mu.Lock()
	defer in.network.mu.Unlock()
	for _, s := range in.owners {
		if to == nil || to == s {
			s.summary.addNote(note)
		}
	}
}
