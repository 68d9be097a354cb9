// Package vetting decides whether a command may have the packages that it wants.
//
// An install is first rehearsed in a throw-away copy of the project, with scripts
// off, and the lockfile that results is audited. Only then does the user's own
// command run, unchanged, so its scripts run once and as they would without fend.
// Any other tarball that a command fetches, as npx does, is audited on its way in.
package vetting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/questions"
	"github.com/fend-dev/fend/internal/hint"
)

// A Gate stands between one command and its packages. Set its exported fields before use.
type Gate struct {
	Rules   config.Audit
	Project Project
	Check   func(context.Context, []lockfile.Package) (audit.Result, error)
	// CI says that the caller runs in continuous integration.
	CI bool
	// Ask shows findings to the user, and asks whether to go on.
	Ask func(context.Context, []audit.Finding) (questions.Answer, error)

	// turn is held during a check, while the next tarballs gather in waiting.
	turn sync.Mutex
	// early, which the turn guards, answers for the releases of [Gate.Anticipate].
	early *earlyCheck

	mu      sync.Mutex
	waiting []lockfile.Package
	// refusals has nil for each release that may pass.
	refusals map[lockfile.Package]error
	outcome  Outcome
}

// An Outcome is all that a gate found and did.
type Outcome struct {
	// Status is what the command must end with, or 0 if it was not stopped.
	Status  int32
	Checked int
	// Stopping are the findings that blocked, Risky those that went through
	// although they call for a question or worse, and Others the rest.
	Stopping, Risky, Others []audit.Finding
	// Unaudited says why some packages could not be checked.
	Unaudited error
}

// maxReleases bounds what a guest can make a gate remember.
const maxReleases = 200_000

var (
	errDeclined = errors.New("the user declined it")
	errTooMany  = errors.New("the command has asked for too many packages to audit")
)

// Outcome returns what has happened so far.
func (g *Gate) Outcome() Outcome {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.outcome
}

// Tarball returns nil if the command may download the release.
func (g *Gate) Tarball(ctx context.Context, name, version string) error {
	release := lockfile.Package{Name: name, Version: version}
	if decided, refusal := g.enqueue(release); decided {
		return refusal
	}
	g.turn.Lock()
	defer g.turn.Unlock()
	// Again, since it may have been decided meanwhile, or its batch abandoned.
	if decided, refusal := g.enqueue(release); decided {
		return refusal
	}
	g.mu.Lock()
	batch := g.waiting
	g.waiting = nil
	g.mu.Unlock()
	if err := g.decide(ctx, batch); err != nil {
		return err
	}
	_, refusal := g.enqueue(release)
	return refusal
}

func (g *Gate) enqueue(release lockfile.Package) (decided bool, refusal error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if refusal, decided = g.refusals[release]; decided {
		return true, refusal
	}
	if len(g.refusals)+len(g.waiting) >= maxReleases {
		return true, errTooMany
	}
	g.waiting = append(g.waiting, release)
	return false, nil
}

// Review audits what an install will bring in. It fails only if ctx ends; see [Gate.Outcome].
func (g *Gate) Review(ctx context.Context, packages []lockfile.Package) error {
	g.turn.Lock()
	defer g.turn.Unlock()
	return g.decide(ctx, packages)
}

// Unknown records that it could not be told what an install will bring in.
func (g *Gate) Unknown(why error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.outcome.Unaudited = why
	if g.Rules.Level == config.AuditStrict {
		g.outcome.Status = api.StatusBlocked
	}
}

// decide needs the turn.
func (g *Gate) decide(ctx context.Context, packages []lockfile.Package) error {
	g.mu.Lock()
	packages = slices.DeleteFunc(lockfile.Distinct(slices.Clone(packages)), func(p lockfile.Package) bool {
		_, decided := g.refusals[p]
		return decided
	})
	before := g.outcome
	g.mu.Unlock()

	// Once OSV has failed, waiting for it again would slow each download.
	var result audit.Result
	err := before.Unaudited
	if !errors.Is(err, audit.ErrUnreachable) {
		result, err = g.check(ctx, packages)
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	verdict := g.judge(ctx, result.Findings, err, before.Status)

	g.mu.Lock()
	defer g.mu.Unlock()
	if g.refusals == nil {
		g.refusals = map[lockfile.Package]error{}
	}
	for _, release := range packages {
		g.refusals[release] = cmp.Or(verdict.refusals[release], verdict.refuseAll)
	}
	o := &g.outcome
	o.Status, o.Unaudited, o.Checked = cmp.Or(o.Status, verdict.Status), cmp.Or(err, o.Unaudited), o.Checked+result.Checked
	o.Stopping, o.Risky, o.Others = append(o.Stopping, verdict.Stopping...), append(o.Risky, verdict.Risky...), append(o.Others, verdict.Others...)
	return nil
}

// A verdict is on one batch of releases.
type verdict struct {
	Outcome
	refusals  map[lockfile.Package]error
	refuseAll error
}

// judge asks the user only if nothing has stopped the command anyway.
func (g *Gate) judge(ctx context.Context, findings []audit.Finding, unaudited error, status int32) verdict {
	v := verdict{refusals: map[lockfile.Package]error{}}
	v.Status = status
	var doubtful []audit.Finding
	for _, f := range findings {
		switch severity := string(f.Severity); {
		case g.Rules.Blocks(severity):
			v.Status, v.Stopping = api.StatusBlocked, append(v.Stopping, f)
			v.refusals[f.Package] = cmp.Or(v.refusals[f.Package], fmt.Errorf("%v is blocked by the audit: %s (%s)", f.Package, f.Severity, f.ID))
		case g.Rules.Prompts(severity):
			doubtful = append(doubtful, f)
		case f.Severity == audit.Malware || f.Severity == audit.Critical:
			v.Risky = append(v.Risky, f)
		default:
			v.Others = append(v.Others, f)
		}
	}
	if unaudited != nil && g.Rules.Level == config.AuditStrict {
		v.Status, v.refuseAll = api.StatusBlocked, hint.Wrap(unaudited, "audit.level is strict")
	}
	if len(doubtful) == 0 {
		return v
	}
	approved, asked := false, false
	if v.Status == 0 {
		approved, asked = g.approve(ctx, doubtful)
	}
	switch {
	case !approved:
		v.Status = cmp.Or(v.Status, api.StatusDeclined)
		for _, f := range doubtful {
			v.refusals[f.Package] = cmp.Or(v.refusals[f.Package], errDeclined)
		}
		if !asked {
			v.Stopping = append(v.Stopping, doubtful...)
		}
	case !asked:
		v.Risky = append(v.Risky, doubtful...)
	}
	return v
}

// approve also reports whether the user has seen the findings.
func (g *Gate) approve(ctx context.Context, findings []audit.Finding) (approved, asked bool) {
	if g.CI && g.Rules.AutoApproveInCI {
		return true, false
	}
	answer, err := g.Ask(ctx, findings)
	if errors.Is(err, questions.ErrNobody) {
		return g.Rules.Level != config.AuditStrict, false
	}
	return answer != questions.Deny, err == nil
}
