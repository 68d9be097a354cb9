// Package vetting decides whether a command may have the packages that it wants.
//
// Each download is audited on its way through the gateway, and noted in the
// sandbox's [Inventory]. What the sandbox already has is checked again before a
// command, and deleted if it is malware. It then has to be downloaded anew, and
// the gateway refuses that.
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
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/internal/safetext"
)

// A Gate stands between one command and its packages. Set its exported fields,
// and call [Gate.Start] before use. Auditor may be nil if the audit is off.
type Gate struct {
	Rules     config.Audit
	Auditor   *audit.Auditor
	Inventory *Inventory
	Sandbox   installed.Sandbox
	// DirectInstall says that the command is a package manager itself, which installs.
	DirectInstall bool
	// CI says that the caller runs in continuous integration.
	CI bool
	// Ask shows findings to the user, and asks whether to go on.
	Ask func(context.Context, []audit.Finding) (questions.Answer, error)
	// Notify tells the user what was deleted.
	Notify func(text, remedy string)
	// Background runs a check that no command waits for.
	Background func(func(context.Context))

	// life is the command's. A question lasts as long, since a package manager
	// gives up a request, and makes it again, while the user is still reading.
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
	// unaudited is about what is not among the wanted, and blocked says that it was refused.
	unaudited error
	blocked   bool
	// deleted has the malware that was found installed in the sandbox.
	deleted []audit.Finding
}

// An Outcome is all that a gate found and did.
type Outcome struct {
	// Status is what the command must end with, or 0 if it was not stopped.
	Status  int32
	Checked int
	// Stopping are the findings that blocked, Risky those that went through
	// although they call for a question or worse, and Others the rest.
	Stopping, Risky, Others []audit.Finding
	// Declined are those that the user was asked about and refused, and Deleted the malware that was already installed.
	Declined, Deleted []audit.Finding
	// Unaudited says why some packages could not be checked.
	Unaudited error
}

// These bound what a guest can make a gate remember.
const (
	maxReleases    = 200_000
	maxReleaseText = 500
)

var (
	errDeclined = errors.New("the user declined it")
	errTooMany  = errors.New("the command has asked for too many packages to audit")
)

// Start opens the gate for a command that ends with ctx at the latest.
func (g *Gate) Start(ctx context.Context) {
	g.life, g.endLife = context.WithCancel(ctx)
	g.answers, g.wanted = map[lockfile.Package]answer{}, map[lockfile.Package]consent{}
	g.lookups.waiting, g.halt.due = map[lockfile.Package]bool{}, make(chan struct{}, 1)
}

// End withdraws the command's question.
func (g *Gate) End() { g.endLife() }

func (g *Gate) isOff() bool    { return g.Rules.Level == config.AuditOff }
func (g *Gate) isStrict() bool { return g.Rules.Level == config.AuditStrict }

func strictly(why error) error { return hint.Wrap(why, "audit.level is strict") }

// Download returns nil if the command may download the release. The inventory
// gets it even while the audit is off, so that it is checked once that is on again.
func (g *Gate) Download(ctx context.Context, release lockfile.Package) error {
	if len(release.Name)+len(release.Version) > maxReleaseText {
		return g.Unidentified(release.String())
	}
	if g.isOff() {
		return g.Inventory.add(release, false)
	}
	if err := g.wantAndLookUp(ctx, release); err != nil {
		return err
	}
	g.confirm(true, release)
	audited, refusal := g.refusal(release)
	if refusal != nil {
		return g.refuse(refusal)
	}
	return g.Inventory.add(release, audited)
}

// Unidentified returns nil if the command may download an archive whose name and version are unknown.
func (g *Gate) Unidentified(url string) error {
	if g.isOff() {
		return nil
	}
	why := fmt.Errorf("not audited: cannot tell which package and version %s is", safetext.Line(url, 300))
	g.noteUnaudited(why, g.isStrict())
	if g.isStrict() {
		return g.refuse(strictly(why))
	}
	return nil
}

// Unknown records why some of what the command will use cannot be checked. In strict, that stops it.
func (g *Gate) Unknown(why error) { g.noteUnaudited(why, g.isStrict()) }

