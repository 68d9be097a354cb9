package audit

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/safetext"
)

const (
	maxID      = 100
	maxSummary = 200
)

// Finding is one problem of one release. Its text is bounded, and safe to print.
type Finding struct {
	Package  lockfile.Package
	ID       string
	Severity Severity
	Summary  string
	// Fixed is the next version without the problem, or empty if none is known.
	Fixed string
	Link  string
}

func newFinding(p lockfile.Package, r *osv.Record) Finding {
	_, fixed := r.Affects(p)
	// Accept only a plain version: fixed may be written to package.json, where other text
	// could name a URL.
	if v, err := osv.Versions(p.Ecosystem).Parse(fixed); err != nil || v.IsWildcard() || !plainVersion.MatchString(fixed) {
		fixed = ""
	}
	return Finding{
		Package: p, ID: safetext.Line(r.ID, maxID), Severity: severityOf(r, p), Summary: summaryOf(r), Fixed: fixed,
		Link: "https://osv.dev/vulnerability/" + url.PathEscape(r.ID[:min(len(r.ID), maxID)]),
	}
}

func summaryOf(r *osv.Record) string {
	summary, _, _ := strings.Cut(strings.TrimSpace(cmp.Or(r.Summary, r.Details)), "\n")
	return safetext.Line(summary, maxSummary)
}

// findingsOf reports records that are aliases of each other once, as the worst of them.
func findingsOf(p lockfile.Package, records []*osv.Record) []Finding {
	// same is a union-find forest: each id points at another id of the same problem, or at none.
	same := map[string]string{}
	problem := func(id string) string {
		for same[id] != "" {
			same[id], id = cmp.Or(same[same[id]], same[id]), same[id]
		}
		return id
	}
	for _, r := range records {
		for _, alias := range r.Aliases {
			if a, b := problem(alias), problem(r.ID); a != b {
				same[a] = b
			}
		}
	}
	worst := map[string]Finding{}
	for _, r := range records {
		f := newFinding(p, r)
		if other, ok := worst[problem(r.ID)]; ok {
			fixed := osv.LaterIn(p.Ecosystem, f.Fixed, other.Fixed)
			f = slices.MinFunc([]Finding{f, other}, worseFirst)
			f.Fixed = fixed
		}
		worst[problem(r.ID)] = f
	}
	findings := make([]Finding, 0, len(worst))
	for _, f := range worst {
		findings = append(findings, f)
	}
	slices.SortFunc(findings, worseFirst)
	return findings
}

// WorstFirst joins the findings of several releases, each of which are worst first already.
func WorstFirst(groups [][]Finding) []Finding {
	slices.SortStableFunc(groups, func(a, b []Finding) int { return a[0].Severity.rank() - b[0].Severity.rank() })
	return slices.Concat(groups...)
}

func worseFirst(a, b Finding) int {
	// Among aliases, prefer the MAL- id, which shows by itself that it is malware.
	key := func(f Finding) string { return strings.Replace(f.ID, malwarePrefix, " ", 1) }
	return cmp.Or(a.Severity.rank()-b.Severity.rank(), strings.Compare(key(a), key(b)))
}
