package guard

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/facts"
)

func write(rel string) *api.Refusal {
	return &api.Refusal{Path: rel, Reason: "why", Remedy: api.Refusal_REMEDY_ALLOW_WRITE, AllowWrite: rel}
}

func commit(rel string) *api.Refusal {
	return &api.Refusal{Path: rel, Reason: "why", Remedy: api.Refusal_REMEDY_ALLOW_GIT}
}

func ended(status int32, refused ...*api.Refusal) *api.Exit {
	return &api.Exit{Status: status, Files: &api.FileReport{Refused: refused}}
}

func TestRefusalsComeOnceWithTheNarrowestCommand(t *testing.T) {
	s := newTestProject(t, "web/")
	s.Subdir, s.AllowWrite = "web", []string{".idea"}
	report := s.prepare(t).Report(ended(1, write(".vscode/a b"), write(".vscode/a b"), commit(".git/index"), commit(".git/HEAD")))
	expect(t, "report", said(report), "refused to write .vscode/a b: why\nrefused to write .git/index: why\n"+
		"if you expect that, run `fend --allow-git --allow-write '../.vscode/a b' --allow-write .idea make`\n")

	says(t, s.prepare(t).Report(ended(1, &api.Refusal{Path: "a", Read: true})), "refused to read a", "no flag permits")

	s.Line = "make TOKEN=***"
	says(t, s.prepare(t).Report(ended(1, commit(".git/HEAD"))), "run it again with `--allow-git --allow-write .idea`")
}

func TestManyRefusalsStayShort(t *testing.T) {
	var refused []*api.Refusal
	for i := range 5000 {
		refused = append(refused, write(fmt.Sprint(".vscode/sub/", i)))
	}
	says(t, newTestProject(t).prepare(t).Report(ended(1, refused...)), "and 194 more", "--allow-write .vscode/sub/0 ")
}

func TestAGuestCannotWriteTheRemedy(t *testing.T) {
	for _, rel := range []string{"../x", "/etc", ".", "**", "a`; b", "a\nb", "\x1b[2J", strings.Repeat("a", 5000)} {
		if text := said(newTestProject(t).prepare(t).Report(ended(1, write(rel)))); strings.Contains(text, "--allow-write") || strings.Contains(text, "\x1b") || len(text) > 400 {
			t.Errorf("%q: %s", rel, text)
		}
	}
}

func TestAnInstallIsToldTheOneStep(t *testing.T) {
	const lock = `node_modules/.package-lock.json={"packages": {"node_modules/a": {}, "node_modules/@b/c": {"hasInstallScript": true}}}`
	read := write(".env")
	read.Read = true
	for _, c := range []struct {
		entry string
		exit  *api.Exit
		want  string
	}{
		{`package.json={"scripts": {"prepare": "a", "postinstall": "b"}}`, ended(1, write(".git/hooks/x")), "`fend --allow-write .git/hooks/x npm run prepare`"},
		{`package.json={"scripts": {"prepare": "a", "postinstall": "b"}}`, ended(1, read), "`fend npm run postinstall`"},
		{lock, ended(0, read), "`fend --allow-write .env npm rebuild @b/c`"},
		{lock, ended(1, read), "`fend --allow-write .env npm install`"},
		{"package.json|", ended(1, read), "`fend --allow-write .env npm install`"},
	} {
		says(t, newTestProject(t, c.entry).typed("npm install").prepare(t).Report(c.exit), c.want)
	}
}

func (s *testProject) during(t *testing.T, change func()) []facts.Fact {
	g := s.typed("npm install").prepare(t)
	g.Begin()
	change()
	return g.Report(ended(0))
}

func TestSnapshotIsQuietAboutOrdinaryChanges(t *testing.T) {
	s := newTestProject(t, "src/a.js=1", ".git/index=", ".vscode/tasks.json=same", "pipe|", "out -> ../home")
	report := s.during(t, func() {
		s.make(t, "src/a.js=22", "node_modules/a/.vscode/x=", ".git/index=new", ".git/FETCH_HEAD=", ".vscode/tasks.json=same", "../home/.vscode/x=")
	})
	expect(t, "report", said(report), "")
}

func TestSnapshotWarnsOfAnyProtectedChange(t *testing.T) {
	for entry, want := range map[string]string{
		".git/hooks/pre-commit=x": ".git/hooks/pre-commit", ".git/config=[core]\nhooksPath = i": ".git/config", "h/x=": "h",
		"a/b/.VSCode/x=": "a/b/.VSCode", ".github -> ci": ".github", "db/1.sql=": "db", "a/.git=gitdir: x": "a/.git",
	} {
		s := newTestProject(t, ".git/hooks/", ".git/config=[core]\nhooksPath = h")
		s.Files.DenyWrite = []string{"db"}
		report := s.during(t, func() { s.make(t, entry) })
		says(t, report, "WARNING: protected files changed while the command ran: "+want+"\n")
		expect(t, "urgent", report[len(report)-1].Message().Urgent, "true")
	}
	s := newTestProject(t)
	s.AllowWrite = []string{".vscode/a"}
	expect(t, "a lifted path", said(s.during(t, func() { s.make(t, ".vscode/a=") })), "")
}

func TestAnotherSystemsPackagesAreNamedAfterAFailure(t *testing.T) {
	ours := "node_modules/@esbuild/linux-" + guestArch() + "/"
	for _, foreign := range []string{"node_modules/@esbuild/darwin-arm64/", "node_modules/.pnpm/@esbuild+darwin-arm64@0.25.0/", "node_modules/.bun/@esbuild+darwin-arm64@0.25.0/"} {
		s := newTestProject(t, foreign, "node_modules/fsevents/", "node_modules/@pipe|")
		says(t, s.prepare(t).Report(ended(1)), "installed for macOS on arm64 (it has @esbuild/darwin-arm64)", "`fend npm install`")
		expect(t, "after a success", said(s.prepare(t).Report(ended(0))), "")
		s.make(t, ours)
		expect(t, "with both builds", said(s.prepare(t).Report(ended(1))), "")
	}
	s := newTestProject(t, "node_modules/a/build/Release/a.node=\x7fELF", "node_modules/b/build/Release/b.node|")
	expect(t, "an addon for Linux", said(s.prepare(t).Report(ended(1))), "")
	s.make(t, "node_modules/sqlite/build/Release/sqlite.node=\xcf\xfa\xed\xfe")
	says(t, s.prepare(t).Report(ended(1)), "installed for macOS (it has sqlite/build/Release/sqlite.node)")
}
