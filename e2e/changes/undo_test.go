//go:build linux

package changes_test

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/files/history/historytest"
)

func randomChangesAreUndone(t *testing.T, p harness.Folder) {
	dir := p.In(p.Join("random"))
	host(t, p, "mkdir random; cd random; "+historytest.Setup)
	before := historytest.Describe(p.Path)
	for seed := range uint64(3) {
		if strings.Contains(dir.Run(t, "sh", "-c", historytest.Script(1000+seed, 50)).Expect(t, 0).Stderr, "held back") {
			p.Must(t, "changes", "apply", "-y")
		}
		after := historytest.Describe(p.Path)
		if after == before {
			t.Fatalf("seed %d changed nothing", seed)
		}
		for i, want := range []string{before, after, before} {
			p.Must(t, "undo")
			treeIs(t, p, fmt.Sprint("seed ", seed, ", undo ", i+1), want)
		}
	}
	host(t, p, "rm -r random")
}

func aRenameToAnotherCaseIsUndone(t *testing.T, p harness.Folder) {
	p.Must(t, "python3", "-c", `import os; os.rename("src/index.js", "src/Index.js")`)
	harness.Equal(t, "renamed", host(t, p, "ls src; fend undo > /dev/null; ls src; cat src/*"), "Index.js\nindex.js\nmine\n")
}

func numbered(dir string, count int) harness.Files {
	files := harness.Files{}
	for i := range count {
		files[fmt.Sprintf("%s/%04d", dir, i)] = fmt.Sprintln("original", i)
	}
	return files
}

func kill(t *testing.T, pid int) {
	t.Helper()
	if pid <= 1 {
		t.Fatalf("no process to kill: %d", pid)
	}
	harness.Check(t, syscall.Kill(pid, syscall.SIGKILL))
}

func aKillLosesNothing(t *testing.T, p harness.Folder, victim func(command *harness.Job) int) {
	p.Write(t, numbered("many", 40))
	before := historytest.Describe(p.Path)
	command := p.Start(t, "sh", "-c", `echo held > .envrc; while :; do for f in many/00[0-2]*; do echo $f > $f; done; rm -f many/003*; echo round; done`).Await(t, "round")
	harness.Equal(t, "held", inState(t, p, "held"), "added:.envrc")
	kill(t, victim(command))
	command.Wait(t)
	harness.Eventually(t, "the command is over", func() bool {
		listed := p.Run(t, "changes")
		return listed.Status == 0 && !strings.Contains(listed.Stdout, "still running")
	})
	p.Must(t, "undo")
	treeIs(t, p, "after the undo", before)
	harness.Contains(t, p.Must(t, "changes", "show"), "+held")
	host(t, p, "fend changes discard; rm -r many")
}

func TestAKilledApplyOrUndoCanBeFinished(t *testing.T) {
	t.Parallel()
	const count = 1500
	p := project(t, harness.Process, nil)
	p.Write(t, numbered(".vscode", count))
	before := historytest.Describe(p.Path)
	p.Must(t, "sh", "-c", "for f in .vscode/*; do echo changed > $f; done")
	id := changes(t, p)[0].ID
	// The kill comes once the first file has been replaced, and with luck before the last.
	cutOff := func(changed string, args ...string) {
		helper, job := p.Status(t).Helper.PID, p.Start(t, args...)
		for content := []byte{}; !strings.HasPrefix(string(content), changed) && !job.Ended(); {
			content, _ = os.ReadFile(p.Join(fmt.Sprintf(".vscode/%04d", count-1)))
		}
		kill(t, helper)
		job.Wait(t)
		harness.Eventually(t, "fend answers again", func() bool { return p.Run(t, "changes").Status == 0 })
		harness.Equal(t, "whole files", host(t, p, "cat .vscode/* | grep -cE '^(changed|original [0-9]+)$'"), fmt.Sprintln(count))
		p.Run(t, args...) // which finds nothing to do if the kill came late
	}
	cutOff("changed", "changes", "apply", id, "-y")
	harness.Equal(t, "applied", host(t, p, "ls -A .vscode | wc -l; cat .vscode/* | uniq"), fmt.Sprintln(count)+"changed\n")
	cutOff("original", "undo", id)
	treeIs(t, p, "after the undo", before)
}

func TestUndoNamesWhatItLeavesAndAsksIfHeadHasMoved(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, numbered("src", 12))
	p.Write(t, harness.Files{".env": "mine", "edited": "old", "shared": "old"})
	p.Run(t, "undo").Expect(t, 125, "no recent command")
	p.Run(t, "sh", "-c", "rm -r src .env; echo command | tee edited shared").Expect(t, 0, "deleted 13 of your files", "fend undo")
	id := changes(t, p)[0].ID
	host(t, p, "echo user > edited; fend sh -c 'echo another > shared'; git commit -q --allow-empty -m moved")
	p.Run(t, "undo", id).Expect(t, 125, "HEAD has moved", "-y")
	harness.Contains(t, p.Run(t, "undo", id, "--dry-run").Stdout, "src/0011", ".env")
	harness.Equal(t, "before the undo", p.Exists("src"), false)
	got := p.Run(t, "undo", id, "-y").Expect(t, 1)
	harness.Contains(t, got.Stdout+got.Stderr, "edited (it has changed since)", "shared (it has changed since)")
	harness.Equal(t, "after it", host(t, p, "git status -s src; cat .env edited shared"), "mineuser\nanother\n")
	harness.Equal(t, "a move is no deletion", p.Run(t, "mv", "src", "lib").Expect(t, 0).Stderr, "")
}

func TestAFloodPushesOutNothingThatWasSavedBefore(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{"first": "precious", "last": "precious"})
	p.In(p.FendHome).Write(t, harness.Files{"config.toml": `host.undo_size = "1MB"`})
	host(t, p, "for i in 1 2 3 4; do head -c 400000 /dev/zero > big$i; done")
	p.Run(t, "-q", "rm", "first", "big1", "big2", "big3", "big4", "last").Expect(t, 0, "cannot be undone in full", "host.undo_size")
	got := p.Run(t, "undo").Expect(t, 1)
	harness.Contains(t, got.Stdout+got.Stderr, "big3 (its contents were not saved)")
	harness.Equal(t, "restored", host(t, p, "cat first last; ls big*"), "preciouspreciousbig1\nbig2\n")
	p.Run(t, "sh", "-c", "head -c 2000000 /dev/zero > .envrc").Expect(t, 0, "could not be stored")
}

func TestUndoPutsBackWhatHasLostItsPermissions(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, numbered("src/deep", 2))
	before := historytest.Describe(p.Path)
	p.Must(t, "sh", "-c", "echo x > src/deep/0000; chmod 0 src/deep/* src/deep src")
	p.Must(t, "undo")
	treeIs(t, p, "after the undo", before)
}
