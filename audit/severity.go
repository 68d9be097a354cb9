package audit

import (
	"slices"
	"strings"

	cvss30 "github.com/pandatix/go-cvss/30"
	cvss31 "github.com/pandatix/go-cvss/31"
	cvss40 "github.com/pandatix/go-cvss/40"

	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/ecosystem/lockfile"
)

// Severity is the word that settings and reports use.
type Severity string

// The severities, worst first. An advisory that nobody has rated counts as Medium.
const (
	Malware  Severity = "malware"
	Critical Severity = "critical"
	High     Severity = "high"
	Medium   Severity = "medium"
	Low      Severity = "low"
)

const (
	malwarePrefix = "MAL-"
	// maliciousCode is the weakness by which other databases mark malware.
	maliciousCode = "CWE-506"
)

// rank is lower for what is worse.
func (s Severity) rank() int {
	return slices.Index([]Severity{Malware, Critical, High, Medium, Low}, s)
}

var githubSeverities = map[string]Severity{"CRITICAL": Critical, "HIGH": High, "MODERATE": Medium, "MEDIUM": Medium, "LOW": Low}

func severityOf(r *osv.Record, p lockfile.Package) Severity {
	if isMalware(r, p) {
		return Malware
	}
	word, _ := r.Database["severity"].(string)
	if severity, ok := githubSeverities[strings.ToUpper(word)]; ok {
		return severity
	}
	vectors := slices.Clone(r.Severity)
	for _, a := range r.For(p) {
		vectors = append(vectors, a.Severity...)
	}
	worst := -1.0
	for _, v := range vectors {
		worst = max(worst, score(v.Score))
	}
	switch {
	case worst >= 9:
		return Critical
	case worst >= 7:
		return High
	case worst >= 4 || worst < 0:
		return Medium
	}
	return Low
}

func isMalware(r *osv.Record, p lockfile.Package) bool {
	weaknesses, _ := r.Database["cwe_ids"].([]any)
	if strings.HasPrefix(r.ID, malwarePrefix) || slices.Contains(weaknesses, any(maliciousCode)) {
		return true
	}
	for _, a := range r.For(p) {
		weaknesses, _ := a.Database["cwes"].([]any)
		for _, weakness := range weaknesses {
			if fields, _ := weakness.(map[string]any); fields["cweId"] == maliciousCode {
				return true
			}
		}
	}
	return false
}

// score returns -1 for what is not a vector of CVSS 3 or 4.
func score(vector string) float64 {
	if v, err := cvss40.ParseVector(vector); err == nil {
		return v.Score()
	}
	if v, err := cvss31.ParseVector(vector); err == nil {
		return v.BaseScore()
	}
	if v, err := cvss30.ParseVector(vector); err == nil {
		return v.BaseScore()
	}
	return -1
}
