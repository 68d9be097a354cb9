//go:build linux

package guard_test

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestGitReadsWithNoSetup(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, harness.Files{"a.txt": "one\n"})
	p.Write(t, harness.Files{"a.txt": "two\n"})
	for range 50 {
		got := p.Run(t, "git", "status", "--short")
		got.Prints(t, " M a.txt\n")
		equal(t, got.Stderr, "")
	}
	const reads = "git status --short && git diff && git log && git describe --always --dirty"
	got := p.Run(t, "sh", "-c", reads)
	got.Prints(t, host(t, p, reads))
	equal(t, got.Stderr, "")
}

func TestCommitsNeedAllowGitOrImplyIt(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, nil)
	refused := p.Run(t, "sh", "-c", "git commit -q --allow-empty -m flag").Expect(t, 128, "refused to write .git/")
	equal(t, remedy(t, refused), "fend --allow-git sh -c 'git commit -q --allow-empty -m flag'")
	host(t, p, remedy(t, refused))
	p.Must(t, "git", "commit", "--allow-empty", "-m", "typed")
	p.Must(t, "npm", "version", "patch")
	equal(t, host(t, p, "git log --format='%s %an'; git tag; git fsck"), "1.0.1 Ada\ntyped Ada\nflag Ada\nfirst Ada\nv1.0.1\n")

	p.Run(t, "git", "config", "alias.st", "status").Expect(t, 0, "modified .git/config")
	equal(t, host(t, p, "git config alias.st || fend changes apply -y >/dev/null; git config alias.st"), "status\n")
}

// hookStages runs a hook that, like lint-staged, fixes and stages what is about to be committed.
func hookStages(t *testing.T, main, p harness.Folder, commits ...string) {
	main.Write(t, harness.Files{".git/hooks/pre-commit": `#!/bin/sh
exec fend sh -ec 'for f in $(git diff --cached --name-only); do echo fixed >>$f; git add $f; done'
`})
	for _, commit := range commits {
		host(t, p, "echo new | tee a >b; "+commit+" -qm next")
		want := "new\nfixed\nnew\nfixed\n"
		if commit == "git commit a" {
			want = "new\nfixed\n"
		}
		equal(t, host(t, p, "git show HEAD:a HEAD:b; git reset -q --hard HEAD~"), want)
	}
}

var everyCommit = []string{"git add a b; git commit", "git commit -a", "git commit a"}

func TestGitHookCallsFend(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, harness.Files{"a": "", "b": ""})
	hookStages(t, p, p, everyCommit...)
}

func TestLinkedWorktree(t *testing.T) {
	t.Parallel()
	harness.EachDriverAndMac(t, func(t *testing.T, driver harness.Driver) {
		main := repository(t, driver, harness.Files{"a": "", "b": "", "hooks/pre-push": ""})
		host(t, main, "git worktree add -q ../wt")
		p := main.In(main.Dir + "/wt")
		p.Run(t, "git", "log", "-1").Prints(t, host(t, p, "git log -1"))
		const paths = "git rev-parse --show-toplevel --absolute-git-dir; git worktree list"
		p.Run(t, "sh", "-c", paths+"; ls -A ../shop").Prints(t, host(t, p, paths)+".git\n")
		p.Must(t, "git", "commit", "--allow-empty", "-m", "second")
		equal(t, host(t, main, "git log --format=%s wt"), "second\nfirst\n")

		p.Run(t, "--allow-git", "sh", "-c", "touch $(git rev-parse --git-common-dir)/hooks/pre-push").Expect(t, 0, "added    .git/hooks/pre-push")
		absent(t, main, ".git/hooks/pre-push")
		host(t, p, "fend changes apply -y; rm ../shop/.git/hooks/pre-push")
		hookStages(t, main, p, everyCommit[1])

		host(t, main, "git config core.hooksPath hooks")
		isHeld(t, p, "hooks/pre-push")
	})
}

func TestForgedWorktreeGetsNoRepository(t *testing.T) {
	t.Parallel()
	main := repository(t, harness.Process, nil)
	host(t, main, "git worktree add -q ../wt; cp -r ../wt ../forged")
	forged := main.In(main.Dir + "/forged")
	lacks(t, forged.Run(t, "git", "log").Expect(t, 128, "git will not work", "does not point back"), "first")

	host(t, forged, "rm -r ../wt; git worktree repair")
	if log := forged.Must(t, "git", "log"); !strings.Contains(log, "first") {
		t.Errorf("after the repair: %s", log)
	}
}

