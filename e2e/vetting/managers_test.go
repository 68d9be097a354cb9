//go:build linux

package vetting_test

import (
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
)

func TestListedMalwareNeverRuns(t *testing.T) {
	for name, m := range managers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			p := w.project(t, m, `"clean": "1.0.0", "listed": "1.0.0"`, nil)
			const snapshot = "find . -type f | sort | xargs cksum"
			blocked := func(line string) {
				t.Helper()
				before := p.Host(t, snapshot).Stdout
				fend(t, p, line).Expect(t, 2, "the audit blocked", "listed@1.0.0", "MAL-2026-1")
				p.Host(t, snapshot).Prints(t, before)
			}

			blocked(m.program() + " install")
			setDependencies(t, p, m, `"clean": "1.0.0"`)
			blocked(m.program() + " add carrier")
			if m.dlx != "" {
				blocked(m.dlx + " listed")
			}

			fend(t, p, m.program()+" install").Expect(t, 0, "audited 1 package: no known problems")
			expectRan(t, p, "clean shop")

			// Without the audit the same install runs it, and leaves it in the lockfile and the sandbox's cache.
			w.In(w.FendHome).Write(t, harness.Files{"config.toml": "[audit]\nlevel = \"off\"\n"})
			fend(t, p, m.program()+" add carrier").Expect(t, 0)
			p.Host(t, "grep -c listed ran.log; : >ran.log; rm -r node_modules $FEND_HOME/config.toml").Prints(t, "1\n")
			blocked(m.frozen)
			fend(t, p, m.program()+" remove carrier").Expect(t, 0)
		})
	}
}

func TestAnInstallThatIsNotTypedDirectlyIsCheckedAtTheGateway(t *testing.T) {
	t.Parallel()
	p := newWorld(t).project(t, managers["npm"], `"carrier": "1.0.0"`, nil)
	p.Run(t, "sh", "-c", "npm install && echo done").Expect(t, 2, "listed@1.0.0")
	expectRan(t, p, "")
	if p.Exists("node_modules/listed/note") {
		t.Error("the package is in the project")
	}
}

func TestWorkspacesPrefixesAndGlobalInstallsAreAudited(t *testing.T) {
	t.Parallel()
	p := newWorld(t).Project(t, "shop", harness.Files{
		"package.json":              `{"workspaces": ["packages/*"], "dependencies": {"local": "file:vendor/local"}}`,
		"packages/a b/package.json": `{"name": "a", "version": "1.0.0"}`,
		"vendor/local/package.json": `{"name": "local", "version": "1.0.0"}`,
		"tools/package.json":        `{"dependencies": {"listed": "1"}}`,
	})
	for _, line := range []string{"npm i -w a listed", "npm --prefix tools inst", "npm i --prefix=/workspace/tools", "npm i -g listed", "npm i --no-save --no-package-lock listed"} {
		if got := fend(t, p, line).Expect(t, 2, "listed@1.0.0"); got.Stdout != "" {
			t.Errorf("%s was started: %v", line, got)
		}
	}
	fend(t, p.In(p.Join("packages/a b")), "npm i listed").Expect(t, 2, "listed@1.0.0")
	p.Host(t, "find . -name 'package-lock.json' -o -name node_modules").Prints(t, "")
	fend(t, p, "npm i -w a clean").Expect(t, 0, "audited 1 package")
}

func TestAFrozenInstallOfALockfileThatDoesNotParseIsRefused(t *testing.T) {
	t.Parallel()
	p := newWorld(t).project(t, managers["npm"], `"clean": "1.0.0"`, harness.Files{"package-lock.json": "{\n<<<<<<< HEAD\n=======\n>>>>>>> b\n}\n"})
	fend(t, p, "npm ci").Expect(t, 125, "package-lock.json: line 2 is a merge conflict marker", "hint: ")
	// npm itself mends such a file, and then its result is audited.
	fend(t, p, "npm install").Expect(t, 0, "audited 1 package")
}

func TestAnInstallThatFailsDoesSoInItsOwnWords(t *testing.T) {
	t.Parallel()
	p := newWorld(t).project(t, managers["npm"], `"missing": "1.0.0"`, nil)
	p.Host(t, "fend npm install 2>errors; echo $?; grep -c 'code E404' errors; grep -c audited errors || true").Prints(t, "1\n1\n0\n")
}

func TestAnInstallThatChangesNothingIsRehearsedOnceAndAuditedEachTime(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	// note.js counts the starts of npm.
	p := w.project(t, managers["npm"], `"clean": "1.0.0"`, harness.Files{"note.js": `require("fs").appendFileSync("/home/fend/starts", "x")`})
	starts := func(status int) string {
		p.Run(t, "-e", "NODE_OPTIONS=-r /workspace/note.js", "npm", "install", "--no-audit").Expect(t, status, "audit")
		return p.Must(t, "sh", "-c", "cat ~/starts; rm -f ~/starts")
	}
	harness.Equal(t, "starts of three installs", starts(0)+" "+starts(0)+" "+starts(0), "xx xx x")
	w.osv.Put(osvtest.Malware("MAL-2026-2", "clean", "1.0.0"))
	harness.Equal(t, "starts once it is listed", starts(2), "")
	setDependencies(t, p, managers["npm"], `"high": "1.0.0"`)
	harness.Equal(t, "starts with another manifest", starts(0), "xx")
}
