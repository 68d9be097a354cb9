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
	r := newFixture(t, "echo 1 > f")
	if _, err := os.ReadFile(r.path("f")); !errors.Is(err, os.ErrPermission) {
		t.Errorf("read: %v", err)
	}
	if err := os.Remove(r.path("f")); !errors.Is(err, os.ErrPermission) {
		t.Errorf("remove: %v", err)
	}
	r.join().read("f")
}

func TestMovesAreJudgedByAllThatTheyCarry(t *testing.T) {
	r := newFixture(t, "mkdir -p old/.vscode plain lib/.git node_modules/p/.idea; echo 1 > old/a")
	r.holds(nil, "mv old new; ls -A . new", ".:\nlib\nnew\nnode_modules\nplain\n\nnew:\n.vscode\na\n", "added:new/.vscode deleted:old deleted:old/.vscode")
	r.holds(nil, "mv node_modules/p p", "", "added:p/.idea")
	r.holds(nil, "mkdir -p node_modules/q/.git; mv node_modules/q q", "", "added:q/.git")
	r.refuses(allowGit, "mv lib vendor", "lib/.git")
	r.holds(nil, "ln -s x .github", "", "added:.github")
	r.holds(nil, "ln -s x link; mv link .github", "", "added:.github")
	r.holds(nil, "mkdir -p x/workflows; mv x .github", "", "added:.github/workflows")
	r.holds(nil, "mkdir fresh; mv plain fresh; mkdir fresh/plain/.idea; mv fresh/plain plain", "", "added:plain/.idea")
	r.prints(allow("old", "newer"), "mv old newer", "")
	if got := r.onHost("find . -name '.[a-z]*' ! -path './node_modules/*' | sort; cat new/a"); got != "./.github\n./lib/.git\n./newer/.vscode\n1\n" {
		t.Errorf("the host has:\n%s", got)
	}
}

func TestAScaffolderWritesOnlyInItsOwnFolder(t *testing.T) {
	r := newFixture(t, "")
	got := r.run(nil, "mkdir -p tmp/.vscode tmp/.github/workflows; touch tmp/.vscode/a; echo _auth=1 > tmp/.npmrc; cat tmp/.npmrc; mv tmp app")
	if !got.ok || got.out != "_auth=1\n" || !slices.Contains(got.report.GetScaffolded(), "app/.github/workflows") {
		t.Errorf("got %+v", got)
	}
	r.holds(nil, "touch app/.vscode/b", "", "added:app/.vscode/b")
	r.holds(nil, "mkdir b; mkdir b/.git; touch b/.fend.toml", "", "added:b/.fend.toml added:b/.git")
	r.holds(nil, "mkdir -p .github/workflows", "", "added:.github/workflows")
	r.holds(install, "mkdir -p c/.vscode", "", "added:c added:c/.vscode")
}

func TestUnreadableFilesKeepTheirNames(t *testing.T) {
	r := newFixture(t, "mkdir app secrets; echo key | tee app/.env app/.env.example secrets/a; ln app/.env alias")
	r.prints(nil, "cat app/.env secrets/a alias", "key\nkey\nkey\n") // and so they are cached
	for _, script := range []string{"cat app/.env", "mv app/.env x", "ln app/.env x", "mv app x", "ln -s app/.env s; cat s", "cat alias", ": <> app/.env"} {
		r.refuses(install, script, "app/.env")
	}
	r.prints(install, "cat app/.env.example", "key\n")
	deny := &control.Guard{DenyRead: []string{"secrets/**"}, DenyWrite: []string{"app/**"}}
	r.refuses(deny, "cat secrets/a || mv secrets x || touch app/x", "secrets/a", "app/x")
}

func TestAHardLinkFromTheHostOpensNothing(t *testing.T) {
	r := newFixture(t, "mkdir node_modules; touch .envrc a; ln .envrc node_modules/alias; ln .envrc alias; ln a b; ln a node_modules/c; ln a node_modules/d")
	r.refuses(nil, "echo x >> alias || chmod +x alias", ".envrc")
	r.prints(nil, "echo x >> b; cat a", "x\n")
	r.refuses(allow(".envrc"), "ln .envrc other")
	r.prints(install, "cd node_modules; echo y | tee -a alias c; chmod 700 d; cat alias c; stat -c %a d; ! ln ../a e 2> /dev/null", "y\ny\nx\ny\n700\n")
	if got := r.onHost("cat .envrc a; stat -c %a a"); got != "x\n644\n" {
		t.Errorf("the host has %q", got)
	}
}

