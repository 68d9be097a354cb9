package vetting

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/internal/questions"
)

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
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newRig(t).command(c.level)
			d.Rules.Prompt, d.Rules.AutoApproveInCI, d.CI = config.Severities{"low"}, true, c.ci
			d.Ask = func(context.Context, []audit.Finding) (questions.Answer, error) { return c.answer, c.err }
			d.answers = map[lockfile.Package]answer{
				release("low"): {findings: []audit.Finding{{Package: release("low"), Severity: audit.Low}}, received: time.Now()},
			}
			refusal := d.Download(t.Context(), release("low"))
			if got := d.Outcome().Status; got != c.status || (refusal == nil) != (c.status == 0) {
				t.Errorf("status %d, and %v", got, refusal)
			}
			equal(t, "the user declined it", len(d.Outcome().Declined) == 1, name == "no")
		})
	}
}

// inMemory answers in place of a server, so that a test can run on a fake clock.
type inMemory func(*http.Request) (*http.Response, error)

func (f inMemory) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestOneQuestionCoversDownloadsThatComeTogether(t *testing.T) {
	for _, withMalware := range []bool{false, true} {
		d := newRig(t).command(config.AuditStandard)
		synctest.Test(t, func(t *testing.T) {
			d.Start(t.Context())
			var asked []int
			d.Ask = func(_ context.Context, findings []audit.Finding) (questions.Answer, error) {
				asked = append(asked, len(findings))
				return questions.Once, nil
			}
			severities := []audit.Severity{audit.Critical, audit.Low, audit.Low, audit.Low}
			if withMalware {
				severities[3] = audit.Malware
			}
			for i, severity := range append(severities, audit.Critical) {
				p := release(fmt.Sprint(i))
				d.answers[p] = answer{findings: []audit.Finding{{Package: p, Severity: severity}}, received: time.Now()}
			}
			var first sync.WaitGroup
			first.Go(func() { _ = d.Download(t.Context(), release("0")) })
			for _, name := range []string{"1", "2", "3"} {
				time.Sleep(downloadPause / 2)
				_ = d.Download(t.Context(), release(name))
			}
			// Its Download would wait on a mutex, which holds up a fake clock.
			check(t, d.want(release("4")))
			first.Wait()
			equal(t, "findings in each question, and status", fmt.Sprint(asked, d.Outcome().Status), map[bool]string{false: "[2] 0", true: "[] 2"}[withMalware])
		})
	}
}

func TestOnlyTheListedReleaseIsRefusedAndEachIsCheckedOnce(t *testing.T) {
	r := newRig(t)
	d := r.command(config.AuditStandard)
	var downloads sync.WaitGroup
	for i := range 100 {
		downloads.Go(func() {
			name := []string{fmt.Sprint("clean", i%20), "listed"}[i%2]
			if refusal := d.Download(t.Context(), release(name)); (refusal != nil) != (name == "listed") {
				t.Errorf("%s: %v", name, refusal)
			}
		})
	}
	downloads.Wait()
	got := d.Outcome()
	equal(t, "checked, asked, stopped and recorded", fmt.Sprint(got.Checked, len(r.osv.Asked()), len(got.Stopping), len(d.Inventory.cached)), "11 11 1 10")
}

func TestAnAbandonedCheckClearsNothing(t *testing.T) {
	d := newRig(t).command(config.AuditStandard)
	abandoned, abandon := context.WithCancel(t.Context())
	abandon()
	if d.Download(abandoned, release("listed")) == nil || d.Download(t.Context(), release("listed")) == nil {
		t.Error("it passed")
	}
}

func TestAFailureOfOSVConcernsOnlyItsOwnBatch(t *testing.T) {
	r := newRig(t)
	d := r.command(config.AuditStandard)
	r.start(d, true)
	r.failOnce()
	check(t, d.Download(t.Context(), release("missed")))
	equal(t, "the next download is refused", d.Download(t.Context(), release("listed")) != nil, true)
	equal(t, "the failure is reported", errors.Is(d.Outcome().Unaudited, audit.ErrUnreachable), true)
	equal(t, "the next command checks first", r.start(r.command(config.AuditStandard), false), "[missed] []")

	r.failOnce()
	equal(t, "known malware is refused in an outage", r.command(config.AuditStandard).Download(t.Context(), release("listed")) != nil, true)
}

func TestAnOSVThatIsSlowToFailIsLeftAloneForAWhile(t *testing.T) {
	d := newRig(t).command(config.AuditStandard)
	synctest.Test(t, func(t *testing.T) {
		batches := 0
		d.Auditor.OSV.HTTP = &http.Client{Transport: inMemory(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodPost {
				batches++
			}
			<-r.Context().Done()
			return nil, r.Context().Err()
		})}
		for _, name := range []string{"a", "b", "c", "d"} {
			check(t, d.Download(t.Context(), release(name)))
		}
		equal(t, "batches", batches, 2)
		time.Sleep(slowPause)
		check(t, d.Download(t.Context(), release("e")))
		equal(t, "batches after the pause", batches, 3)
	})
}

func TestStrictBlocksWhatCannotBeAudited(t *testing.T) {
	for name, download := range map[string]func(*rig, *DownloadAuditor) error{
		"an odd name": func(_ *rig, d *DownloadAuditor) error { return d.Download(t.Context(), release("a b")) },
		"a long name": func(_ *rig, d *DownloadAuditor) error {
			return d.Download(t.Context(), release(strings.Repeat("a", 1000)))
		},
		"no name": func(_ *rig, d *DownloadAuditor) error { return d.Unidentified("registry.example.test/x.tgz") },
		"a rejected name": func(r *rig, d *DownloadAuditor) error {
			r.osv.Reject("a")
			return d.Download(t.Context(), release("a"))
		},
		"an outage": func(r *rig, d *DownloadAuditor) error { r.failOnce(); return d.Download(t.Context(), release("a")) },
	} {
		for level, status := range map[string]int32{config.AuditStrict: 2, config.AuditStandard: 0} {
			r := newRig(t)
			d := r.command(level)
			refusal := download(r, d)
			if got := d.Outcome(); got.Status != status || (refusal != nil) != (status != 0) || !strings.HasPrefix(fmt.Sprint(got.Unaudited), "not audited") {
				t.Errorf("%s in %s: %v, and %+v", name, level, refusal, got)
			}
		}
	}
}
