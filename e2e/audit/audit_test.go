//go:build linux

// Package audit_test runs `fend audit` against a mock OSV, and `--fix` with the real npm.
package audit_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/audit/osv"
	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestMain(m *testing.M) { harness.Main(m) }

func newUser(t *testing.T, records ...osv.Record) (*harness.User, *osvtest.Server) {
	t.Helper()
	server := osvtest.Start(t, records...)
	user := mocknet.NewUser(t, harness.Process)
	user.Env = append(user.Env, "FEND_OSV_URL="+server.URL)
	return user, server
}

// lock returns a package-lock.json of releases such as "a@1.0.0".
func lock(releases ...string) string {
	var entries []string
	for _, release := range releases {
		at := strings.LastIndexByte(release, '@')
		entries = append(entries, fmt.Sprintf(`"node_modules/%s": {"version": %q}`, release[:at], release[at+1:]))
	}
	return `{"lockfileVersion": 3, "packages": {` + strings.Join(entries, ",") + "}}\n"
}

func TestReportIsWorstFirstAndSortsTheFixes(t *testing.T) {
	t.Parallel()
	hostile := osvtest.Vulnerability("GHSA-1", "direct", "1.0.1", "LOW")
	hostile.Summary = "\x1b[2Jgone"
	user, _ := newUser(t, hostile, osvtest.Vulnerability("GHSA-2", "deep", "1.1.0", "MODERATE"), osvtest.Vulnerability("GHSA-3", "old", "2.0.0", "HIGH"),
		osvtest.Vulnerability("GHSA-4", "early", "1.1.0-rc.1", "CRITICAL"), osvtest.Malware("MAL-5", "evil", "1.0.0"))
	shop := user.Project(t, "shop", harness.Files{
		"package.json": `{"dependencies": {"direct": "^1.0.0"}}`, "src/index.js": "",
		"package-lock.json": lock("direct@1.0.0", "deep@1.0.0", "old@1.0.0", "early@1.0.0", "evil@1.0.0", "fine@1.0.0"),
	})
	text := user.In(shop.Join("src")).Run(t, "audit").Expect(t, 1).Stdout
	rest := text
	for _, want := range []string{"evil@1.0.0\n  malware", "early@", "old@", "deep@", "direct@", "fixed in 1.0.1: https://osv.dev/vulnerability/GHSA-1", "5 of 6 packages of package-lock.json"} {
		var found bool
		if _, rest, found = strings.Cut(rest, want); !found || strings.Contains(text, "\x1b") {
			t.Fatalf("want %q next, and no escape, in:\n%s", want, text)
		}
	}
	const lists = `"safe":[{"package":"direct","version":"1.0.0","fixed":"1.0.1","ecosystem":"npm"}],"safeOverride":[{"package":"deep","version":"1.0.0","fixed":"1.1.0","ecosystem":"npm"}],` +
		`"breaking":[{"package":"old","version":"1.0.0","fixed":"2.0.0","ecosystem":"npm"}],"prerelease":[{"package":"early","version":"1.0.0","fixed":"1.1.0-rc.1","ecosystem":"npm"}],` +
		`"noFix":[{"package":"evil","version":"1.0.0","fixed":"","ecosystem":"npm"}],"manual":[]}` + "\n"
	const start = `{"clean":false,"totalPackages":6,"findings":[{"package":"evil","version":"1.0.0","id":"MAL-5","severity":"malware","summary":"Malicious code in evil (npm)","fixed":"","ecosystem":"npm"},`
	if got := shop.Run(t, "audit", "--json").Expect(t, 1).Stdout; !strings.HasPrefix(got, start) || !strings.HasSuffix(got, lists) {
		t.Errorf("JSON: %s", got)
	}
	shop.Write(t, harness.Files{"package-lock.json": lock("fine@1.0.0")})
	shop.Run(t, "audit", "--json").Prints(t,
		`{"clean":true,"totalPackages":1,"findings":[],"safe":[],"safeOverride":[],"breaking":[],"prerelease":[],"noFix":[],"manual":[]}`+"\n")
	shop.Run(t, "audit").Expect(t, 0, "the lockfile lacks: direct")
	if sandboxes := shop.Status(t).Sandboxes; len(sandboxes) > 0 {
		t.Errorf("an audit made a sandbox: %v", sandboxes)
	}
}

func TestEverySharedLockfileAsksAboutExactlyItsPackages(t *testing.T) {
	t.Parallel()
	corpus := filepath.Join(harness.Repo, "../shared/data/lockfiles")
	table, err := os.ReadFile(filepath.Join(corpus, "expected.tsv"))
	if err != nil {
		t.Skipf("no shared lockfiles: %v", err)
	}
	want := map[string][]string{}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		want[cells[0]] = append(want[cells[0]], cells[1]+"@"+cells[2])
	}
	user, server := newUser(t)
	for name, packages := range want {
		project := user.Project(t, name, nil)
		harness.Check(t, os.CopyFS(project.Path, os.DirFS(filepath.Join(corpus, name))))
		before := len(server.Asked())
		result := project.Run(t, "audit", "--json")
		if packages[0] == "ERROR@-" {
			result.Expect(t, 125, "lock")
			continue
		}
		packages = slices.DeleteFunc(packages, func(p string) bool { return p == "NONE@-" })
		var report struct{ TotalPackages int }
		harness.Check(t, json.Unmarshal([]byte(result.Expect(t, 0).Stdout), &report))
		if asked := server.Asked()[before:]; !slices.Equal(asked, packages) || report.TotalPackages != len(packages) {
			t.Errorf("%s: counted %d and asked %v, want %v", name, report.TotalPackages, asked, packages)
		}
	}
}