func TestGitsTokensStayOnTheHost(t *testing.T) {
	t.Parallel()
	harness.EachDriverAndMac(t, func(t *testing.T, driver harness.Driver) {
		main := repository(t, driver, harness.Files{".gitignore": "*.inc\n"})
		host(t, main, `url=https://ada:canary@git.example.test; git remote add origin $url/a; git remote set-url --push origin $url/b
		git config include.path ../team.inc; git config -f team.inc url.$url/.insteadOf work:
		git init -q --separate-git-dir store lib; git -C lib commit -q --allow-empty -m one; git -C lib config http.extraHeader canary
		git worktree add -q ../wt; git config extensions.worktreeConfig true; git -C ../wt config --worktree github.token canary`)
		const search = "grep -rl canary . $(git rev-parse --path-format=absolute --git-common-dir) | sort -u | wc -l"
		for p, count := range map[*harness.Folder]string{&main: "6\n", new(main.In(main.Dir + "/wt")): "2\n"} {
			equal(t, host(t, *p, search), count)
			p.Run(t, "sh", "-c", search+"; git remote get-url --push origin").Prints(t, "0\nhttps://git.example.test/b\n")
		}
		main.Run(t, "git", "ls-remote", "--get-url", "work:c").Prints(t, "https://git.example.test/c\n")
	})
}

func TestTokensInUnusualPlacesStayOnTheHost(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, nil)
	const url = "https://ada:canary-Zk3Qw9Lx7Vb2Nm5Rt8Yp@git.example.test/a"
	host(t, p, `git clone -q --bare . mirror; git -C mirror remote set-url origin `+url+`
	git init -q --separate-git-dir store lib; GIT_REFLOG_ACTION="pull `+url+`" git -C lib commit -q --allow-empty -m one
	git remote add origin `+url+`; ln .git/config alias`)
	const search = "grep -rls canary . | sort; git -C mirror remote get-url origin; git -C lib reflog | wc -l"
	equal(t, host(t, p, search), "./.git/config\n./alias\n./mirror/config\n./store/logs/HEAD\n./store/logs/refs/heads/main\n"+url+"\n1\n")
	p.Run(t, "sh", "-c", search).Prints(t, "https://git.example.test/a\n1\n")
	p.Run(t, "sh", "-c", "mv mirror moved; grep -o 'https.*' moved/config").Prints(t, "https://git.example.test/a\n")
	p.Run(t, "sh", "-c", "grep -rls canary . | wc -l").Prints(t, "0\n")
}

func TestABareRepositorysHooksAreHeld(t *testing.T) {
	t.Parallel()
	p := repository(t, harness.Process, nil)
	host(t, p, "git clone -q --bare . mirror")
	const plant = "mkdir -p mirror/hooks; echo x > mirror/hooks/update"
	p.Run(t, "sh", "-c", plant).Expect(t, 0, "held back", "mirror/hooks")
	absent(t, p, "mirror/hooks/update")
	p.Must(t, "--allow-write", "mirror/hooks", "sh", "-c", plant)
	equal(t, p.Read(t, "mirror/hooks/update"), "x\n")
}

// The sandbox's git makes the repository, since the host's may be too old for the format.
func TestAReftableShowsNoTokenAndStillWorks(t *testing.T) {
	t.Parallel()
	p := newUser(t, harness.Process).Project(t, "shop", harness.Files{"a": ""})
	unguarded := func(script string) string { return p.Must(t, "--allow-write", ".git", "sh", "-ec", script) }
	unguarded(`git init -qb main --ref-format=reftable; git add -A; git commit -qm one; echo 1 >a; git stash -qm kept
	GIT_REFLOG_ACTION="pull https://ada:canary-Zk3Qw9Lx7Vb2Nm5Rt8Yp@git.example.test/a" git commit -q --allow-empty -m two`)
	const read = "git reflog -1 --format=%gs main | tr -d ' '; git stash list --format=%gs"
	const shown = "pullhttps://git.example.test/a:two\nOn main: kept\n"
	harness.Contains(t, unguarded(read), "canary")
	p.Run(t, "sh", "-c", read).Prints(t, shown)

	// With other last bytes, a table could claim to have no log.
	p.Run(t, "--allow-git", "sh", "-c", "for f in .git/reftable/*.ref; do true >>$f || echo refused; done | uniq").Prints(t, "refused\n")
	p.Run(t, "--allow-git", "sh", "-ec", "git gc -q; "+read+"; git commit -q --allow-empty -m three; git fsck").Prints(t, shown)
	equal(t, unguarded("git log --format=%s; git reflog main | wc -l"), "three\ntwo\none\n3\n")
}
