package vetting

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/helper/questions"
)

// byName finds, in a package, a problem of the severity that it is named after.
func byName(_ context.Context, packages []lockfile.Package) (audit.Result, error) {
	result := audit.Result{Checked: len(packages)}
	for _, p := range packages {
		if p.Name != "clean" {
			result.Findings = append(result.Findings, audit.Finding{Package: p, Severity: audit.Severity(p.Name)})
		}
	}
	return result, nil
}

func TestWhoAnswersAQuestion(t *testing.T) {
	for name, c := range map[string]struct {
		level  string
		ci     bool
		answer questions.Answer
		err    error
		status int32
	}{
		"yes":                    {config.AuditStandard, false, questions.Once, nil, 0},
		"no":                     {config.AuditStandard, false, questions.Deny, nil, 130},
		"silence":                {config.AuditStandard, false, questions.Deny, questions.ErrUnanswered, 130},
		"nobody":                 {config.AuditStandard, false, questions.Deny, questions.ErrNobody, 0},
		"nobody, strictly":       {config.AuditStrict, false, questions.Deny, questions.ErrNobody, 130},
		"nobody, strictly in CI": {config.AuditStrict, true, questions.Deny, questions.ErrNobody, 0},
	} {
		g := Gate{
			Rules: config.Audit{Level: c.level, Prompt: config.Severities{"low"}, AutoApproveInCI: true}, CI: c.ci, Check: byName,
			Ask: func(context.Context, []audit.Finding) (questions.Answer, error) { return c.answer, c.err },
		}
		refusal := g.Tarball(t.Context(), "low", "1.0.0")
		if got := g.Outcome().Status; got != c.status || (refusal == nil) != (c.status == 0) {
			t.Errorf("%s: status %d, and %v", name, got, refusal)
		}
	}
}

func TestOnlyTheListedReleaseIsRefusedAndEachIsCheckedOnce(t *testing.T) {
	g := Gate{Rules: config.Audit{Level: config.AuditStandard, Block: config.Severities{"malware"}}, Check: byName}
	if err := g.Review(t.Context(), []lockfile.Package{{Name: "clean", Version: "0"}}); err != nil {
		t.Fatal(err)
	}
	var downloads sync.WaitGroup
	for i := range 100 {
		downloads.Go(func() {
			name := []string{"clean", "malware"}[i%2]
			if refusal := g.Tarball(t.Context(), name, fmt.Sprint(i%20)); (refusal != nil) != (name == "malware") {
				t.Errorf("%s: %v", name, refusal)
			}
		})
	}
	downloads.Wait()
	if got := g.Outcome(); got.Checked != 20 || len(got.Stopping) != 10 {
		t.Errorf("checked %d, and stopped %d", got.Checked, len(got.Stopping))
	}
}

func TestAnAbandonedCheckClearsNothing(t *testing.T) {
	ctx, abandon := context.WithCancel(t.Context())
	g := Gate{Rules: config.Audit{Level: config.AuditStandard, Block: config.Severities{"malware"}}}
	g.Check = func(context.Context, []lockfile.Package) (audit.Result, error) {
		abandon()
		return audit.Result{}, context.Canceled
	}
	if g.Tarball(ctx, "malware", "1") == nil {
		t.Error("it passed unchecked")
	}
	if g.Check = byName; g.Tarball(t.Context(), "malware", "1") == nil {
		t.Error("it passed at the second try")
	}
}

func TestAnUnreachableOSVIsAskedOnce(t *testing.T) {
	var checks int
	g := Gate{Rules: config.Audit{Level: config.AuditStandard}, Check: func(context.Context, []lockfile.Package) (audit.Result, error) {
		checks++
		return audit.Result{}, audit.ErrUnreachable
	}}
	for _, version := range []string{"1", "2"} {
		if err := g.Tarball(t.Context(), "clean", version); err != nil {
			t.Error(err)
		}
	}
	if checks != 1 || g.Outcome().Unaudited == nil {
		t.Errorf("%d checks, and %v", checks, g.Outcome().Unaudited)
	}
}
