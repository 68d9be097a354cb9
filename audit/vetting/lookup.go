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
	// answerLifetime is how long an answer from OSV is used before OSV is asked again.
	answerLifetime = 10 * time.Minute

	// After two failures in a row that each took slowFailure or more, OSV is not asked for
	// slowPause. Otherwise a network that drops packets would stall every download.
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
	// batchMu is held during a batch, and guards the three fields below.
	batchMu      sync.Mutex
	slowFailures int
	lastFailure  error
	pausedUntil  time.Time

	// waiting gathers the next batch. DownloadAuditor.mu guards it.
	waiting map[lockfile.Package]bool
}

// lookUp asks OSV about each of packages that has no fresh answer. An outage is recorded in
// the answers, so lookUp fails only if ctx ends.
func (d *DownloadAuditor) lookUp(ctx context.Context, packages []lockfile.Package) error {
	began := time.Now()
	if !d.enqueue(packages, began) {
		return nil
	}
	d.lookups.batchMu.Lock()
	defer d.lookups.batchMu.Unlock()
	// Again, since they may have been answered meanwhile, or their batch abandoned.
	if !d.enqueue(packages, began) {
		return nil
	}
	d.mu.Lock()
	batch := slices.Collect(maps.Keys(d.lookups.waiting))
	clear(d.lookups.waiting)
	d.mu.Unlock()
	_, err := d.askOSV(ctx, batch)
	return err
}

// enqueue reports whether any of packages needs OSV to be asked.
func (d *DownloadAuditor) enqueue(packages []lockfile.Package, since time.Time) (needed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, release := range packages {
		a := d.answers[release]
		// Another command may have learned of malware since this answer.
		outdated := time.Since(a.received) > answerLifetime || (!isMalware(a) && len(d.Auditor.KnownFindings(release)) > 0)
		if outdated && a.asked.Before(since) {
			d.lookups.waiting[release], needed = true, true
		}
	}
	return needed
}

func isMalware(a answer) bool { return len(a.findings) > 0 && a.findings[0].Severity == audit.Malware }

// askOSV records an answer for each of packages. outage is set if OSV gave none, and err
// only if ctx has ended. The caller holds lookups.batchMu.
func (d *DownloadAuditor) askOSV(ctx context.Context, packages []lockfile.Package) (outage, err error) {
	result, outage := d.check(ctx, packages)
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

	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	for _, release := range packages {
		a := answer{findings: findings[release], asked: now, received: now}
		switch before := d.answers[release]; {
		case unchecked[release]:
			a.unaudited = hint.Wrap(fmt.Errorf("not audited: OSV does not take the name or version of %v", release), "look at where it comes from")
		case outage == nil || d.Auditor.IsPrivate(release):
		case before.received.IsZero() || isMalware(a):
			a.unaudited, a.received = outage, time.Time{}
		default: // an old answer is better than none
			a = before
			a.asked = now
		}
		d.answers[release] = a
		delete(d.lookups.waiting, release)
	}
	return outage, nil
}

func (d *DownloadAuditor) check(ctx context.Context, packages []lockfile.Package) (result audit.Result, _ error) {
	l, began := &d.lookups, time.Now()
	if began.Before(l.pausedUntil) {
		for _, release := range lockfile.Distinct(slices.Clone(packages)) {
			result.Findings = append(result.Findings, d.Auditor.KnownFindings(release)...)
		}
		return result, l.lastFailure
	}
	result, err := d.Auditor.Check(ctx, packages)
	if !errors.Is(err, audit.ErrUnreachable) || time.Since(began) < slowFailure {
		l.slowFailures = 0
	} else if l.slowFailures++; l.slowFailures > 1 {
		l.lastFailure, l.pausedUntil = err, time.Now().Add(slowPause)
	}
	return result, err
}
