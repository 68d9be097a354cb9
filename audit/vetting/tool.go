package vetting

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// Packages returns all that has passed the gateway into the sandbox.
func (inv *Inventory) Packages() []lockfile.Package { return lockfile.Distinct(inv.withLockfiles(nil)) }

// ToolChecks audits the packages of a tool before each run. The zero value is ready.
type ToolChecks struct {
	// outage says that OSV did not answer the last check, and retrying that another is under way.
	outage, retrying atomic.Bool
}

// Check adds any malware among packages to d's [Outcome], and reports whether there is some.
// It waits for OSV, unless the last check failed. Then the known malware decides, so that
// tools stay fast while OSV is unreachable.
func (c *ToolChecks) Check(ctx context.Context, d *DownloadAuditor, packages []lockfile.Package) (malware bool, _ error) {
	if d.isOff() {
		return false, nil
	}
	ask := func(ctx context.Context) error {
		_, err := d.Auditor.Check(ctx, packages)
		if ctx.Err() == nil {
			c.outage.Store(err != nil)
		}
		return err
	}
	switch {
	case d.isStrict() || !c.outage.Load():
		if err := ask(ctx); err != nil && !errors.Is(err, audit.ErrUnreachable) {
			return false, err
		} else if err != nil && d.isStrict() {
			d.NoteUnchecked(err)
		}
	case c.retrying.CompareAndSwap(false, true):
		d.Background(func(ctx context.Context) {
			defer c.retrying.Store(false)
			_ = ask(ctx)
		})
	}
	listed := slices.DeleteFunc(slices.Clone(packages), func(p lockfile.Package) bool { return len(d.Auditor.KnownFindings(p)) == 0 })
	if len(listed) == 0 {
		return false, nil
	}
	d.mu.Lock()
	for _, release := range listed {
		d.answers[release] = answer{findings: d.Auditor.KnownFindings(release)}
	}
	d.mu.Unlock()
	return true, d.want(listed...)
}
