//go:build linux

package workspace

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/api/guest/control"
)

var (
	install  = &control.Guard{Install: true}
	allowGit = &control.Guard{AllowGit: true}
)

func allow(patterns ...string) *control.Guard { return &control.Guard{AllowWrite: patterns} }

func TestAnUnknownCallerGetsNothing(t *testing.T) {
	r := newRig(t, "echo 1 > f")
	if _, err := os.ReadFile(r.path("f")); !errors.Is(err, os.ErrPermission) {
		t.Errorf("read: %v", err)
	}
	if err := os.Remove(r.path("f")); !errors.Is(err, os.ErrPermission) {
		t.Errorf("remove: %v", err)
	}
	r.join().read("f")
}

func TestMovesAreJudgedByAllThatTheyCarry(t *testing.T) {
	r := newRig(t, "mkdir -p old/.vscode plain node_modules/p/.idea")
	r.refuses(nil, "mv old new", "old/.vscode")
	r.refuses(nil, "mv node_modules/p p", "p/.idea")
	r.refuses(nil, "mkdir -p node_modules/q/.git; mv node_modules/q q", "q/.git")
	r.refuses(nil, "mkdir -p x/workflows; mv x .github", ".github/workflows")
	r.refuses(nil, "ln -s x .github", ".github")
	r.refuses(nil, "ln -s x link; mv link .github", ".github")
	r.refuses(nil, "mkdir fresh; mv plain fresh; mkdir fresh/plain/.idea; mv fresh/plain plain", "plain/.idea")
	r.prints(nil, "mv node_modules/p node_modules/.p-1; mv x y; mkdir .github", "")
	r.prints(allow("old", "new"), "mv old new", "")
}

func TestAScaffolderWritesOnlyInItsOwnFolder(t *testing.T) {
	r := newRig(t, "")
	got := r.run(nil, "mkdir -p tmp/.vscode tmp/.github/workflows; touch tmp/.vscode/a; echo _auth=1 > tmp/.npmrc; cat tmp/.npmrc; mv tmp app")
	if !got.ok || got.out != "_auth=1\n" || !slices.Contains(got.report.GetScaffolded(), "app/.github/workflows") {
		t.Errorf("got %+v", got)
	}
	r.refuses(nil, "touch app/.vscode/b", "app/.vscode/b")
	r.refuses(nil, "mkdir b; mkdir b/.git || touch b/.fend.toml", "b/.git", "b/.fend.toml")
	r.refuses(nil, "mkdir -p .github/workflows", ".github/workflows")
	r.refuses(install, "mkdir -p c/.vscode", "c/.vscode")
}

func TestUnreadableFilesKeepTheirNames(t *testing.T) {
	r := newRig(t, "mkdir app secrets; echo key | tee app/.env app/.env.example secrets/a; ln app/.env alias")
	r.prints(nil, "cat app/.env secrets/a alias", "key\nkey\nkey\n") // and so they are cached
	for _, script := range []string{"cat app/.env", "mv app/.env x", "ln app/.env x", "mv app x", "ln -s app/.env s; cat s", "cat alias", ": <> app/.env"} {
		r.refuses(install, script, "app/.env")
	}
	r.prints(install, "cat app/.env.example", "key\n")
	deny := &control.Guard{DenyRead: []string{"secrets/**"}, DenyWrite: []string{"app/**"}}
	r.refuses(deny, "cat secrets/a || mv secrets x || touch app/x", "secrets/a", "app/x")
}

func TestAHardLinkFromTheHostOpensNothing(t *testing.T) {
	r := newRig(t, "mkdir node_modules; touch .envrc a; ln .envrc node_modules/alias; ln a b")
	r.refuses(nil, "echo x >> node_modules/alias || chmod +x node_modules/alias", ".envrc")
	r.prints(nil, "echo x >> b; cat a", "x\n")
	r.refuses(allow(".envrc"), "ln .envrc other")
}

func TestTokensAreInNoOtherCommandsView(t *testing.T) {
	r := newRig(t, "echo _auth=key > .npmrc")
	command, err := r.Admit(os.Getpid(), allow(".npmrc"))
	check(t, err)
	defer command.End()
	if got := r.read(".npmrc"); got != "_auth=key\n" {
		t.Errorf("a command that may write it reads %q", got)
	}
	r.prints(nil, "cat .npmrc; cp .npmrc copy; cat copy", "#########\n#########\n")
}

