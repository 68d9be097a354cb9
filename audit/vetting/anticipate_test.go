package vetting

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/helper/config"
)

func TestAnEarlyAnswerCountsOnlyForTheSamePackages(t *testing.T) {
	clean, listed := []lockfile.Package{{Name: "clean", Version: "1.0.0"}}, []lockfile.Package{{Name: "listed", Version: "1.0.0"}}
	for _, c := range []struct {
		expected, reviewed []lockfile.Package
		checks, status     int32
	}{{listed, listed, 1, api.StatusBlocked}, {clean, listed, 2, api.StatusBlocked}, {listed, clean, 2, 0}} {
		var checks atomic.Int32
		gate := &Gate{Rules: config.Audit{Level: config.AuditStandard, Block: []string{string(audit.Malware)}}}
		gate.Check = func(_ context.Context, packages []lockfile.Package) (result audit.Result, _ error) {
			if checks.Add(1); packages[0] == listed[0] {
				result.Findings = []audit.Finding{{Package: listed[0], Severity: audit.Malware}}
			}
			return result, nil
		}
		stop := gate.Anticipate(t.Context(), c.expected)
		err := gate.Review(t.Context(), c.reviewed)
		if stop(); err != nil || checks.Load() != c.checks || gate.Outcome().Status != c.status {
			t.Errorf("%+v: %d checks, %+v, %v", c, checks.Load(), gate.Outcome(), err)
		}
	}
}
