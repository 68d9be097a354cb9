//go:build linux

package changes_test

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// addHistory gives a repository packed and loose objects and refs, a ref whose packed value
// is out of date, and two stashes.
const addHistory = `git switch -qc topic/packed; echo packed > a; git commit -qam packed; git tag -am one v1; git switch -q main; git gc -q
	git switch -qc loose; echo loose > a; git commit -qam loose; git tag v2; git switch -q main
	echo second > a; git commit -qam second; for s in 1 2; do echo $s > a; git stash -q; done`

// historyOf describes all that a repository has. It includes git's errors.
func historyOf(t *testing.T, f harness.Folder) string {
	t.Helper()
	return f.Host(t, `exec 2>&1; git fsck --no-dangling --no-progress; git for-each-ref; git stash list; git reflog; git log --all -p; git status -sb`).Stdout
}

func destroy(t *testing.T, f harness.Folder, script string) {
	t.Helper()
	before := historyOf(t, f)
	f.Must(t, "--allow-git", "sh", "-ec", script)
	if historyOf(t, f) == before {
		t.Fatalf("%s: nothing was lost", script)
	}
}

func destroyAndUndo(t *testing.T, f harness.Folder, script string) {
	t.Helper()
	before := historyOf(t, f)
	destroy(t, f, script)
	f.Must(t, "undo", "-y")
	harness.Equal(t, "after undoing "+script, historyOf(t, f), before)
}

const prune = "git reflog expire --expire=now --all; git gc -q --prune=now"

func TestUndoRestoresGitsHistory(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{"a": "first\n"})
	host(t, p, addHistory)
	for _, script := range []string{
		"rm -rf .git/objects",
		"rm -rf .git/refs",
		"for f in .git/objects/pack/*.pack; do chmod +w $f; echo junk > $f; touch $f; done; echo junk | tee .git/packed-refs .git/HEAD",
		"git stash drop -q; git tag -f v2",
		"git branch -qD topic/packed loose; git tag -d v1 v2; git stash clear; " + prune,
		"rm -rf .git",
	} {
		destroyAndUndo(t, p, script)
	}
}

func TestUndoOfGitsHistoryKeepsLaterWork(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{"a": "first\n"})
	host(t, p, addHistory)
	old := strings.Fields(host(t, p, "git rev-parse main loose topic/packed"))
	destroy(t, p, "git branch -qD topic/packed loose; git tag -d v1; git reset -q --hard HEAD~; "+prune)
	host(t, p, "git commit -q --allow-empty -m later; git branch loose; git gc -q")
	later := host(t, p, "git rev-parse main loose")
	got := p.Run(t, "undo", "-y").Expect(t, 1, "heads/main (it has changed since; before the command it was "+old[0], old[1])
	harness.Contains(t, got.Stdout, ".git/objects/\n", ".git/refs/tags/v1\n")
	const check = "git fsck --no-dangling; git rev-parse main loose topic/packed; git diff --cached; git show "
	harness.Equal(t, "after the undo", host(t, p, check+old[1]+":a"), later+old[2]+"\nloose\n")
	p.Must(t, "undo", "-y")
	harness.Equal(t, "after undoing that", host(t, p, check+old[1]+":a"), later+old[2]+"\nloose\n")

	// The branch stays on the command's own commit, so that commit must come back too.
	destroy(t, p, "git commit -q --allow-empty -m own; rm -rf .git/objects")
	p.Must(t, "undo", "-y")
	harness.Equal(t, "the branch", host(t, p, "git fsck --no-dangling; git log -1 --format=%s"), "own\n")

	destroy(t, p, "git commit -q --amend --allow-empty -m amended; git reflog expire --expire=now main")
	p.Run(t, "undo", "-y").Expect(t, 1, "heads/main (undo does not move it back; before the command it was")
}

func TestUndoRestoresNoRefWithoutItsCommit(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{"a": "first\n"})
	host(t, p, "git switch -qc gone; git commit -q --allow-empty -m only; git switch -q main")
	p.Must(t, "git", "branch", "-qD", "gone")
	id := changes(t, p)[0].ID
	destroy(t, p, prune)
	p.Run(t, "undo", id).Expect(t, 1, "git no longer has")
	host(t, p, "git fsck")
	p.Must(t, "undo")
	p.Must(t, "undo")
	harness.Equal(t, "the branch", host(t, p, "git fsck; git log -1 --format=%s gone"), "only\n")
}

func TestUndoRestoresTheHistoryOfWorktreesAndSubmodules(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{"a": "first\n"})
	host(t, p, `git -c protocol.file.allow=always submodule -q add "$PWD" libs/inner; git commit -qm inner; git worktree add -q ../linked
		git branch spare; cd libs/inner; git branch spare`)
	destroyAndUndo(t, p.In(p.Join("../linked")), `git branch -qD spare; rm -rf $(git rev-parse --git-path objects --git-path index --git-path HEAD)`)
	inner := p.In(p.Join("libs/inner"))
	before := historyOf(t, inner)
	destroy(t, p, "git -C libs/inner branch -qD spare; rm -rf .git/modules/libs/inner/objects")
	p.Must(t, "undo")
	harness.Equal(t, "the submodule", historyOf(t, inner), before)
}

func TestOrdinaryGitCommandsStayOutOfUndo(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{"a": "first\n"})
	p.In(p.FendHome).Write(t, harness.Files{"config.toml": `host.undo_size = "1MB"`})
	host(t, p, addHistory)
	quietly := func(script string) {
		harness.Equal(t, "what fend said", p.Run(t, "--allow-git", "sh", "-ec", script).Expect(t, 0).Stderr, "")
	}
	quietly("git gc -q")
	for _, set := range changes(t, p) {
		harness.Equal(t, "files listed", len(set.Files), 0)
	}
	// Adding this file again touches its pack, which is too large to save.
	host(t, p, "head -c 1100000 /dev/urandom > big; git add big; git commit -qm big; git gc -q; cp big copy")
	quietly("echo edit > a")
	quietly("git add -A; git commit -qm third; git tag v3; git stash store -m backup $(echo x > a; git stash create); git checkout -q a; git stash drop -q")
	harness.Equal(t, "the newest command", changes(t, p)[0].Command, "sh -ec 'echo edit > a'")
	p.Must(t, "undo", "-y")
	harness.Equal(t, "after the undo", host(t, p, "git log -1 --format=%s; git status -s; cat a"), "third\n M a\nsecond\n")
	p.Run(t, "--allow-git", "rm", "-rf", ".git/objects").Expect(t, 0, "cannot be undone in full", "host.undo_size")
}
