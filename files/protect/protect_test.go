package protect

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
)

func TestProtectedNamesHoldAtAnyDepthOutsidePackages(t *testing.T) {
	for why, list := range allProtectedNames() {
		for name := range strings.FieldsSeq(list) {
			name = strings.ReplaceAll(name, "*", "any")
			for rel, want := range map[string]bool{
				name: true, "a/b/" + name: true, name + "/x": true, strings.ToUpper(name): true, "Node_Modules/" + name: true,
				name + "/node_modules/x": name == gitName || name == configName, "node_modules/a/" + name: false, ".venv/a/" + name: false,
			} {
				if reason, got := Protected(rel); got != want || got && reason != why {
					t.Errorf("Protected(%q) = %q, %v", rel, reason, got)
				}
			}
		}
	}
	for rel := range strings.FieldsSeq(".gitx x.git .github/x .yarn/patches mise/main.go lefthook.md promise.toml .config/x .gitignore") {
		if _, got := Protected(rel); got {
			t.Errorf("%s is protected", rel)
		}
	}
}

func TestOtherSpellingsAreProtected(t *testing.T) {
	for _, rel := range []string{".huſky", ".gitconﬁg", ".g\u200cit/config", "\ufeff.git", ".hus\u212ay", ".github/workﬂows/a.yml"} {
		if _, ok := Protected(rel); !ok {
			t.Errorf("%q is not protected", rel)
		}
	}
	if Fold("Caf\u00e9") != Fold("cafe\u0301") {
		t.Error("an accent has two forms")
	}
}

// outcome is "ok", or the remedy.
func outcome(r *api.Refusal) string {
	switch {
	case r == nil:
		return "ok"
	case r.GetRemedy() == api.Refusal_REMEDY_ALLOW_GIT:
		return "git"
	case r.GetRemedy() == api.Refusal_REMEDY_NONE:
		return "never"
	}
	return r.GetAllowWrite()
}

