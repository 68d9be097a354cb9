package vetting

import (
	"cmp"
	"context"
	"fmt"

	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// CheckForHost audits releases that the host is about to download for itself, and returns
// those that are refused. They are not part of the [Outcome] or the inventory, and the user
// is not asked. warning describes a finding that the user would otherwise not hear of.
func (d *DownloadAuditor) CheckForHost(ctx context.Context, releases []lockfile.Package) (refused map[lockfile.Package]error, warning error) {
	if d.isOff() {
		return nil, nil
	}
	err := d.lookUp(ctx, releases)
	refused = map[lockfile.Package]error{}
	for _, release := range releases {
		d.mu.Lock()
		a := d.answers[release]
		consent, told := d.wanted[release]
		d.mu.Unlock()
		concern := a.unaudited
		if len(a.findings) > 0 && (isMalware(a) || d.Rules.Prompts(string(a.findings[0].Severity))) {
			concern = fmt.Errorf("%v has a finding: %s (%s)", release, a.findings[0].Severity, a.findings[0].ID)
		}
		switch why := cmp.Or(err, d.Blocks(release)); {
		case why != nil:
			refused[release] = why
		case consent.refuses():
			refused[release] = errDeclined
		case concern != nil && d.isStrict() && consent != approvedByUser:
			refused[release] = strictError(concern)
		case !told:
			warning = cmp.Or(warning, concern)
		}
	}
	return refused, warning
}

// Blocks returns why a release is blocked, by what is known without asking OSV, or nil.
func (d *DownloadAuditor) Blocks(release lockfile.Package) error {
	if d.isOff() {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if f := cmp.Or(d.firstBlocking(d.answers[release]), d.firstBlocking(answer{findings: d.Auditor.KnownFindings(release)})); f != nil {
		return fmt.Errorf("it is blocked by the audit: %s (%s)", f.Severity, f.ID)
	}
	return nil
}
