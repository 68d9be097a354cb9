package vetting

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/questions"
)

// A consent is what has become of the question that a release's findings call for.
type consent uint8

const (
	unasked consent = iota
	approvedByUser
	refusedByUser
	// These two were settled without the user, who has not seen the findings.
	approvedUnseen
	refusedUnseen
)

func (c consent) refuses() bool { return c == refusedByUser || c == refusedUnseen }

// A package manager asks for its downloads in quick succession. The question waits
// until it has been quiet for this long, so that one question covers them all.
const (
	quietFor  = 500 * time.Millisecond
	maxGather = 10 * time.Second
)

// confirm asks the user, if any of packages calls for that. The question is about all
// that is in doubt by then. With gather, it first waits for more downloads.
func (g *Gate) confirm(gather bool, packages ...lockfile.Package) {
	if len(g.inDoubt(packages)) == 0 {
		return
	}
	g.asking.Lock()
	defer g.asking.Unlock()
	if len(g.inDoubt(packages)) == 0 {
		return
	}
	if gather {
		g.awaitQuiet()
	}
	g.mu.Lock()
	wanted, stopped := lockfile.Distinct(slices.Collect(maps.Keys(g.wanted))), g.stopped
	g.mu.Unlock()
	findings, consent := g.inDoubt(wanted), refusedUnseen
	if !stopped {
		consent = g.seekConsent(findings)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	for _, f := range findings {
		g.wanted[f.Package] = consent
	}
	g.stopped = g.stopped || consent.refuses()
}

// inDoubt returns the findings of packages that still need a question.
func (g *Gate) inDoubt(packages []lockfile.Package) []audit.Finding {
	g.mu.Lock()
	defer g.mu.Unlock()
	var groups [][]audit.Finding
	for _, release := range packages {
		a := g.answers[release]
		if len(a.findings) == 0 || g.wanted[release] != unasked || g.firstBlocking(a) != nil {
			continue
		}
		group := slices.DeleteFunc(slices.Clone(a.findings), func(f audit.Finding) bool { return !g.Rules.Prompts(string(f.Severity)) })
		if len(group) > 0 {
			groups = append(groups, group)
		}
	}
	return audit.WorstFirst(groups)
}

func (g *Gate) awaitQuiet() {
	for deadline := time.Now().Add(maxGather); time.Now().Before(deadline) && g.life.Err() == nil; {
		// A download that waits for OSV may yet join the question.
		g.lookups.turn.Lock()
		g.mu.Lock()
		left := quietFor - time.Since(g.lastWanted)
		if len(g.lookups.waiting) > 0 {
			left = max(left, quietFor/10)
		}
		g.mu.Unlock()
		g.lookups.turn.Unlock()
		if left <= 0 {
			return
		}
		time.Sleep(left)
	}
}

func (g *Gate) seekConsent(findings []audit.Finding) consent {
	if g.CI && g.Rules.AutoApproveInCI {
		return approvedUnseen
	}
	switch answer, err := g.Ask(g.life, findings); {
	case errors.Is(err, questions.ErrNobody) && !g.isStrict():
		return approvedUnseen
	case err != nil:
		return refusedUnseen
	case answer == questions.Once || answer == questions.Always:
		return approvedByUser
	}
	return refusedByUser
}
