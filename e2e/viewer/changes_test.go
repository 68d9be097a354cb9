//go:build linux

package viewer_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

// The parts of the commands and of a review that the tests read.
const (
	lines    = "#command-list .line"
	paths    = ".file .path"
	cautions = ".file .caution"
	changed  = ".diff :is(.added, .removed)"
	advice   = "#advice"
	proceed  = "#proceed:enabled"
)

func inCommand(n int, selector string) string {
	return fmt.Sprintf("#command-list > li:nth-child(%d) %s", n, selector)
}

func inFile(path, selector string) string {
	return fmt.Sprintf(".file[aria-label=%q] %s", path, selector)
}

// agree goes to the end of the diff, and presses Apply or Undo.
func (b *tab) agree(label string) {
	b.t.Helper()
	b.point("#review-end")
	b.shows(proceed, label)
	b.click(proceed)
}

func TestAHeldChangeIsAppliedAndACommandUndone(t *testing.T) {
	t.Parallel()
	harness.EachDriver(t, func(t *testing.T, driver harness.Driver) {
		server := mocknet.NewServer(t, "api")
		p := mocknet.NewUser(t, driver).Project(t, "shop", harness.Files{
			".envrc": "export A=1\n", "app.js": "one\n", "notes.md": "notes\n", "old.txt": "old\n",
			"hooks.sh": "echo 'export B=2' >>.envrc; mkdir .husky; echo lint >.husky/pre-commit",
			"edit.sh":  "echo two >app.js; echo more >>notes.md; rm old.txt; curl -sS " + server.Name,
		})
		p.Must(t, "net", "mode", "log")
		p.Host(t, "git init -q").Expect(t, 0)
		b := openTab(t, p, link(t, p))
		b.shows("#empty h2, #held", "No calls yet")

		p.Run(t, "sh", "hooks.sh").Expect(t, 0, "held back")
		b.shows("#projects .held", "Held")
		b.click("#held")
		b.shows(paths, ".envrc", ".husky/", ".husky/pre-commit")
		b.shows(changed, "+export B=2", "+lint")
		b.click(inFile(".husky", "input"))
		b.click(inFile(".husky/pre-commit", "input"))
		harness.Equal(t, "the file before Apply", p.Read(t, ".envrc"), "export A=1\n")
		b.agree("Apply 1 change")
		b.mentions(toast, "Applied 1 change in shop.")
		harness.Equal(t, "the file after Apply", p.Read(t, ".envrc"), "export A=1\nexport B=2\n")
		b.shows(paths, ".husky/", ".husky/pre-commit")
		b.click("#discard")
		b.mentions(toast, "Discarded 2 changes")
		b.shows(lines+", #command-list .badge, #held, #projects .held", "sh hooks.sh", "2 discarded")
		harness.Equal(t, "a discarded folder exists", p.Exists(".husky"), false)

		t.Log("a command has its files and hosts, and an undo says what fend undo does")
		p.Must(t, "sh", "edit.sh")
		b.shows(inCommand(1, ":is(.line, .path, .verdict)"), "sh edit.sh", "app.js", "notes.md", "old.txt", server.Name)
		p.Write(t, harness.Files{"notes.md": "my own edit\n"})
		p.Host(t, "git -c user.name=Ada -c user.email=ada@example.test commit -q --allow-empty -m first").Expect(t, 0)
		b.click(inCommand(1, ".open"))
		b.shows(changed, "-one", "+two", "-old")
		b.mentions(inFile("notes.md", ".caution"), "Undo leaves it alone")
		b.mentions("#review .notice", "git's HEAD has moved")
		b.agree("Undo 2 changes anyway")
		b.mentions(toast, "Left notes.md alone")
		harness.Equal(t, "the files", p.Read(t, "app.js")+p.Read(t, "old.txt")+p.Read(t, "notes.md"), "one\nold\nmy own edit\n")

		t.Log("the undo is undone by keyboard")
		b.mentions(inCommand(1, ".line"), "fend undo ")
		b.press("ArrowDown", "Enter")
		b.shows(proceed, "Undo 2 changes")
		b.press("Tab", "Tab", "Tab")
		b.await("document.activeElement.id", "proceed")
		b.press("Enter")
		b.await("document.querySelectorAll('#command-list > li').length", "4")
		harness.Equal(t, "the file after the second undo", p.Read(t, "app.js"), "two\n")
	})
}

