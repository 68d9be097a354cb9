package vetting

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/hint"
)

const (
	// freshFor is how long an answer of OSV's serves before it is asked again.
	freshFor = 10 * time.Minute

	// Where OSV has twice in a row taken slowFailure to fail, the command leaves it
	// alone for a while. Else a network that drops packets would stall each download.
	slowFailure = 4 * time.Second
	slowPause   = time.Minute
)

// An answer is what is known about one release.
type answer struct {
	findings []audit.Finding
	// unaudited says why OSV has not answered. The findings then have the malware that was known before.
	unaudited error
	// asked is when OSV was last asked, and received when it last answered.
	asked, received time.Time
}

// lookups turns the command's concurrent downloads into batches for OSV.
type lookups struct {
	// turn is held during a batch, and guards the failures.
	turn         sync.Mutex
	slowFailures int
	lastFailure  error
	pausedUntil  time.Time

	// waiting gathers the next batch. The gate's mu guards it.
	waiting map[lockfile.Package]bool
}

// lookUp makes sure of a fresh answer for each of packages, or of a new try. It fails only if ctx ends.
func (g *Gate) lookUp(ctx context.Context, packages []lockfile.Package) error {
	began := time.Now()
	if !g.enqueue(packages, began) {
		return nil
	}
	g.lookups.turn.Lock()
	defer g.lookups.turn.Unlock()
	// Again, since they may have been answered meanwhile, or their batch abandoned.
	if !g.enqueue(packages, began) {
		return nil
	}
	g.mu.Lock()
	batch := slices.Collect(maps.Keys(g.lookups.waiting))
	clear(g.lookups.waiting)
	g.mu.Unlock()
	_, err := g.askOSV(ctx, batch)
	return err
}

// enqueue reports whether any of packages needs OSV to be asked.
func (g *Gate) enqueue(packages []lockfile.Package, since time.Time) (needed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, release := range packages {
		a := g.answers[release]
		// Another command may have learned of malware since this answer.
		outdated := time.Since(a.received) > freshFor || (!isMalware(a) && len(g.Auditor.KnownFindings(release)) > 0)
		if outdated && a.asked.Before(since) {
			g.lookups.waiting[release], needed = true, true
		}
	}
	return needed
}

func isMalware(a answer) bool { return len(a.findings) > 0 && a.findings[0].Severity == audit.Malware }

// askOSV records an answer for each of packages. outage is set if OSV gave none,
// and err only if ctx has ended. The caller holds the turn.
func (g *Gate) askOSV(ctx context.Context, packages []lockfile.Package) (outage, err error) {
	result, outage := g.check(ctx, packages)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	findings, unchecked := map[lockfile.Package][]audit.Finding{}, map[lockfile.Package]bool{}
	for _, f := range result.Findings {
		findings[f.Package] = append(findings[f.Package], f)
	}
	for _, release := range result.Unchecked {
		unchecked[release] = true
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	for _, release := range packages {
		a := answer{findings: findings[release], asked: now, received: now}
		switch before := g.answers[release]; {
		case unchecked[release]:
			a.unaudited = hint.Wrap(fmt.Errorf("not audited: OSV does not take the name or version of %v", release), "look at where it comes from")
		case outage == nil || g.Auditor.IsPrivate(release):
		case before.received.IsZero() || isMalware(a):
			a.unaudited, a.received = outage, time.Time{}
		default: // an old answer is better than none
			a = before
			a.asked = now
		}
		g.answers[release] = a
		delete(g.lookups.waiting, release)
	}
	return outage, nil
}

func (g *Gate) check(ctx context.Context, packages []lockfile.Package) (result audit.Result, _ error) {
	l, began := &g.lookups, time.Now()
	if began.Before(l.pausedUntil) {
		for _, release := range lockfile.Distinct(slices.Clone(packages)) {
			result.Findings = append(result.Findings, g.Auditor.KnownFindings(release)...)
		}
		return result, l.lastFailure
	}
	result, err := g.Auditor.Check(ctx, packages)
	if !errors.Is(err, audit.ErrUnreachable) || time.Since(began) < slowFailure {
		l.slowFailures = 0
	} else if l.slowFailures++; l.slowFailures > 1 {
		l.lastFailure, l.pausedUntil = err, time.Now().Add(slowPause)
	}
	return result, err
}
