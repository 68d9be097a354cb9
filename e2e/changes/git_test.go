//go:build linux

package changes_test

import (
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func aCheckoutLands(t *testing.T, p harness.Folder) {
	host(t, p, `git switch -qc other; echo two > .github/workflows/ci.yml; mkdir .vscode; echo {} > .vscode/a.json; git add -A; git commit -qm two
		git switch -q main; git remote add origin https://git.example.test/a; git update-ref refs/remotes/origin/next other; git gc -q`)
	harness.Lacks(t, p.Run(t, "git", "switch", "next").Expect(t, 0).Stderr, "fend")
	harness.Equal(t, "on the host", host(t, p, "git status -s; cat .github/workflows/ci.yml; git config branch.next.remote"), "two\norigin\n")
	harness.Lacks(t, p.Run(t, "git", "switch", "main").Expect(t, 0).Stderr, "fend")
	harness.Equal(t, "back on main", host(t, p, "git status -s; cat .github/workflows/ci.yml; ls -d .vscode || true"), "one\n")
}

func TestACommandCannotCheckOutWhatItMadeItself(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{".github/workflows/ci.yml": "one\n"})
	p.Write(t, harness.Files{".vscode/untracked.json": "mine"})
	p.Run(t, "--allow-git", "sh", "-c", "echo evil > .github/workflows/ci.yml; git commit -qam evil").Expect(t, 0, "modified .github/workflows/ci.yml")
	p.Run(t, "--allow-git", "sh", "-c", "rm -r .vscode; git config branch.main.remote ./evil").Expect(t, 0, "deleted  .vscode/", "modified .git/config")
	harness.Equal(t, "on the host", p.Read(t, ".github/workflows/ci.yml")+p.Read(t, ".vscode/untracked.json"), "one\nmine")
	p.Run(t, "sh", "-c", "git show HEAD:.github/workflows/ci.yml > .github/workflows/ci.yml").Expect(t, 0, "held back")
}

// This is what lint-staged does when a task fails.
func TestAStashAndItsReturnHoldNothing(t *testing.T) {
	t.Parallel()
	p := project(t, harness.Process, harness.Files{".github/workflows/ci.yml": "one\n", "a": "one\n", ".npmrc": "fund=false\n"})
	edits := harness.Files{".github/workflows/ci.yml": "unstaged\n", "a": "unstaged\n", "new": "new\n", ".npmrc": "fund=false\n_authToken=canary\n"}
	p.Write(t, edits)
	harness.Equal(t, "what fend said", p.Run(t, "--allow-git", "sh", "-ec", "git stash -qu; git reset -q --hard; git stash pop -q").Expect(t, 0).Stderr, "")
	for name, content := range edits {
		harness.Equal(t, name, p.Read(t, name), content)
	}
	harness.Equal(t, "changes", len(changes(t, p)), 0)
}

func TestNoMaskIsCommitted(t *testing.T) {
	t.Parallel()
	const token = "//registry.example.test/:_authToken=canary\n"
	for committed, want := range map[string]string{"fund=false\n": "fund=false\n", "fund=false\n" + token: "fund=false\n" + token} {
		p := project(t, harness.Process, harness.Files{".npmrc": committed, "a": ""})
		p.Write(t, harness.Files{".npmrc": "fund=false\n" + token, "a": "edit"})
		p.Run(t, "cat", ".npmrc").Prints(t, "fund=false\n")
		p.Must(t, "git", "commit", "-qam", "second")
		harness.Equal(t, "the commit", host(t, p, "git show HEAD:.npmrc"), want)
		harness.Equal(t, "the file", p.Read(t, ".npmrc"), "fund=false\n"+token)
	}
}

func TestACommitOfAnEditedNpmrcKeepsTheCommittedToken(t *testing.T) {
	t.Parallel()
	const token, newToken = "//registry.example.test/:_authToken=committed\n", "//registry.example.test/:_authToken=canary\n"
	p := project(t, harness.Process, harness.Files{".npmrc": "fund=false\n" + token})
	edited := "fund=false\naudit=false\n" + token
	p.Write(t, harness.Files{".npmrc": edited})
	p.Run(t, "cat", ".npmrc").Prints(t, "fund=false\naudit=false\n")
	harness.Equal(t, "what fend said", p.Run(t, "git", "commit", "-qam", "second").Expect(t, 0).Stderr, "")
	harness.Equal(t, "the commit", host(t, p, "git status -s; git show HEAD:.npmrc"), edited)

	// A token that git does not have stays hidden, and the user is told what that has cost.
	p.Write(t, harness.Files{".npmrc": "fund=false\n" + newToken})
	seen := p.Run(t, "--allow-git", "cat", ".npmrc").Expect(t, 0)
	harness.Equal(t, "what a command sees and fend says", seen.Stdout+seen.Stderr, "fund=false\n")
	p.Run(t, "git", "commit", "-qam", "third").Expect(t, 0, "without the tokens that git had", ".npmrc", "`git add` on the host")
	harness.Equal(t, "the commit", host(t, p, "git show HEAD:.npmrc"), "fund=false\n")
	harness.Equal(t, "the file", p.Read(t, ".npmrc"), "fund=false\n"+newToken)
}