func TestWhatCannotBeAuditedIsNeverClean(t *testing.T) {
	t.Parallel()
	user, server := newUser(t)
	refused := func(f harness.Folder, words ...string) {
		t.Helper()
		if out := f.Run(t, "audit", "--json").Expect(t, 125, append(words, "hint: ")...).Stdout; strings.Contains(out, `"clean":true`) {
			t.Errorf("%v: printed %s", words, out)
		}
	}
	whole := lock("a@1.0.0", "odd@1.0.0")
	refused(user.Project(t, "none", nil), "no lockfile")
	refused(user.Project(t, "cut", harness.Files{"package-lock.json": whole[:40]}), "package-lock.json", "truncated")
	refused(user.Project(t, "merge", harness.Files{"yarn.lock": "<<<<<<< HEAD\n"}), "yarn.lock", "merge conflict")
	refused(user.Project(t, "binary", harness.Files{"bun.lockb": "#!/usr/bin/env bun\nbun-lockfile-format-v0\n\x00"}), "bun.lockb", "binary")
	pipe := user.Project(t, "pipe", nil)
	harness.Check(t, syscall.Mkfifo(pipe.Join("bun.lock"), 0o600))
	refused(pipe, "bun.lock", "not a regular file")

	shop := user.Project(t, "shop", harness.Files{"package-lock.json": whole})
	shop.Must(t, "audit")
	refused(shop.With("FEND_OSV_URL=http://127.0.0.1:9"), "not audited")
	server.Reject("odd")
	refused(shop, "not audited: 1 package", "odd@1.0.0")
	shop.Run(t, "audit", "--force").Expect(t, 125, "--force needs --fix")
}

func TestOnlyTheUserCanMakeAScopePrivate(t *testing.T) {
	t.Parallel()
	user, server := newUser(t, osvtest.Malware("MAL-1", "@acme/ui", "1.0.0"))
	npmrc := harness.Files{".npmrc": "@acme:registry=https://acme.registry.example.test/\n"}
	shop := user.Project(t, "shop", harness.Files{"package-lock.json": lock("@acme/ui@1.0.0", "a@1.0.0")})
	shop.Write(t, npmrc)
	shop.Run(t, "audit").Expect(t, 1)

	before := len(server.Asked())
	user.In(user.Home).Write(t, npmrc)
	shop.Run(t, "audit").Expect(t, 0, "left out 1 package")
	if asked := server.Asked()[before:]; !slices.Equal(asked, []string{"a@1.0.0"}) {
		t.Errorf("asked about %v", asked)
	}
}

func TestAdvisoriesAreCachedUntilUpdateDB(t *testing.T) {
	t.Parallel()
	user, server := newUser(t, osvtest.Vulnerability("GHSA-1", "a", "1.0.1", "LOW"))
	shop := user.Project(t, "shop", harness.Files{"package-lock.json": lock("a@1.0.0")}).With("FEND_CACHE=" + filepath.Join(user.Dir, "cache"))
	for i, args := range [][]string{{"audit"}, {"audit"}, {"audit", "--update-db"}} {
		shop.Run(t, args...).Expect(t, 1)
		if got, want := len(server.Fetched()), []int{1, 1, 2}[i]; got != want {
			t.Errorf("after run %d: %d fetches, want %d", i, got, want)
		}
	}
}

func TestPythonsLockfilesAreAuditedBesideNpms(t *testing.T) {
	t.Parallel()
	user, _ := newUser(t, osvtest.ForPython(osvtest.Malware("MAL-1", "evil-lib", "1.0")), osvtest.Malware("MAL-2", "fine", "1.0.0"),
		osvtest.ForPython(osvtest.Vulnerability("GHSA-3", "old", "2.0.post1", "HIGH")))
	app := user.Project(t, "app", harness.Files{"requirements.txt": "Evil_Lib==1.0.0\nold==2.0\nfine==1.0.0\n"})
	harness.Contains(t, app.Run(t, "audit").Expect(t, 1).Stdout, "evil-lib==1.0.0\n  malware", "2 of 3 packages of requirements.txt", "upgrade with pip")
	harness.Contains(t, app.Run(t, "audit", "--json").Expect(t, 1).Stdout, `"safe":[],"safeOverride":[]`,
		`"manual":[{"package":"old","version":"2.0","fixed":"2.0.post1","ecosystem":"PyPI"}]`)
	app.Run(t, "audit", "--fix", "--force", "--yes").Expect(t, 1, "nothing was changed")

	app.Write(t, harness.Files{"requirements.txt": "fine==1.0.0\nold>=1\n"})
	harness.Contains(t, app.Run(t, "audit", "--json").Expect(t, 125, "not audited", "requirements.txt:2: old>=1").Stdout, `"clean":false,"totalPackages":1`)
	app.Write(t, harness.Files{"package-lock.json": lock("old@1.0.0")})
	harness.Contains(t, app.Run(t, "audit").Expect(t, 0, "left out", "old>=1").Stdout, "2 packages")
	app.Write(t, harness.Files{"uv.lock": "[[package", "package-lock.json": lock("fine@1.0.0")})
	harness.Contains(t, app.Run(t, "audit").Expect(t, 1, "not audited: uv.lock").Stdout, "fine@1.0.0")
}