func TestTokensAreInNoOtherCommandsView(t *testing.T) {
	r := newFixture(t, "printf '_auth=key\\nfund=false\\n' > .npmrc")
	command, err := r.Admit(os.Getpid(), allow(".npmrc"))
	check(t, err)
	defer command.End()
	if got := r.read(".npmrc"); got != "_auth=key\nfund=false\n" {
		t.Errorf("a command that may write it reads %q", got)
	}
	r.prints(nil, "cat .npmrc; cp .npmrc copy; cat copy; stat -c %s .npmrc", "fund=false\nfund=false\n11\n")
}

const repository = `export GIT_CONFIG_GLOBAL=/dev/null; git init -qb main; git config user.name Ada; git config user.email ada@example.test
	echo 1 > a; git add a; git commit -qm one; `

func TestGitReadsQuietlyAndCommitsWhenAllowed(t *testing.T) {
	r := newFixture(t, repository+"touch -d 2001-01-01 a")
	r.prints(nil, "git status -s; git diff; git log --format=%s", "one\n")
	r.refuses(nil, "echo 2 > a; git add a", ".git/index")
	r.prints(allowGit, `{ git stash; git stash pop; git commit -am two; git tag -am v1 v1; git checkout -b side HEAD~
		echo 1 > b; git add b; git commit -m three; git commit --amend -m three b; git rebase main; GIT_SEQUENCE_EDITOR=true git rebase -i main
		git checkout main; git merge --no-ff -m merge side; git revert --no-edit side; git gc; } > /dev/null 2>&1`, "")
	r.holds(allowGit, "git config core.pager x; touch .git/hooks/x; git config core.pager", "x\n", "modified:.git/config added:.git/hooks/x")
	r.refuses(allowGit, "ln -s x .git/refs/x", ".git/refs/x")
	r.onHost("git fsck")
}

func TestARebaseLeavesNoCommandBehind(t *testing.T) {
	r := newFixture(t, repository+"echo 2 > a; git commit -qam two")
	const todo = ".git/rebase-merge/git-rebase-todo"
	for _, script := range []string{"printf ex > $f; echo 'ec true' >> $f", "echo 'exec true' > t; mv t $f", "echo 'exec true' > t; cp t $f"} {
		r.refuses(allowGit, "mkdir -p .git/rebase-merge; f="+todo+"; "+script, todo)
	}
	r.prints(allowGit, "rm -r .git/rebase-merge", "")
	r.prints(&control.Guard{AllowGit: true, AllowWrite: []string{".git/rebase-merge"}}, "git rebase -qx 'echo ran' HEAD~ 2>/dev/null", "ran\n")
}

func TestANewRepositoryIsHeldAsAWhole(t *testing.T) {
	r := newFixture(t, "")
	if got := r.run(nil, repository+"git log --format=%s"); got.out != "one\n" || !strings.Contains(got.held, "added:.git/refs/heads/main") || r.onHost("ls -A") != "a\n" {
		t.Fatalf("got %+v", got)
	}
	r.apply()
	if got := r.onHost("git fsck; git status -s; git log --format=%s"); got != "one\n" {
		t.Errorf("the host has %q", got)
	}
}

func TestAWorktreeFindsItsGitFolder(t *testing.T) {
	r := newFixture(t, "", func(r *fixture, opts *Options) {
		main := t.TempDir()
		r.onHost("cd " + main + "; " + repository + "git worktree add -qb other ../other; git worktree add -qb side " + r.host)
		r.history.GitDir = main + "/.git"
		opts.Git, opts.Worktree = share(t, main+"/.git"), r.host[strings.LastIndexByte(r.host, '/')+1:]
	})
	r.prints(nil, "git status -s; git log --format=%s", "one\n")
	r.refuses(nil, "git commit --allow-empty -m two", ".git/index")
	r.prints(allowGit, "git commit --allow-empty -qm two", "")
	r.holds(allowGit, `cd "$(git rev-parse --git-common-dir)"; touch hooks/x; rm worktrees/other/HEAD`, "", "added:.git/hooks/x deleted:.git/worktrees/other/HEAD")
	r.refuses(allowGit, "rm .git")
	if got := r.onHost("git log -1 --format=%s"); got != "two\n" {
		t.Errorf("the host has %q", got)
	}
}

func TestAReportIsBounded(t *testing.T) {
	r := newFixture(t, "mkdir .idea")
	got := r.run(&control.Guard{DenyWrite: []string{".idea"}}, fmt.Sprintf(`for i in $(seq %d); do true > .idea/$i || true > .idea/$i || true; done; true > "$(printf '.idea/\377')"`, maxReported+2))
	if len(got.report.GetRefused()) != maxReported || got.report.GetMore() != 3 {
		t.Errorf("got %v", got.report)
	}
}

func TestEachCommandIsKnownByTheSecretsThatItHasRead(t *testing.T) {
	r := newFixture(t, "mkdir -p web node_modules/p; touch .env .env.example .env.a .env.b web/tls.key node_modules/p/.env a.js")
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