func TestApplyTakesOnlyWhatWasShown(t *testing.T) {
	p := newProject(t)
	p.Write(t, harness.Files{"slip.sh": `
		mkdir .husky; cd .husky
		printf '<img src=x>\342\200\256evil\n' >a-text; chmod +x a-text
		head -c 999 /dev/zero | tr '\0' '\1' >b-binary; printf '\0' >>b-binary
		ln -s ../slip.sh c-link
		seq 4000 >d-long
		echo ready; until [ -e ../go ]; do sleep 0.05; done
		echo slipped >>a-text; echo done`})
	job := p.Start(t, "sh", "slip.sh").Await(t, "ready")
	p.Must(t, "changes") // has the command report
	b := openTab(t, p, link(t, p))
	b.click("#held")
	b.shows(cautions,
		"New file that can be run, mode 755", "It has invisible characters, or ones that reorder text. The diff writes them as escapes",
		"The new contents are NOT SHOWN: 1000 bytes that are mostly not text",
		"New symlink to ../slip.sh",
		"The diff is cut short: its last 1001 of 4001 lines are NOT SHOWN in full", "This is not the whole change")
	b.shows(inFile(".husky/a-text", ":is(.text, mark)"), `<img src=x>\u202eevil`, `\u202e`)
	b.shows(advice+", "+proceed, "Scroll to the end of the diff to apply it.")
	b.point("#review-end")
	b.shows(proceed, "Apply 3 changes")

	client, caller := p.Client(t)
	id := b.eval(`new URLSearchParams(location.hash.slice(1)).get("changes")`)
	shown, err := client.Changes.Review(t.Context(), &api.ReviewRequest{Caller: caller, Id: id})
	harness.Check(t, err)
	p.Write(t, harness.Files{"go": ""})
	job.Wait(t)
	b.shows(advice+", "+proceed, "These changes, or your files, are no longer as shown.")
	b.shows(inFile(".husky/a-text", ".diff .added"), `+<img src=x>\u202eevil`)

	t.Log("the helper refuses too, as it must for a page that has not heard yet")
	_, err = client.Changes.Apply(t.Context(), &api.ChangesRequest{Caller: caller, Id: id, Digest: shown.GetDigest()})
	harness.Contains(t, fmt.Sprint(err), "nothing was done")
	harness.Equal(t, "the folder exists", p.Exists(".husky"), false)

	b.click("#again")
	b.mentions(inFile(".husky/a-text", ".diff .added"), "+slipped")
	b.agree("Apply 3 changes")
	b.shows(paths, ".husky/b-binary", ".husky/d-long")
	harness.Contains(t, p.Read(t, ".husky/a-text"), "slipped")
	harness.Equal(t, "what was not shown exists", p.Exists(".husky/b-binary") || p.Exists(".husky/d-long"), false)

	t.Log("only a known project can be named")
	caller.Dir = p.Join("sub")
	harness.Check(t, os.Mkdir(caller.GetDir(), 0o755))
	_, err = client.Changes.Discard(t.Context(), &api.ChangesRequest{Caller: caller, Id: id, Digest: shown.GetDigest()})
	harness.Contains(t, fmt.Sprint(err), "is not a project that fend knows")
	b.eval(fmt.Sprintf(`location.hash = new URLSearchParams({view: "commands", project: %q, changes: %q})`, caller.GetDir(), id))
	b.shows("#no-review h2, #review-bar button", "These changes cannot be shown")
}

func TestALongReviewHasPagesAndApplyTakesOne(t *testing.T) {
	harness.Slow(t)
	p := newProject(t)
	p.Run(t, "sh", "-c", "mkdir .husky; for i in $(seq 101 250); do echo $i >.husky/$i; done").Expect(t, 0, "held back")
	b := openTab(t, p, link(t, p))
	b.click("#held")
	b.mentions("#review-end", "Changes 1–100 of 151")
	b.click("#review-end [rel=next]")
	b.mentions("#review-end", "Changes 101–151 of 151")
	b.agree("Apply 51 changes")
	b.shows(".review-head a", "Held (99)", "Landed (52)") // with their folder
	harness.Equal(t, "the last of each page exists", fmt.Sprint(p.Exists(".husky/199"), p.Exists(".husky/250")), "false true")
	b.click(".review-head a:last-child")
	b.agree("Undo 52 changes")
	b.mentions(toast, "Undid 52 changes")
	harness.Equal(t, "the folder exists", p.Exists(".husky"), false)
}

func TestWhatWasStoppedAndTheReadOnlyRules(t *testing.T) {
	t.Parallel()
	user, registry := mocknet.NewUser(t, harness.Process), mocknet.NewRegistry(t)
	user.Env = append(user.Env, "FEND_OSV_URL="+osvtest.Start(t, osvtest.Malware("MAL-2026-1", "listed", "1.0.0")).URL)
	registry.Adopt(t, user)
	registry.Publish(t, harness.Files{"package.json": `{"name": "listed", "version": "1.0.0"}`})
	registry.PublishAged(t, 999*time.Hour, harness.Files{"package.json": `{"name": "fresh", "version": "1.0.0"}`})
	registry.PublishAged(t, 3*time.Hour, harness.Files{"package.json": `{"name": "fresh", "version": "1.1.0"}`})
	p := user.Project(t, "shop", harness.Files{"package.json": "{}"})
	p.Must(t, "net", "mode", "ask")
	b := openTab(t, p, link(t, p)+"&view=stopped")
	b.shows("#no-commands h2", "Nothing was stopped")

	p.Must(t, "npm", "install", "fresh")
	p.Must(t, "true")
	p.Run(t, "npm", "install", "listed").Expect(t, api.StatusBlocked)
	b.shows(lines+", .stops p:first-child > *",
		"npm install listed", "listed@1.0.0", "Malware", "Blocked by the audit", "MAL-2026-1",
		"npm install fresh", "fresh@1.1.0", "Withheld by the release age")
	b.shows(inCommand(2, ".stops .muted > *"), "It was 3 hours old, and the minimum release age was 24 hours.", "The command got 1.0.0 instead.")

	b.click("[data-view=rules]")
	b.click("#rule")
	b.enter("files.example.test/pub")
	b.click("#new-rule [value=read]")
	b.mentions(toast, "Added a read-only rule for files.example.test/pub")
	harness.Contains(t, p.Must(t, "net", "list", "--json"), `"allow_read":["files.example.test/pub"]`)
	b.click("#builtin-read summary")
	p.Must(t, "net", "deny", "ads.example.test")
	b.mentions("#rule-lists", "ads.example.test")
	b.mentions("#builtin-read .verdict", "github.com")
}
