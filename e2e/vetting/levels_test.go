//go:build linux

package vetting_test

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
)

func TestLevels(t *testing.T) {
	const unreachable = "FEND_OSV_URL=http://127.0.0.1:9"
	for name, c := range map[string]struct {
		settings, dependency, env string
		status                    int
		says                      string
	}{
		"standard reports high":          {"", "high", "", 0, "1 finding of lower severity"},
		"standard warns if nobody is on": {"", "critical", "", 0, "warning: went on despite"},
		"standard goes on without OSV":   {"", "clean", unreachable, 0, "not audited"},
		"strict blocks high":             {`level = "strict"`, "high", "", 2, "GHSA-high"},
		"strict blocks without OSV":      {`level = "strict"`, "clean", unreachable, 2, "not audited"},
		"warn only reports":              {`level = "warn"`, "listed", "", 0, "MAL-2026-1"},
		"block names severities":         {`block = ["malware", "high"]`, "high", "", 2, "GHSA-high"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.In(w.FendHome).Write(t, harness.Files{"config.toml": "[audit]\n" + c.settings})
			p := w.project(t, managers["npm"], `"`+c.dependency+`": "1.0.0"`, nil).With(strings.Fields(c.env)...)
			got := fend(t, p, "npm install").Expect(t, c.status, c.says)
			if ran := strings.Contains(p.Read(t, "ran.log"), c.dependency); ran != (c.status == 0) || strings.Contains(got.Stderr, "no known problems") {
				t.Errorf("its script ran: %v; %v", ran, got)
			}
		})
	}
}

func TestCriticalFindingsAskOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.osv.Put(osvtest.Vulnerability("GHSA-also-also-also", "high", "2.0.0", "CRITICAL"))
	p := w.project(t, managers["npm"], `"critical": "1.0.0", "high": "1.0.0"`, nil)
	term := p.Terminal(t)
	for _, step := range []struct{ line, answer, status, ran string }{
		{"fend npm install", "", "130", ""},
		{"fend npx --yes critical", "n", "130", ""},
		{"fend npm install", "y", "0", "critical high shop"},
		{"fend npm ci", "n", "130", ""},
	} {
		term.Run(t, step.line)
		term.Expect(t, `(?s)critical@1\.0\.0.*fixed in 2\.0\.0.*Go on\? \[y/N\] `)
		term.Type(t, step.answer+"\r")
		term.ExpectStatus(t, step.status)
		expectRan(t, p, step.ran)
	}
}

func TestAFixIsOfferedAfterAnInstallIfTheSettingsSaySo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.osv.Put(osvtest.Vulnerability("GHSA-fixa-blef-ixab", "clean", "1.0.1", "LOW"))
	w.registry.Publish(t, harness.Files{"package.json": `{"name": "clean", "version": "1.0.1"}`})
	p := w.project(t, managers["npm"], `"clean": "1.0.0"`, harness.Files{".fend.toml": "[audit]\nfix_on_install = true\n"})
	term := p.Terminal(t)
	term.Run(t, "fend npm install")
	term.Expect(t, `Make these changes\? \[y/N\] `)
	term.Type(t, "y\r")
	if term.ExpectStatus(t, "0"); !strings.Contains(p.Read(t, "package.json"), `"clean": "1.0.1"`) {
		t.Errorf("package.json is %s", p.Read(t, "package.json"))
	}
}

func TestAClonedProjectCannotTurnTheAuditDown(t *testing.T) {
	t.Parallel()
	p := newWorld(t).project(t, managers["npm"], `"listed": "1.0.0"`, harness.Files{".fend.toml": "[audit]\nlevel = \"off\"\nblock = []\n"})
	fend(t, p, "npm install").Expect(t, 2, "ignoring audit.level, audit.block")
	p.Must(t, "trust", "-y")
	fend(t, p, "npm install").Expect(t, 0)
	expectRan(t, p, "listed shop")
}

func TestWithoutRebuildNoScriptRuns(t *testing.T) {
	for name, m := range managers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newWorld(t).project(t, m, `"clean": "1.0.0"`, harness.Files{".fend.toml": "[audit]\nrebuild = false\n"})
			fend(t, p, m.program()+" install").Expect(t, 0)
			if expectRan(t, p, ""); !p.Exists("node_modules/clean/note") {
				t.Error("nothing was installed")
			}
		})
	}
}