func TestWrite(t *testing.T) {
	allow := func(patterns ...string) *control.Guard { return &control.Guard{AllowWrite: patterns} }
	hooks := &control.Guard{Protected: []*control.ProtectedPath{{Path: "tools/hooks", Reason: "hooks"}}}
	deny := &control.Guard{DenyWrite: []string{"db/migrations/**", "**/*.lock", "app/[id]"}, AllowWrite: []string{"db"}}
	install := &control.Guard{Install: true, AllowGit: true, AllowWrite: []string{"gen/out"}, VirtualEnvs: []string{"api/env"}}
	empty := &control.Guard{EmptyFolder: "web"}
	for _, c := range []struct {
		guard  *control.Guard
		change Change
		want   string
	}{
		{nil, Change{Path: "src/a.js"}, "ok"},
		{nil, Change{Path: "HEAD"}, "held"},
		{nil, Change{Path: "docs/x/head", Fresh: 1}, "held"},
		{nil, Change{Path: "src/Head", Folder: true}, "ok"},
		{nil, Change{Path: "src/Head/index.js"}, "ok"},
		{nil, Change{Path: ".github", NewFolder: true}, "ok"},
		{nil, Change{Path: ".github", Symlink: true}, "held"},
		{nil, Change{Path: ".github/workflows", Fresh: 1}, "held"},
		{nil, Change{Path: "app/.github/workflows/a.yml", Fresh: 1}, "ok"},
		{nil, Change{Path: "app/.git", Fresh: 1}, "held"},
		{nil, Change{Path: "app/.vscode/.fend.toml", Fresh: 1}, "held"},
		{nil, Change{Path: "env/pyvenv.cfg"}, "held"},
		{nil, Change{Path: "env/pyvenv.cfg", Fresh: 1}, "ok"},
		{nil, Change{Path: "src/" + Temporary + "x"}, "never"},
		{empty, Change{Path: "web/.vscode/a"}, "ok"},
		{empty, Change{Path: "web/.git"}, "held"},
		{empty, Change{Path: ".vscode/a"}, "held"},
		{install, Change{Path: "app/.vscode", Fresh: 1}, "held"},
		{install, Change{Path: "src/a.js"}, "held"},
		{install, Change{Path: "package-lock.json"}, "held"},
		{install, Change{Path: "a/node_modules/b/.vscode"}, "ok"},
		{install, Change{Path: "NODE_MODULES/b"}, "held"},
		{install, Change{Path: ".yarn", NewFolder: true}, "ok"},
		{install, Change{Path: ".yarn/cache/a.zip"}, "ok"},
		{install, Change{Path: ".yarn/patches/a"}, "held"},
		{install, Change{Path: "cache/a"}, "held"},
		{install, Change{Path: ".pnp.cjs"}, "ok"},
		{install, Change{Path: ".pnp.cjs/a"}, "held"},
		{install, Change{Path: "api/env/lib/a.py"}, "ok"},
		{install, Change{Path: "gen", NewFolder: true}, "ok"},
		{install, Change{Path: "gen/out/a"}, "ok"},
		{install, Change{Path: ".git/index"}, ".git"},
		{nil, Change{Path: ".git/index.lock"}, "git"},
		{nil, Change{Path: ".git/config.lock"}, "held"},
		{&control.Guard{AllowGit: true}, Change{Path: ".git/refs/x", Symlink: true}, ".git/refs/x"},
		{allow(".git/config"), Change{Path: ".git/config.lock"}, "ok"},
		{allow(".git"), Change{Path: ".git/hooks/x"}, "ok"},
		{allow(".git/config"), Change{Path: ".git", NewFolder: true}, "held"},
		{allow("**"), Change{Path: ".git/hooks/x"}, "held"},
		{allow("a"), Change{Path: "a/.fend.toml"}, "held"},
		{allow("./.vscode/"), Change{Path: ".vscode/a"}, "ok"},
		{allow(".vscode/**"), Change{Path: ".vscode"}, "ok"},
		{allow(".vscode/a"), Change{Path: ".vscode", NewFolder: true}, "ok"},
		{allow(".vscode/a"), Change{Path: ".vscode", Symlink: true}, "held"},
		{allow(".vscode/a"), Change{Path: ".vscode/b"}, "held"},
		{hooks, Change{Path: "Tools/hooks/x", Fresh: 1}, "held"},
		{hooks, Change{Path: "tools", Symlink: true}, "held"},
		{hooks, Change{Path: "tools/other"}, "ok"},
		{deny, Change{Path: "DB/migrations/1.sql"}, "never"},
		{deny, Change{Path: "db", Symlink: true}, "never"},
		{deny, Change{Path: "other", Symlink: true}, "ok"},
		{deny, Change{Path: "node_modules/a/b.lock"}, "never"},
		{deny, Change{Path: "app/[id]/page.js"}, "never"},
	} {
		verdict := New(c.guard).Write(c.change)
		got := outcome(verdict.Refusal)
		if verdict.Hold != "" {
			got = "held"
		}
		if got != c.want {
			t.Errorf("%+v under {%v}: %s, want %s", c.change, c.guard, got, c.want)
		}
	}
}

func TestUndoCoversAllButWhatToolsMakeAgain(t *testing.T) {
	p := New(&control.Guard{VirtualEnvs: []string{"venv"}})
	for want, paths := range map[bool]string{
		true:  ".env dist/a.js src/cache/a .git/config .git/hooks/x .vscode/.cache/x NODE_MODULES/a .git/index .git/objects/ab/c",
		false: "node_modules node_modules/a a/node_modules/b venv/bin/x .pnp.cjs web/.next/a a/__pycache__/b .git/ORIG_HEAD .git/objects/ab/tmp_obj_c .git/config.lock",
	} {
		for rel := range strings.FieldsSeq(paths) {
			if p.Undoable(rel) != want {
				t.Errorf("Undoable(%q) is not %v", rel, want)
			}
		}
	}
}

