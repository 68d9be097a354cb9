package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/network/registry"
)

// writeConsent holds the user's answers to one command's writes.
type writeConsent struct {
	// lock is a mutex whose wait can be cancelled. It guards the other fields, and is held
	// while the user is asked.
	lock chan struct{}
	// confirmed lists the requests that the user approved. A client repeats one to add a
	// one-time password, which needs no second question.
	confirmed []string
	all       bool
	refused   error
}

// mayWrite asks the user about each write request. Typing `npm publish` is not consent
// enough, because the package's scripts run in the same command and could publish too.
func (in *interception) mayWrite(ctx context.Context, r registry.Request) error {
	s := in.owners[0]
	if len(in.owners) > 1 || !s.command.WritesRegistry {
		return registry.ErrReadOnly
	}
	w := &s.writes
	select {
	case w.lock <- struct{}{}:
		defer func() { <-w.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if key := r.Registry + " " + r.Method + " " + r.Path; !w.all && !slices.Contains(w.confirmed, key) {
		if w.refused != nil {
			return w.refused
		}
		answer, err := in.ask(ctx, s, questions.Question{Kind: questions.KindRegistryWrite, Request: displayRequest(r)})
		if err == nil && answer == questions.Deny {
			err = errors.New("denied")
		}
		if err != nil {
			w.refused = hint.Wrap(fmt.Errorf("the write was not confirmed: %w", err), "run the command in a terminal, and confirm it there")
			return w.refused
		}
		w.confirmed, w.all = append(w.confirmed, key), answer == questions.Always
	}
	in.allow(ctx, s, "", displayRequest(r)+": confirmed")
	return nil
}
