// Package vetting audits the packages that a running command downloads, and those that its
// sandbox already has. Start at [DownloadAuditor].
//
// Each download is checked on its way through the gateway, and recorded in the sandbox's
// [Inventory]. Before a command, the inventory is checked again, since a package may have
// been reported as malware after it was installed. Such a package is deleted, and the
// gateway refuses to download it again.
//   - auditor.go, lookup.go, question.go, halt.go: judging a download, and asking the
//     user.
//   - inventory.go, recheck.go, schedule.go: what the sandbox has, and when it is
//     checked.
//   - host.go, tool.go: packages for the host's editor, and those of installed tools.
package vetting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/installed"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/internal/safetext"
)

// A DownloadAuditor audits one command's downloads. Set its exported fields, and call
// [DownloadAuditor.Start] before use. Auditor may be nil if the audit is off.
type DownloadAuditor struct {
	Rules     config.Audit
	Auditor   *audit.Auditor
	Inventory *Inventory
	Sandbox   installed.Sandbox
	// DirectInstall says that the command is itself a package manager's install, and not a
	// script that runs one.
	DirectInstall bool
	// CI says that the caller runs in continuous integration.
	CI bool
	// Ask shows findings to the user, and asks whether to go on.
	Ask func(context.Context, []audit.Finding) (questions.Answer, error)
	// Notify tells the user what was deleted.
	Notify func(...facts.Fact)
	// Background runs a check that no command waits for.
	Background func(func(context.Context))

	// life ends with the command. Questions use it instead of the request's context, since a
	// package manager times out and repeats a request while the user is still reading.
	life    context.Context
	endLife context.CancelFunc

	lookups lookups
	recheck recheck
	halt    halt
	// asking is held while a question is being gathered or asked.
	asking sync.Mutex

	mu      sync.Mutex
	answers map[lockfile.Package]answer
	// wanted has the releases that the command has asked for, or that its lockfile names.
	wanted     map[lockfile.Package]consent
	lastWanted time.Time
	// stopped is set once something has been refused, after which nobody is asked.
	stopped bool
	// unaudited is why something that is not in wanted could not be checked, and blocked says
	// that it was refused for that.
	unaudited error
	blocked   bool
	// deleted has the malware that was found installed in the sandbox.
	deleted []audit.Finding
}

// An Outcome is all that the audit of one command found and did.
type Outcome struct {
	// Status is what the command must end with, or 0 if it was not stopped.
	Status  int32
	Checked int
	// Stopping are the findings that blocked the command. Risky are those that were let
	// through although they are serious or would normally prompt. Others are the rest.
	Stopping, Risky, Others []audit.Finding
	// Declined are those that the user was asked about and refused, and Deleted the malware that was already installed.
	Declined, Deleted []audit.Finding
	// Unaudited says why some packages could not be checked.
	Unaudited error
}

// These bound the memory that a guest can make a DownloadAuditor use.
const (
	maxReleases    = 200_000
	maxReleaseText = 500
)

var (
	errDeclined = errors.New("the user declined it")
	errTooMany  = errors.New("the command has asked for too many packages to audit")
)

// Start begins the audit of a command that ends with ctx at the latest.
func (d *DownloadAuditor) Start(ctx context.Context) {
	d.life, d.endLife = context.WithCancel(ctx)
	d.answers, d.wanted = map[lockfile.Package]answer{}, map[lockfile.Package]consent{}
	d.lookups.waiting, d.halt.signal = map[lockfile.Package]bool{}, make(chan struct{}, 1)
}

// End withdraws the command's question.
func (d *DownloadAuditor) End() { d.endLife() }

func (d *DownloadAuditor) isOff() bool    { return d.Rules.Level == config.AuditOff }
func (d *DownloadAuditor) isStrict() bool { return d.Rules.Level == config.AuditStrict }

func strictError(why error) error { return hint.Wrap(why, "audit.level is strict") }

// Download returns nil if the command may download the release. The inventory
// gets it even while the audit is off, so that it is checked once that is on again.
func (d *DownloadAuditor) Download(ctx context.Context, release lockfile.Package) error {
	if len(release.Name)+len(release.Version) > maxReleaseText {
		return d.Unidentified(release.String())
	}
	if d.isOff() {
		return d.Inventory.add(release, false)
	}
	if err := d.wantAndLookUp(ctx, release); err != nil {
		return err
	}
	d.confirm(true, release)
	audited, refusal := d.refusal(release)
	if refusal != nil {
		return d.refuse(refusal)
	}
	return d.Inventory.add(release, audited)
}

// Unidentified returns nil if the command may download an archive whose name and version are unknown.
func (d *DownloadAuditor) Unidentified(url string) error {
	if d.isOff() {
		return nil
	}
	why := fmt.Errorf("not audited: cannot tell which package and version %s is", safetext.Line(url, 300))
	d.noteUnaudited(why, d.isStrict())
	if d.isStrict() {
		return d.refuse(strictError(why))
	}
	return nil
}