func TestAllowGitOpensStateAndNoSettings(t *testing.T) {
	p := New(&control.Guard{AllowGit: true})
	for want, names := range map[bool]string{
		true: `index.lock HEAD ORIG_HEAD.lock COMMIT_EDITMSG objects/ab/cd objects/info/packs refs/heads/config logs/HEAD
			index.stash.12.lock index.lock.lock index.lock.stash.12 packed-refs.new rebase-merge/done lint-staged_unstaged.patch modules/a/b/refs/heads/x`,
		false: `hooks hooks/pre-commit HOOKS/x config config.lock config.worktree commondir info/attributes info objects/info/alternates
			objects/info/http-alternates worktrees/w/index worktrees/w/gitdir worktrees/refs/config.worktree worktrees/w modules/a
			modules/a/config modules/refs/config modules/a/logs/hooks/x modules/a/objects/info/alternates refs/.git remotes/origin unknown`,
	} {
		for name := range strings.FieldsSeq(names) {
			if got := p.Write(Change{Path: ".git/" + name}).Lands(); got != want {
				t.Errorf("%s: allowed is %v", name, got)
			}
		}
	}
}

func TestPlansNameNoCommand(t *testing.T) {
	p := New(&control.Guard{AllowGit: true})
	for _, c := range []struct {
		name, content string
		want          bool
	}{
		{"rebase-merge/git-rebase-todo.lock", "pick 1 exec\n# x, exec <command>\n", true},
		{"rebase-merge/git-rebase-todo", "pick 1\n\texec true\n", false},
		{"modules/m/rebase-merge/git-rebase-todo", "x true", false},
		{"rebase-merge/strategy", "ort\n", true},
		{"sequencer/opts", "[options]\nstrategy = a/b\n", false},
		{"rebase-apply/apply-opt", " '--whitespace=fix'\n", true},
		{"rebase-apply/apply-opt", " '--unsafe-paths'\n", false},
		{"COMMIT_EDITMSG", "exec a/b", true},
	} {
		if got := p.Write(Change{Path: ".git/" + c.name}).Plan.Harmless([]byte(c.content)); got != c.want {
			t.Errorf("%s with %q: harmless is %v", c.name, c.content, got)
		}
	}
}

func TestInstallsReadNoSecrets(t *testing.T) {
	install := New(&control.Guard{Install: true, DenyRead: []string{"secrets/**"}, AllowWrite: []string{".env.test", "secrets"}})
	for rel, want := range map[string]string{
		".env": ".env", "a/.ENV.local": "a/.ENV.local", "id_rsa": "id_rsa", "tls.key": "tls.key", "key.pem": "key.pem", "secrets/a": "never",
		".env.example": "ok", ".env.local.sample": "ok", ".env.test": "ok", "id_rsa.pub": "ok", "ca.pem": "ok", "node_modules/a/.env": "ok",
	} {
		content := func() ([]byte, error) {
			return []byte(map[string]string{"key.pem": "-----BEGIN PRIVATE KEY-----", "ca.pem": "-----BEGIN CERTIFICATE-----"}[rel]), nil
		}
		if got := outcome(install.Read(rel, content)); got != want {
			t.Errorf("%s: %s, want %s", rel, got, want)
		}
		if New(nil).Read(rel, content) != nil {
			t.Errorf("%s is hidden from any command", rel)
		}
	}
}

func TestCheckPattern(t *testing.T) {
	for text, want := range map[string]bool{"secrets/**": true, "*.{a,b}": true, "": false, "/etc": false, "a/../..": false, "[a": false, "!a": false} {
		if err := CheckPattern(text); (err == nil) != want {
			t.Errorf("CheckPattern(%q) = %v", text, err)
		}
	}
}
