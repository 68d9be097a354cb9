package vetting

import (
	"context"
	"slices"

	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// An earlyCheck is one that was begun before it was known to be needed.
type earlyCheck struct {
	packages []lockfile.Package
	done     chan struct{}
	result   audit.Result
	err      error
}

// Anticipate starts to ask about the sorted, distinct packages that a review is
// likely to be of. The answer counts only if it is of exactly those. Call stop
// after the review.
func (g *Gate) Anticipate(ctx context.Context, packages []lockfile.Package) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	early := &earlyCheck{packages: packages, done: make(chan struct{})}
	go func() {
		defer close(early.done)
		early.result, early.err = g.Check(ctx, packages)
	}()
	g.setEarly(early)
	return func() {
		g.setEarly(nil)
		cancel()
		<-early.done
	}
}

func (g *Gate) setEarly(early *earlyCheck) {
	g.turn.Lock()
	defer g.turn.Unlock()
	g.early = early
}

// check needs the turn.
func (g *Gate) check(ctx context.Context, packages []lockfile.Package) (audit.Result, error) {
	if g.early == nil || !slices.Equal(g.early.packages, packages) {
		return g.Check(ctx, packages)
	}
	<-g.early.done
	return g.early.result, g.early.err
}
