package session

import (
	"cmp"
	"context"
	"time"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
)

const maxNoteText = 600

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
	reason, text := r.err.Error(), "refused a request to "+in.call.String()
	if r.secret != "" {
		reason, text = "secret "+r.secret+": "+reason, "did not send "+r.secret+" to "+in.call.String()
	}
	owner := in.record(ctx, by, netpolicy.Block, r.secret, reason, r.once)
	if who := cmp.Or(owner.Package, owner.Process); who != "" {
		text += " for " + who
	}
	in.note(by, text+": "+r.err.Error(), hint.Of(r.err))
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
func (in *interception) note(to *Session, text, remedy string) {
	in.network.mu.Lock()
	defer in.network.mu.Unlock()
	note := Note{safetext.Line(text, maxNoteText), safetext.Line(remedy, maxNoteText)}
	for _, s := range in.owners {
		if to == nil || to == s {
			s.summary.addNote(note)
		}
	}
}
