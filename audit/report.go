package audit

import "github.com/fend-dev/fend/api"

// maxNamed bounds the unchecked packages that a report names.
const maxNamed = 10

// Report returns r for a client.
func (r Result) Report() *api.AuditReport {
	report := &api.AuditReport{Checked: int64(r.Checked), Private: int64(r.Private), Unchecked: int64(len(r.Unchecked))}
	for _, p := range r.Unchecked[:min(len(r.Unchecked), maxNamed)] {
		report.UncheckedExamples = append(report.UncheckedExamples, p.String())
	}
	for _, f := range r.Findings {
		report.Findings = append(report.Findings, &api.Finding{
			Package: f.Package.Name, Version: f.Package.Version, Ecosystem: f.Package.Ecosystem.OSV(),
			Id: f.ID, Severity: string(f.Severity), Summary: f.Summary, Fixed: f.Fixed, Link: f.Link,
		})
	}
	return report
}