const repository = `export GIT_CONFIG_GLOBAL=/dev/null; git init -qb main; git config user.name Ada; git config user.email ada@example.test
	echo 1 > a; git add a; git commit -qm one; `

func TestGitReadsQuietlyAndCommitsWhenAllowed(t *testing.T) {
	r := newRig(t, repository+"touch -d 2001-01-01 a")
	r.prints(nil, "git status -s; git diff; git log --format=%s", "one\n")
	r.refuses(nil, "echo 2 > a; git add a", ".git/index")
	r.prints(allowGit, `{ git stash; git stash pop; git commit -am two; git tag -am v1 v1; git checkout -b side HEAD~
		echo 1 > b; git add b; git commit -m three; git commit --amend -m three b; git rebase main; GIT_SEQUENCE_EDITOR=true git rebase -i main
		git checkout main; git merge --no-ff -m merge side; git revert --no-edit side; git gc; } > /dev/null 2>&1`, "")
	r.refuses(allowGit, "git config core.fsmonitor x || touch .git/hooks/x || ln -s x .git/refs/x", ".git/config", ".git/hooks/x", ".git/refs/x")
	r.onHost("git fsck")
}

func TestARebaseLeavesNoCommandBehind(t *testing.T) {
	r := newRig(t, repository+"echo 2 > a; git commit -qam two")
	const todo = ".git/rebase-merge/git-rebase-todo"
	for _, script := range []string{"printf ex > $f; echo 'ec true' >> $f", "echo 'exec true' > t; mv t $f", "echo 'exec true' > t; cp t $f"} {
		r.refuses(allowGit, "mkdir -p .git/rebase-merge; f="+todo+"; "+script, todo)
	}
	r.prints(allowGit, "rm -r .git/rebase-merge", "")
	r.prints(&control.Guard{AllowGit: true, AllowWrite: []string{".git/rebase-merge"}}, "git rebase -qx 'echo ran' HEAD~ 2>/dev/null", "ran\n")
}

func TestTheRemedyForGitInitWorks(t *testing.T) {
	r := newRig(t, "")
	got := r.run(allowGit, "git init -q")
	if got.ok || len(got.report.GetRefused()) != 1 {
		t.Fatalf("got %+v", got)
	}
	r.prints(allow(got.report.GetRefused()[0].GetAllowWrite()), "git init -qb main", "")
}

func TestAWorktreeFindsItsGitFolder(t *testing.T) {
	r := newRig(t, "", func(r *rig, opts *Options) {
		main := t.TempDir()
		r.onHost("cd " + main + "; " + repository + "git worktree add -qb other ../other; git worktree add -qb side " + r.host)
		opts.Git, opts.Worktree = share(t, main+"/.git"), r.host[strings.LastIndexByte(r.host, '/')+1:]
	})
	r.prints(nil, "git status -s; git log --format=%s", "one\n")
	r.refuses(nil, "git commit --allow-empty -m two", ".git/index")
	r.prints(allowGit, "git commit --allow-empty -qm two", "")
	r.refuses(allowGit, `cd "$(git rev-parse --git-common-dir)"; touch hooks/x || rm worktrees/other/HEAD`, ".git/hooks/x", ".git/worktrees/other/HEAD")
	if got := r.onHost("git log -1 --format=%s"); got != "two\n" {
		t.Errorf("the host has %q", got)
	}
}

func TestAReportIsBounded(t *testing.T) {
	r := newRig(t, "mkdir .idea")
	got := r.run(nil, fmt.Sprintf(`for i in $(seq %d); do true > .idea/$i || true > .idea/$i || true; done; true > "$(printf '.idea/\377')"`, maxReported+2))
	if len(got.report.GetRefused()) != maxReported || got.report.GetMore() != 3 {
		t.Errorf("got %v", got.report)
	}
}

func TestEachCommandIsKnownByTheSecretsThatItHasRead(t *testing.T) {
	r := newRig(t, "mkdir -p web node_modules/p; touch .env .env.example .env.a .env.b web/tls.key node_modules/p/.env a.js")
	r.prints(nil, "cat .env .env.b", "")
	command, err := r.Admit(os.Getpid(), nil)
	check(t, err)
	defer command.End()
	check(t, os.WriteFile(r.path(".env.b"), nil, 0o644))
	for rel := range strings.FieldsSeq("a.js .env.example node_modules/p/.env web/tls.key .env .env .env.a .env.b") {
		r.read(rel)
	}
	if got := strings.Join(command.SecretsRead(), " "); got != "web/tls.key .env .env.a" {
		t.Errorf("got %q", got)
	}
}
