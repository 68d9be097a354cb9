package activity

import (
	"slices"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/audit/age"
	"github.com/fend-dev/fend/audit/vetting"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/network/calllog"
)

// minMasked is the shortest value that is masked. Masking a value such as "1" would garble version numbers.
const minMasked = 8

// Stops returns for the log what the audit and the release age kept from a command,
// the worst first. secrets are masked, since the command chose the names and the URLs.
func Stops(outcome vetting.Outcome, withheld []age.Withheld, secrets []string) (stops []calllog.Stop) {
	add := func(what string, findings []audit.Finding) {
		for _, f := range findings {
			stops = append(stops, calllog.Stop{
				Outcome: what, Release: f.Package.String(), Why: f.Summary, Severity: string(f.Severity), Advisory: f.ID, Alternative: f.Fixed,
			})
		}
	}
	add("deleted", outcome.Deleted)
	add("blocked", outcome.Stopping)
	add("declined", outcome.Declined)
	if outcome.Status == api.StatusBlocked && len(outcome.Stopping) == 0 && outcome.Unaudited != nil {
		stops = append(stops, calllog.Stop{Outcome: "unaudited", Why: outcome.Unaudited.Error()})
	}
	for _, w := range withheld {
		stops = append(stops, calllog.Stop{Outcome: "withheld", Release: w.Release, Why: w.Why, Alternative: w.Instead})
	}
	secrets = slices.DeleteFunc(slices.Clone(secrets), func(value string) bool { return len(value) < minMasked })
	for i, stop := range stops {
		stops[i].Release, stops[i].Why = install.Mask(stop.Release, secrets), install.Mask(stop.Why, secrets)
	}
	return stops
}