// NoteUnchecked records why some of the command's packages cannot be checked. At level
// strict, that stops the command.
func (d *DownloadAuditor) NoteUnchecked(why error) { d.noteUnaudited(why, d.isStrict()) }

func (d *DownloadAuditor) noteUnaudited(why error, blocks bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unaudited, d.blocked, d.stopped = cmp.Or(d.unaudited, why), d.blocked || blocks, d.stopped || blocks
}

// Approve judges all that an install will take from its lockfile, and asks the user
// if need be. [DownloadAuditor.Before] must have checked that lockfile. See [DownloadAuditor.Outcome] for the result.
func (d *DownloadAuditor) Approve(packages []lockfile.Package) error {
	if err := d.want(packages...); err != nil {
		return err
	}
	// Judge all releases first: if one is blocked, the user is not asked about the others.
	for _, release := range packages {
		_, _ = d.refusal(release)
	}
	d.confirm(false, packages...)
	return nil
}

// Review adds to the outcome the lockfile that an install by program has left.
func (d *DownloadAuditor) Review(ctx context.Context, locked *Lockfiles, program string) {
	packages := locked.Of(program)
	if err := d.wantAndLookUp(ctx, packages...); err != nil {
		d.noteUnaudited(fmt.Errorf("not audited: %w", err), false)
		return
	}
	// The next command need not wait for what has just been checked.
	if d.hasAnswers(locked.packages) {
		d.Inventory.noteChecked(locked)
	}
}

func (d *DownloadAuditor) hasAnswers(packages []lockfile.Package) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !slices.ContainsFunc(packages, func(p lockfile.Package) bool { return d.answers[p].received.IsZero() })
}

func (d *DownloadAuditor) wantAndLookUp(ctx context.Context, packages ...lockfile.Package) error {
	if err := d.want(packages...); err != nil {
		return err
	}
	return d.lookUp(ctx, packages)
}

func (d *DownloadAuditor) want(packages ...lockfile.Package) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastWanted = time.Now()
	for _, release := range packages {
		if _, had := d.wanted[release]; had {
			continue
		}
		if len(d.wanted) >= maxReleases {
			return errTooMany
		}
		d.wanted[release] = unasked
	}
	return nil
}

// refusal judges a release that has been looked up, and notes if that stops the
// command. It also reports whether OSV has answered.
func (d *DownloadAuditor) refusal(release lockfile.Package) (audited bool, refusal error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	a := d.answers[release]
	switch f := d.firstBlocking(a); {
	case f != nil:
		refusal = fmt.Errorf("%v is blocked by the audit: %s (%s)", release, f.Severity, f.ID)
	case a.unaudited != nil && d.isStrict():
		refusal = strictError(a.unaudited)
	case d.wanted[release].refuses():
		refusal = errDeclined
	}
	d.stopped = d.stopped || refusal != nil
	return !errors.Is(a.unaudited, audit.ErrUnreachable), refusal
}

func (d *DownloadAuditor) firstBlocking(a answer) *audit.Finding {
	if i := slices.IndexFunc(a.findings, func(f audit.Finding) bool { return d.Rules.Blocks(string(f.Severity)) }); i >= 0 {
		return &a.findings[i]
	}
	return nil
}

// Outcome returns what has happened so far.
func (d *DownloadAuditor) Outcome() Outcome {
	d.mu.Lock()
	defer d.mu.Unlock()
	o, blocked, declined := Outcome{Unaudited: d.unaudited, Deleted: slices.Clone(d.deleted)}, d.blocked, false
	var groups [][]audit.Finding
	for _, release := range lockfile.Distinct(slices.Collect(maps.Keys(d.wanted))) {
		a, answered := d.answers[release]
		if a.unaudited != nil {
			o.Unaudited, blocked = cmp.Or(o.Unaudited, a.unaudited), blocked || d.isStrict()
		} else if answered && !d.Auditor.IsPrivate(release) {
			o.Checked++
		}
		if len(a.findings) > 0 {
			groups = append(groups, a.findings)
		}
	}
	for _, f := range audit.WorstFirst(groups) {
		consent, prompts := d.wanted[f.Package], d.Rules.Prompts(string(f.Severity))
		switch {
		case d.Rules.Blocks(string(f.Severity)):
			o.Stopping, blocked = append(o.Stopping, f), true
		case prompts && consent == refusedAutomatically:
			o.Stopping, declined = append(o.Stopping, f), true
		case prompts && consent == refusedByUser:
			o.Declined, declined = append(o.Declined, f), true
		case prompts && consent == approvedByUser:
		case prompts || f.Severity == audit.Malware || f.Severity == audit.Critical:
			o.Risky = append(o.Risky, f)
		default:
			o.Others = append(o.Others, f)
		}
	}
	if blocked {
		o.Status = api.StatusBlocked
	} else if declined {
		o.Status = api.StatusDeclined
	}
	return o
}
