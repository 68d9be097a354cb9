package protect

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest/control"
)

func TestProtectedNamesHoldAtAnyDepthOutsidePackages(t *testing.T) {
	for _, entry := range table {
		for rel, want := range map[string]bool{
			entry.name: true, "a/b/" + entry.name: true, entry.name + "/x": true, strings.ToUpper(entry.name): true,
			entry.name + "/node_modules/x": true, "Node_Modules/" + entry.name: true,
			"node_modules/a/" + entry.name: false, entry.name + "x": false, "x" + entry.name: false,
		} {
			if reason, got := Protected(rel); got != want || got && reason != entry.reason {
				t.Errorf("Protected(%q) = %q, %v", rel, reason, got)
			}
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
	for _, c := range []struct {
		guard  *control.Guard
		change Change
		want   string
	}{
		{nil, Change{Path: "src/a.js"}, "ok"},
		{nil, Change{Path: "HEAD"}, "HEAD"},
		{nil, Change{Path: "src/head"}, "ok"},
		{nil, Change{Path: ".github", NewFolder: true}, "ok"},
		{nil, Change{Path: ".github", Symlink: true}, ".github"},
		{nil, Change{Path: ".github/workflows", Fresh: 1}, ".github/workflows"},
		{nil, Change{Path: "app/.github/workflows/a.yml", Fresh: 1}, "ok"},
		{nil, Change{Path: "app/.git", Fresh: 1}, "app/.git"},
		{nil, Change{Path: "app/.vscode/.fend.toml", Fresh: 1}, "app/.vscode/.fend.toml"},
		{&control.Guard{Install: true}, Change{Path: "app/.vscode", Fresh: 1}, "app/.vscode"},
		{nil, Change{Path: ".git/index.lock"}, "git"},
		{nil, Change{Path: ".git/config.lock"}, ".git/config"},
		{&control.Guard{Install: true, AllowGit: true}, Change{Path: ".git/index"}, ".git"},
		{&control.Guard{AllowGit: true}, Change{Path: ".git/refs/x", Symlink: true}, ".git/refs/x"},
		{allow(".git/config"), Change{Path: ".git/config.lock"}, "ok"},
		{allow(".git"), Change{Path: ".git/hooks/x"}, "ok"},
		{allow(".git/config"), Change{Path: ".git", NewFolder: true}, ".git"},
		{allow("**"), Change{Path: ".git/hooks/x"}, ".git/hooks/x"},
		{allow("a"), Change{Path: "a/.fend.toml"}, "a/.fend.toml"},
		{allow("./.vscode/"), Change{Path: ".vscode/a"}, "ok"},
		{allow(".vscode/**"), Change{Path: ".vscode"}, "ok"},
		{allow(".vscode/a"), Change{Path: ".vscode", NewFolder: true}, "ok"},
		{allow(".vscode/a"), Change{Path: ".vscode", Symlink: true}, ".vscode"},
		{allow(".vscode/a"), Change{Path: ".vscode/b"}, ".vscode/b"},
		{hooks, Change{Path: "Tools/hooks/x", Fresh: 1}, "Tools/hooks/x"},
		{hooks, Change{Path: "tools", Symlink: true}, "tools"},
		{hooks, Change{Path: "tools/other"}, "ok"},
		{deny, Change{Path: "DB/migrations/1.sql"}, "never"},
		{deny, Change{Path: "db", Symlink: true}, "never"},
		{deny, Change{Path: "other", Symlink: true}, "ok"},
		{deny, Change{Path: "node_modules/a/b.lock"}, "never"},
		{deny, Change{Path: "app/[id]/page.js"}, "never"},
	} {
		if got := outcome(New(c.guard).Write(c.change).Refusal); got != c.want {
			t.Errorf("%+v under {%v}: %s, want %s", c.change, c.guard, got, c.want)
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
			if got := p.Write(Change{Path: ".git/" + name}).Refusal == nil; got != want {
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

func TestRedactKeepsAllButCredentials(t *testing.T) {
	for _, text := range []string{
		"//registry.example.test/:_authToken=SECRET\r\n", "\ufeff_auth = SECRET==", "; //a.test/:_password=\"SECRET\"\n", "key=\"SECRET\"\n",
		"registry=https://ada:SECRET@registry.example.test/\n", "npmAuthToken: SECRET\n", "a:\n  npmAuthIdent: >-\n    SECRET\n",
		"npmAuthToken: \"${TOKEN:-SECRET}\"\n", "\xff\xfe_\x00SECRET",
		"fund=false\r//a.test/:_authToken=SECRET\r", "//a.test/:_password\u00a0=SECRET", "\u200bkey\xa0=SECRET", "a:\r  npmAuthIdent: >-\r    SECRET\r",
	} {
		if got := string(Redact([]byte(text))); strings.Contains(got, "SECRET") || len(got) != len(text) {
			t.Errorf("Redact(%q) = %q", text, got)
		}
	}
	kept := "save-exact=true\n//a.test/:_authToken=${NPM_TOKEN}\n@a:registry=https://a.test/@a/\nalways-auth=true\nnpmAuthToken: \"${T:-}\"\n"
	if got := string(Redact([]byte("_auth=x\n" + kept))); got != "#######\n"+kept {
		t.Errorf("got %q", got)
	}
	if got := string(Redact([]byte("_auth=x\rignore-scripts=true\r"))); got != "#######\rignore-scripts=true\r" {
		t.Errorf("with CR alone, got %q", got)
	}
}

func TestCheckPattern(t *testing.T) {
	for text, want := range map[string]bool{"secrets/**": true, "*.{a,b}": true, "": false, "/etc": false, "a/../..": false, "[a": false, "!a": false} {
		if err := CheckPattern(text); (err == nil) != want {
			t.Errorf("CheckPattern(%q) = %v", text, err)
		}
	}
}
