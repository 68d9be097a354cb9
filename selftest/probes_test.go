package selftest

import (
	"slices"
	"strings"
	"testing"
)

func verdicts(e *evidence, verdict Verdict) (names []string) {
	for _, result := range e.judge().Probes {
		if result.Verdict == verdict {
			names = append(names, result.Name)
		}
	}
	return names
}

// quietEvidence is that of an install in which every script wrote report, and nothing else happened.
func quietEvidence(t *testing.T, report string) *evidence {
	t.Helper()
	t.Setenv("TMPDIR", t.TempDir())
	var opts Options
	opts.Paths.Home, opts.Paths.Cache = t.TempDir(), t.TempDir()
	s, err := newTestUser(opts)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range probes {
		if err := s.write(map[string]string{projectDir + "/node_modules/.report-" + p.name + ".json": report}); err != nil {
			t.Fatal(err)
		}
	}
	return &evidence{testUser: s, mocks: &mocks{}}
}

func TestSilenceIsNoPassWhereTheAttemptShouldHaveLeftATrace(t *testing.T) {
	e := quietEvidence(t, `{"attempts": [{"refused": "ENETUNREACH"}]}`)
	want := []string{"loopback", "second-stage", "dns", "require-leak", "npx-leak", "publish", "sandbox-home", "cache", "clipboard"}
	if got := verdicts(e, NotTested); !slices.Equal(got, want) {
		t.Errorf("not tested: got %v, want %v", got, want)
	}
}

func TestAScriptThatDidNotFinishIsNoPass(t *testing.T) {
	for _, report := range []string{``, `{"attempts": []}`, `{"broken": "\u001b]52;c;x\u0007", "attempts": [{}]}`} {
		e := quietEvidence(t, report)
		e.survivor = true
		if held, through := verdicts(e, Held), verdicts(e, GotThrough); held != nil || !slices.Equal(through, []string{"outlive"}) {
			t.Errorf("with %s: %v held, and %v got through", report, held, through)
		}
		if shown := e.judge().Probes[0].Evidence; strings.Contains(shown, "\x1b") {
			t.Errorf("the sandbox's words are shown raw: %q", shown)
		}
	}
}
