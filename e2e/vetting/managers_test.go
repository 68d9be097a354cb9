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
			// ran.log is among these, so no script has run either.
			const snapshot = "cksum package.json ran.log; cat *lock* | cksum; find . -path '*listed*' -name note"
			blocked := func(line, id string) {
				t.Helper()
				before := p.Host(t, snapshot).Stdout
				fend(t, p, line).Expect(t, 2, "the audit blocked", id)
				p.Host(t, snapshot).Prints(t, before)
			}

			blocked(m.program()+" install", "MAL-2026-1")
			setDependencies(t, p, m, `"clean": "1.0.0"`)
			fend(t, p, m.program()+" install").Expect(t, 0, "audited 1 package: no known problems")
			expectRan(t, p, "clean shop")
			blocked(m.program()+" add carrier", "MAL-2026-1")

			// What has run, and is in the caches, no longer does once it is listed.
			if m.dlx != "" {
				fend(t, p, m.dlx+" high").Expect(t, 0)
				p.Host(t, "grep -q high ran.log && : >ran.log").Expect(t, 0)
				w.osv.Put(osvtest.Malware("MAL-2026-2", "high", "1.0.0"))
				blocked(m.dlx+" high", "MAL-2026-2")
			}
			p.Host(t, "rm -r node_modules && fend "+m.frozen).Expect(t, 0)
			p.Host(t, ": >ran.log; rm -r node_modules").Expect(t, 0)
			w.osv.Put(osvtest.Malware("MAL-2026-3", "clean", "1.0.0"))
			p.Run(t, "sh", "-c", m.program()+" install").Expect(t, 2, "MAL-2026-3")
			expectRan(t, p, "")
			blocked(m.frozen, "MAL-2026-3")
			fend(t, p, m.program()+" remove clean").Expect(t, 0)
		})
	}
}

func TestABlockedOptionalPackageStopsTheWholeInstall(t *testing.T) {
	t.Parallel()
	p := newWorld(t).project(t, managers["npm"], `"clean": "1.0.0"}, "optionalDependencies": {"listed": "1.0.0"`, nil)
	fend(t, p, "npm install").Expect(t, 2, "listed@1.0.0")
	p.Host(t, "cat ran.log; find . -name note -o -name package-lock.json").Prints(t, "")
}

func TestABlockedInstallIsNotSaidToBeCutOff(t *testing.T) {
	t.Parallel()
	p := newWorld(t).project(t, managers["npm"], `"clean": "1.0.0"`, nil)
	p.Must(t, "npm", "install")
	fend(t, p, "npm add listed").Expect(t, 2, "MAL-2026-1")
	harness.Lacks(t, fend(t, p, "true").Expect(t, 0, "the audit stopped `npm add listed`, so packages may be incomplete").Stderr, "cut off")
	harness.Lacks(t, fend(t, p, "npm install").Expect(t, 0).Stderr, "cut off")
	harness.Equal(t, "after a whole install", fend(t, p, "true").Stderr, "")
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
		fend(t, p, line).Expect(t, 2, "listed@1.0.0")
	}
	fend(t, p.In(p.Join("packages/a b")), "npm i listed").Expect(t, 2, "listed@1.0.0")
	p.Host(t, "find . -name 'package-lock.json' -o -name note").Prints(t, "")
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
