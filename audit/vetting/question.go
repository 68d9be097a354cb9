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

// A consent is the state of the question about one release's findings.
type consent uint8

const (
	unasked consent = iota
	approvedByUser
	refusedByUser
	// These two were settled without the user, who has not seen the findings.
	approvedAutomatically
	refusedAutomatically
)

func (c consent) refuses() bool { return c == refusedByUser || c == refusedAutomatically }

// A package manager requests its downloads in quick succession. The question waits for a
// pause of downloadPause, but at most maxPauseWait, so that one question covers them all.
const (
	downloadPause = 500 * time.Millisecond
	maxPauseWait  = 10 * time.Second
)

// confirm asks the user if any of packages needs consent. The question covers every release
// that needs consent by then. With gather, it first waits for more downloads.
func (d *DownloadAuditor) confirm(gather bool, packages ...lockfile.Package) {
	if len(d.needingConsent(packages)) == 0 {
		return
	}
	d.asking.Lock()
	defer d.asking.Unlock()
	if len(d.needingConsent(packages)) == 0 {
		return
	}
	if gather {
		d.waitForDownloadPause()
	}
	d.mu.Lock()
	wanted, stopped := lockfile.Distinct(slices.Collect(maps.Keys(d.wanted))), d.stopped
	d.mu.Unlock()
	findings, consent := d.needingConsent(wanted), refusedAutomatically
	if !stopped {
		consent = d.seekConsent(findings)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	for _, f := range findings {
		d.wanted[f.Package] = consent
	}
	d.stopped = d.stopped || consent.refuses()
}

// needingConsent returns the findings of packages that still need a question.
func (d *DownloadAuditor) needingConsent(packages []lockfile.Package) []audit.Finding {
	d.mu.Lock()
	defer d.mu.Unlock()
	var groups [][]audit.Finding
	for _, release := range packages {
		a := d.answers[release]
		if len(a.findings) == 0 || d.wanted[release] != unasked || d.firstBlocking(a) != nil {
			continue
		}
		group := slices.DeleteFunc(slices.Clone(a.findings), func(f audit.Finding) bool { return !d.Rules.Prompts(string(f.Severity)) })
		if len(group) > 0 {
			groups = append(groups, group)
		}
	}
	return audit.WorstFirst(groups)
}

func (d *DownloadAuditor) waitForDownloadPause() {
	for deadline := time.Now().Add(maxPauseWait); time.Now().Before(deadline) && d.life.Err() == nil; {
		// A download that waits for OSV may yet join the question.
		d.lookups.batchMu.Lock()
		d.mu.Lock()
		left := downloadPause - time.Since(d.lastWanted)
		if len(d.lookups.waiting) > 0 {
			left = max(left, downloadPause/10)
		}
		d.mu.Unlock()
		d.lookups.batchMu.Unlock()
		if left <= 0 {
			return
		}
		time.Sleep(left)
	}
}

func (d *DownloadAuditor) seekConsent(findings []audit.Finding) consent {
	if d.CI && d.Rules.AutoApproveInCI {
		return approvedAutomatically
	}
	switch answer, err := d.Ask(d.life, findings); {
	case errors.Is(err, questions.ErrNobody) && !d.isStrict():
		return approvedAutomatically
	case err != nil:
		return refusedAutomatically
	case answer == questions.Once || answer == questions.Always:
		return approvedByUser
	}
	return refusedByUser
}
