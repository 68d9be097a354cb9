package osv

import (
	"slices"

	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// Record is an advisory, as far as fend uses it. Its text is hostile input.
type Record struct {
	ID        string     `json:"id"`
	Modified  string     `json:"modified"`
	Withdrawn string     `json:"withdrawn,omitempty"`
	Aliases   []string   `json:"aliases,omitempty"`
	Summary   string     `json:"summary,omitempty"`
	Details   string     `json:"details,omitempty"`
	Severity  []Vector   `json:"severity,omitempty"`
	Affected  []Affected `json:"affected,omitempty"`
	// Database has no fixed form: each database fills it in its own way.
	Database map[string]any `json:"database_specific,omitempty"`
}

// Vector is a CVSS vector.
type Vector struct {
	Type  string `json:"type"`
	Score string `json:"score"`
}

// Name is a package in an ecosystem.
type Name struct {
	Ecosystem string `json:"ecosystem"`
	Name      string `json:"name"`
}

// NameOf returns what OSV calls the package of a release.
func NameOf(p lockfile.Package) Name { return Name{p.Ecosystem.OSV(), p.Name} }

// Affected lists versions of one package.
type Affected struct {
	Package  Name           `json:"package"`
	Versions []string       `json:"versions,omitempty"`
	Ranges   []Range        `json:"ranges,omitempty"`
	Severity []Vector       `json:"severity,omitempty"`
	Database map[string]any `json:"database_specific,omitempty"`
}

// Range is a series of events, in any order.
type Range struct {
	Type   string  `json:"type"`
	Events []Event `json:"events"`
}

// Event has one of its fields set.
type Event struct {
	Introduced   string `json:"introduced,omitempty"`
	Fixed        string `json:"fixed,omitempty"`
	LastAffected string `json:"last_affected,omitempty"`
	Limit        string `json:"limit,omitempty"`
}

// For returns the entries about p's package, in any version.
func (r *Record) For(p lockfile.Package) []Affected {
	var entries []Affected
	for _, a := range r.Affected {
		if p.Ecosystem == lockfile.PyPI {
			a.Package.Name = lockfile.NormalizePyPI(a.Package.Name)
		}
		if a.Package == NameOf(p) {
			entries = append(entries, a)
		}
	}
	return entries
}

// Affects reports whether r covers a release, and the version that ends the
// interval which it is in, if there is one.
func (r *Record) Affects(p lockfile.Package) (affected bool, fixed string) {
	for _, a := range r.For(p) {
		affected = affected || slices.ContainsFunc(a.Versions, func(listed string) bool { return IsVersionOf(p, listed) })
		for _, series := range a.Ranges {
			if inside, end := series.contains(p.Ecosystem, publicVersion(p)); inside {
				affected, fixed = true, LaterIn(p.Ecosystem, fixed, end)
			}
		}
	}
	return affected, fixed
}

func (r Range) contains(ecosystem lockfile.Ecosystem, version string) (inside bool, fixed string) {
	if r.Type != "SEMVER" && r.Type != "ECOSYSTEM" {
		return false, ""
	}
	events := slices.Clone(r.Events)
	slices.SortStableFunc(events, func(a, b Event) int {
		if order := compare(ecosystem, a.version(), b.version()); order != 0 {
			return order
		}
		return a.rank() - b.rank()
	})
	limited, belowLimit := false, false
	for _, e := range events {
		order := compare(ecosystem, version, e.version())
		switch {
		case e.Limit != "":
			limited, belowLimit = true, belowLimit || e.Limit == "*" || order < 0
		case e.Introduced != "" && order >= 0:
			inside = true
		case e.Fixed != "" && order >= 0, e.LastAffected != "" && order > 0:
			inside = false
		}
	}
	if !inside || (limited && !belowLimit) {
		return false, ""
	}
	for _, e := range events {
		if e.Fixed != "" && compare(ecosystem, version, e.Fixed) < 0 {
			return true, e.Fixed
		}
		if e.LastAffected != "" && compare(ecosystem, version, e.LastAffected) <= 0 {
			break
		}
	}
	return true, ""
}

func (e Event) version() string { return e.Introduced + e.Fixed + e.LastAffected + e.Limit }

// rank orders events of one version, so that an interval can start where
// another was fixed, and can end where it starts.
func (e Event) rank() int {
	return slices.IndexFunc([]string{e.Fixed, e.Introduced, e.LastAffected, e.Limit}, func(v string) bool { return v != "" })
}
