// Package audit finds the known malware and vulnerabilities among npm and Python packages,
// by asking the OSV database. Get packages from [lockfile.Find], and pass them to
// [Auditor.Check].
//
// Its subpackages are osv (the API client), vetting (the audit of a running command's
// downloads), age (the minimum release age) and fix (`fend audit --fix`).
package audit

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// ErrUnreachable means that OSV gave no complete answer. Callers must not treat that as "no
// findings".
var ErrUnreachable = errors.New("not audited")

const maxNameLength = 214

var (
	// plainName takes old names too, which may have capitals and some punctuation.
	plainName    = regexp.MustCompile(`^(@[\w.~!*'()-]+/)?[\w.~!*'()-]+$`)
	plainVersion = regexp.MustCompile(`^[0-9][0-9A-Za-z.+!_-]{0,255}$`)
)

// Auditor checks packages. It is safe for concurrent use.
type Auditor struct {
	OSV osv.Client
	// Packages in PrivateScopes, such as "@acme", are not audited. Their names should not be
	// sent to OSV, and a public package of the same name would be unrelated.
	PrivateScopes []string
	// Known, unless nil, remembers the malware that OSV reports, and is used when OSV cannot
	// be reached.
	Known *KnownMalware
}

// IsPrivate reports whether p is in one of the private scopes.
func (a *Auditor) IsPrivate(p lockfile.Package) bool {
	scope, _, _ := strings.Cut(p.Name, "/")
	return !p.Public && slices.Contains(a.PrivateScopes, scope)
}

// KnownFindings returns the malware findings that OSV has reported for p before. It makes no
// request.
func (a *Auditor) KnownFindings(p lockfile.Package) []Finding {
	if records := a.Known.recordsFor(p); len(records) > 0 && !a.IsPrivate(p) {
		return findingsOf(p, records)
	}
	return nil
}

// Result is what a check found.
type Result struct {
	// Findings are grouped by release, and both those and the groups are worst first.
	Findings []Finding
	// Checked and Private count distinct releases.
	Checked, Private int
	// Unchecked are those whose name or version OSV would not take.
	Unchecked []lockfile.Package
}

// Check asks OSV about packages, by name and version alone. Unless ctx ended, an
// error wraps [ErrUnreachable], and the result still has what was found until then,
// and the malware that was known before.
func (a *Auditor) Check(ctx context.Context, packages []lockfile.Package) (Result, error) {
	var result Result
	var queries []*osv.Query
	for _, p := range lockfile.Distinct(slices.Clone(packages)) {
		switch {
		case a.IsPrivate(p):
			result.Private++
		case len(p.Name) > maxNameLength || !plainName.MatchString(p.Name) || !plainVersion.MatchString(p.Version):
			result.Unchecked = append(result.Unchecked, p)
		default:
			queries = append(queries, &osv.Query{Package: p})
		}
	}
	var records map[osv.Hit]*osv.Record
	err := a.OSV.Ask(ctx, queries)
	if err == nil {
		var hits []osv.Hit
		for _, q := range queries {
			hits = append(hits, q.Hits...)
		}
		records, err = a.OSV.Records(ctx, hits)
	}
	a.collect(&result, queries, records, err == nil)
	if err == nil && result.Checked == 0 && len(queries) > 0 {
		err = errors.New("it rejected every query")
	}
	switch {
	case ctx.Err() != nil:
		return result, context.Cause(ctx)
	case err != nil:
		result.Checked = 0
		return result, a.unreachable(err)
	}
	return result, nil
}

// collect turns OSV's answers into findings. complete says that none is missing.
func (a *Auditor) collect(result *Result, queries []*osv.Query, records map[osv.Hit]*osv.Record, complete bool) {
	defer a.Known.save()
	var groups [][]Finding
	for _, q := range queries {
		if q.Rejected {
			result.Unchecked = append(result.Unchecked, q.Package)
		} else {
			result.Checked++
		}
		active := activeRecords(q, records)
		if complete && !q.Rejected {
			a.Known.withdraw(q.Package, active)
		} else {
			active = append(a.Known.recordsFor(q.Package), active...)
		}
		if len(active) > 0 {
			a.Known.remember(q.Package, active)
			groups = append(groups, findingsOf(q.Package, active))
		}
	}
	result.Findings = WorstFirst(groups)
}

func activeRecords(q *osv.Query, records map[osv.Hit]*osv.Record) (active []*osv.Record) {
	for _, hit := range q.Hits {
		if record := records[hit]; record != nil && record.Withdrawn == "" {
			active = append(active, record)
		} else if record == nil && strings.HasPrefix(hit.ID, malwarePrefix) {
			// The record could not be fetched, but a MAL- id is enough to know that this is malware.
			active = append(active, &osv.Record{ID: hit.ID, Summary: "Malicious code"})
		}
	}
	return active
}

func (a *Auditor) unreachable(cause error) error {
	host := "OSV"
	if u, err := url.Parse(a.OSV.URL); err == nil {
		host = "OSV at " + u.Host
	}
	return hint.Wrap(fmt.Errorf("%w: could not ask %s: %s", ErrUnreachable, host, safetext.Line(cause.Error(), 300)),
		"check your connection and proxy, or set FEND_OSV_URL to a mirror")
}
