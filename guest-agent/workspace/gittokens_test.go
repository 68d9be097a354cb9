//go:build linux

package workspace

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api/guest/control"
)

const (
	urlWithToken = "https://ada:canary@git.example.test/a"
	// tokensInGit has a reflog entry as `git pull URL` leaves it.
	tokensInGit = repository + "git remote add origin " + urlWithToken + `; git config http.extraHeader 'Authorization: canary'
		echo 2 > a; GIT_REFLOG_ACTION="pull ` + urlWithToken + `" git commit -qam two; `
)

func TestEveryCommandUsesGitWithoutItsTokens(t *testing.T) {
	r := newFixture(t, tokensInGit)
	const search = "grep -rl canary .git | sort"
	r.prints(allow(".git"), search, ".git/config\n.git/logs/HEAD\n.git/logs/refs/heads/main\n")
	for _, guard := range []*control.Guard{nil, install, allowGit} {
		r.prints(guard, search+"; git remote get-url origin; git log --format=%s; git status -s", "https://git.example.test/a\ntwo\none\n")
		r.prints(guard, "cp .git/config x; cat .git/logs/HEAD >> x; grep -c git.example.test x; ! grep canary x; rm x", "2\n")
	}
	r.onHost("ln .git/config alias")
	r.refuses(install, "cat alias", ".git/config")
}

func TestGitsFilesKeepTheirTokensWhenGitRewritesThem(t *testing.T) {
	r := newFixture(t, tokensInGit)
	const tokens = "git remote get-url origin; git config http.extraHeader; grep -h pull .git/logs/HEAD .git/logs/refs/heads/*"
	before := r.onHost(tokens)
	r.prints(&control.Guard{Install: true, AllowWrite: []string{".git/config"}}, "git config core.hooksPath .husky/_", "")
	r.prints(allowGit, `git commit -q --allow-empty -m three; git reflog expire --all; git reflog delete HEAD@{0}; git gc -q
		git reflog | wc -l; ! grep -r canary .git`, "2\n")
	if after := r.onHost(tokens); after != before || strings.Count(after, "canary") != 4 {
		t.Errorf("the host had %q, and has %q", before, after)
	}
}

func TestAReflogShowsItsTokensUnderNoOtherName(t *testing.T) {
	r := newFixture(t, tokensInGit)
	r.run(allowGit, `set +e; mv .git/logs/HEAD x; mv .git/logs y; ln .git/logs/HEAD z; cat <> .git/logs/HEAD > both
		cd .git/logs; cp HEAD HEAD.lock; exec 3< HEAD.lock; mv HEAD.lock HEAD; cat <&3 > ../../held`)
	if got := r.onHost("grep -rl canary . | sort; grep -c pull held"); got != "./.git/config\n./.git/logs/HEAD\n./.git/logs/refs/heads/main\n1\n" {
		t.Errorf("got %q", got)
	}
}

func TestAReflogCannotBeDamagedToShowItsTokens(t *testing.T) {
	r := newFixture(t, tokensInGit)
	const find = `f=.git/logs/HEAD; at=$(grep -bo :// $f | cut -d: -f1); set +e; exec 2> /dev/null; `
	for _, damage := range []string{"printf x | dd of=$f bs=1 seek=$at conv=notrunc", "truncate -s $((at + 13)) $f"} {
		script := find + "cp $f kept; " + damage + "; grep -c canary $f; cp kept $f"
		r.prints(allow(".git/logs"), script, "1\n")
		r.prints(allowGit, find+damage+"; grep -c canary $f; true", "0\n")
	}
}

func TestNoCommandMapsATokenThatAnotherHasMapped(t *testing.T) {
	r := newFixture(t, "mkdir .git; printf '[core]\\ntoken = key\\n' > .git/config")
	const viaPages = `python3 -c 'import mmap; f = open(".git/config"); print(mmap.mmap(f.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ)[:].decode(), end="")'`
	r.prints(nil, viaPages, "[core]\n")
	eventually(t, "the file is closed", func() bool { return len(r.project.nodes.allHandles()) == 0 })

	command, err := r.Admit(os.Getpid(), allow(".git/config"))
	check(t, err)
	defer command.End()
	file, err := os.Open(r.path(".git/config"))
	check(t, err)
	defer file.Close()
	mapped, err := unix.Mmap(int(file.Fd()), 0, len("[core]\ntoken = key"), unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_POPULATE)
	check(t, err)
	defer func() { check(t, unix.Munmap(mapped)) }()
	r.prints(allow(".git/config"), viaPages, "[core]\ntoken = key\n")
	r.prints(nil, viaPages, "[core]\n")
}

func TestAHardLinkShowsNoToken(t *testing.T) {
	r := newFixture(t, tokensInGit+"mkdir -p .cache backup/.git; for l in alias .cache/alias backup/.git/config; do ln .git/config $l; done; ln a b")
	linked := []string{".git/config", "backup/.git/config"}
	r.prints(&control.Guard{LinkedTokens: linked, AllowWrite: linked}, "grep -c canary alias", "2\n")
	guard := &control.Guard{LinkedTokens: linked}
	r.prints(guard, "git remote get-url origin; cat b; ! grep canary backup/.git/config", "https://git.example.test/a\n2\n")
	for _, script := range []string{"cat alias", "mv alias moved; cat moved", "mv moved .envrc", "cat <> .cache/alias"} {
		r.refuses(guard, script, ".git/config")
	}

	r.onHost("rm -r .cache backup")
	const afterItsRemoval = `python3 -c 'import os; fd = os.open("moved", os.O_PATH); os.rename("b", "moved"); print(open(f"/proc/self/fd/{fd}").read())'`
	r.refuses(guard, afterItsRemoval, ".git/config")
}

func TestAGitFolderOfAnyNameHidesTheTokensInItsLogs(t *testing.T) {
	r := newFixture(t, tokensInGit+"git config --remove-section remote.origin; git config --unset http.extraHeader; mv .git store")
	const search = "grep -rl canary . | sort"
	const logs = "./store/logs/HEAD\n./store/logs/refs/heads/main\n"
	r.prints(allow("store"), search, logs)
	r.prints(nil, search+"; git --git-dir=store reflog | grep -c pull", "1\n")
	r.run(nil, `set +e; f=store/logs/refs/heads/main; mkdir -p env/logs/refs node_modules
		ln $f x; cp $f y; mv $f z; mv $f env/logs/refs; mv store/logs/refs env/logs; mv store node_modules`)
	if got := r.onHost(search); got != logs {
		t.Errorf("the tokens are in %q", got)
	}
}