func (g *Gate) noteUnaudited(why error, blocks bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unaudited, g.blocked, g.stopped = cmp.Or(g.unaudited, why), g.blocked || blocks, g.stopped || blocks
}

// Approve judges all that an install will take from its lockfile, and asks the user
// if need be. [Gate.Before] must have checked that lockfile. See [Gate.Outcome] for the result.
func (g *Gate) Approve(packages []lockfile.Package) error {
	if err := g.want(packages...); err != nil {
		return err
	}
	// Where one is blocked, there is no point in asking about another.
	for _, release := range packages {
		_, _ = g.refusal(release)
	}
	g.confirm(false, packages...)
	return nil
}

// Review adds to the outcome the lockfile that an install by program has left.
func (g *Gate) Review(ctx context.Context, locked *Lockfiles, program string) {
	packages := locked.Of(program)
	if err := g.wantAndLookUp(ctx, packages...); err != nil {
		g.noteUnaudited(fmt.Errorf("not audited: %w", err), false)
		return
	}
	// The next command need not wait for what has just been checked.
	if g.hasAnswers(locked.packages) {
		g.Inventory.noteChecked(locked)
	}
}

func (g *Gate) hasAnswers(packages []lockfile.Package) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return !slices.ContainsFunc(packages, func(p lockfile.Package) bool { return g.answers[p].received.IsZero() })
}

func (g *Gate) wantAndLookUp(ctx context.Context, packages ...lockfile.Package) error {
	if err := g.want(packages...); err != nil {
		return err
	}
	return g.lookUp(ctx, packages)
}

func (g *Gate) want(packages ...lockfile.Package) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.lastWanted = time.Now()
	for _, release := range packages {
		if _, had := g.wanted[release]; had {
			continue
		}
		if len(g.wanted) >= maxReleases {
			return errTooMany
		}
		g.wanted[release] = unasked
	}
	return nil
}

// refusal judges a release that has been looked up, and notes if that stops the
// command. It also reports whether OSV has answered.
func (g *Gate) refusal(release lockfile.Package) (audited bool, refusal error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	a := g.answers[release]
	switch f := g.firstBlocking(a); {
	case f != nil:
		refusal = fmt.Errorf("%v is blocked by the audit: %s (%s)", release, f.Severity, f.ID)
	case a.unaudited != nil && g.isStrict():
		refusal = strictly(a.unaudited)
	case g.wanted[release].refuses():
		refusal = errDeclined
	}
	g.stopped = g.stopped || refusal != nil
	return !errors.Is(a.unaudited, audit.ErrUnreachable), refusal
}

func (g *Gate) firstBlocking(a answer) *audit.Finding {
	if i := slices.IndexFunc(a.findings, func(f audit.Finding) bool { return g.Rules.Blocks(string(f.Severity)) }); i >= 0 {
		return &a.findings[i]
	}
	return nil
}

// Outcome returns what has happened so far.
func (g *Gate) Outcome() Outcome {
	g.mu.Lock()
	defer g.mu.Unlock()
	o, blocked, declined := Outcome{Unaudited: g.unaudited, Deleted: slices.Clone(g.deleted)}, g.blocked, false
	var groups [][]audit.Finding
	for _, release := range lockfile.Distinct(slices.Collect(maps.Keys(g.wanted))) {
		a, answered := g.answers[release]
		if a.unaudited != nil {
			o.Unaudited, blocked = cmp.Or(o.Unaudited, a.unaudited), blocked || g.isStrict()
		} else if answered && !g.Auditor.IsPrivate(release) {
			o.Checked++
		}
		if len(a.findings) > 0 {
			groups = append(groups, a.findings)
		}
	}
	for _, f := range audit.WorstFirst(groups) {
		consent, prompts := g.wanted[f.Package], g.Rules.Prompts(string(f.Severity))
		switch {
		case g.Rules.Blocks(string(f.Severity)):
			o.Stopping, blocked = append(o.Stopping, f), true
		case prompts && consent == refusedUnseen:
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
