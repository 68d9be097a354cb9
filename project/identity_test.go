package project

import (
	"maps"
	"os/exec"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/gitconfig"
)

const (
	ada   = "home/.gitconfig=[user]\nname = Ada\nemail = ada@example.test\n"
	other = "[user]\nname = Other\n"
)

func gitEnv(base string) environ.Env {
	return environ.Env{"HOME": base + "/home", "GIT_CONFIG_NOSYSTEM": "1"}
}

func git(t *testing.T, base, dir string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = base+"/"+dir, []string{"HOME=" + base + "/home", "GIT_CONFIG_NOSYSTEM=1"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

func TestIdentityIsTheOneThatGitFinds(t *testing.T) {
	includeIf := func(condition string) string { return ada + "[includeIf \"" + condition + "\"]\n\tpath = other\n" }
	for config, want := range map[string]string{
		ada: "Ada",
		ada + "[USER] Name=\"A \\\"x\\\" #1\" L\\\nace ; note\r\n":  `A "x" #1 Lace`,
		ada + "[user \"work\"]\nname = No\n[core]\nbare\n":          "Ada",
		ada + "[include]\npath = ~/other\n":                         "Other",
		ada + "[include]\npath = other\n[user]\nname = Last":        "Last",
		includeIf("gitdir:~/work/"):                                 "Other",
		includeIf("gitdir:./work/"):                                 "Other",
		includeIf("gitdir:work/*/.git"):                             "Other",
		includeIf("gitdir:~/play/"):                                 "Ada",
		includeIf("gitdir:~/WORK/"):                                 "Ada",
		includeIf("gitdir/i:~/WORK/"):                               "Other",
		includeIf("onbranch:topic/"):                                "Other",
		includeIf("onbranch:main"):                                  "Ada",
		includeIf("hasconfig:remote.*.url:https://example.test/**"): "Other",
		includeIf("hasconfig:remote.*.url:https://example.test/*"):  "Ada",
	} {
		base := tree(t, config, "home/other="+other, "home/work/shop/sub/", "home/work/shop/.git/objects/", "home/work/shop/.git/refs/",
			"home/work/shop/.git/HEAD=ref: refs/heads/topic/x\n", "home/work/shop/.git/config=[remote \"origin\"]\nurl = https://example.test/a/b\n")
		if got := GitVariables(gitEnv(base), base+"/home/work/shop/sub")["GIT_AUTHOR_NAME"]; got != want {
			t.Errorf("got %q, want %q from %s", got, want, config)
		}
		if got := git(t, base, "home/work/shop/sub", "config", "user.name"); got != want {
			t.Errorf("git has %q, not %q, from %s", got, want, config)
		}
	}
}

func TestIdentityPrecedence(t *testing.T) {
	base := tree(t, ada+"[include]\npath = .gitconfig", "home/.config/git/config=[committer]\nname = Bot\n[user]\nname = Weak",
		"p/.git/config=[user]\nemail = repo@example.test\n")
	env := gitEnv(base)
	env["GIT_AUTHOR_EMAIL"] = "env@example.test"
	want := map[string]string{
		"GIT_AUTHOR_NAME": "Ada", "GIT_AUTHOR_EMAIL": "env@example.test",
		"GIT_COMMITTER_NAME": "Bot", "GIT_COMMITTER_EMAIL": "repo@example.test",
	}
	if got := GitVariables(env, base+"/p"); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	if got := GitVariables(gitEnv(base+"/nobody"), ""); len(got) != 0 {
		t.Errorf("with no configuration: %v", got)
	}
}

func TestWorktreesAndSubmodulesHaveTheirRepositorysIdentity(t *testing.T) {
	base := tree(t, ada, "main/")
	git(t, base, "main", "init")
	git(t, base, "main", "config", "user.name", "Repo")
	git(t, base, "main", "commit", "--allow-empty", "-m", "first")
	git(t, base, "main", "worktree", "add", "../tree")
	git(t, base, "main", "-c", "protocol.file.allow=always", "submodule", "add", base+"/main", "sub")
	git(t, base, "main/sub", "config", "user.name", "Sub")
	for dir, want := range map[string]string{"tree": "Repo", "main/sub": "Sub"} {
		if got := GitVariables(gitEnv(base), base+"/"+dir)["GIT_AUTHOR_NAME"]; got != want {
			t.Errorf("%s: got %q, want %q", dir, got, want)
		}
	}
}

func TestProjectCannotPullInOtherFiles(t *testing.T) {
	repo := []string{"p/.git/objects/", "p/.git/refs/", "p/.git/HEAD=ref: refs/heads/main\n"}
	for name, entries := range map[string][]string{
		"include":        append([]string{"p/.git/config=[include]\npath = $BASE/q/.git/config"}, repo...),
		"linked config":  append([]string{"p/.git/config->../../q/.git/config"}, repo...),
		"common folder":  append([]string{"p/.git/commondir=../../q/.git"}, repo...),
		"linked folder":  {"p/.git->../q/.git"},
		"false worktree": {"p/.git=gitdir: ../q/.git"},
		"shared include": {ada + "[include]\npath = $BASE/p/shared", "p/shared=[include]\npath = $BASE/q/.git/config"},
		"linked include": {ada + "[include]\npath = $BASE/p/shared", "p/shared->../q/.git/config"},
	} {
		base := tree(t, ada, "q/.git/objects/", "q/.git/refs/", "q/.git/HEAD=ref: refs/heads/main\n", "q/.git/config="+other)
		add(t, base, entries...)
		if got := GitVariables(gitEnv(base), base+"/p")["GIT_AUTHOR_NAME"]; got != "Ada" {
			t.Errorf("%s: got %q", name, got)
		}
		if got := git(t, base, "p", "config", "user.name"); got != "Other" {
			t.Errorf("%s does not mislead git itself: %q", name, got)
		}
	}
}

func TestIdentityIsPlainText(t *testing.T) {
	base := tree(t, "p/.git/config=[user]\nname = a\x1b[2Jb\nemail = "+strings.Repeat("x", 1000))
	if got := GitVariables(gitEnv(base), base+"/p"); len(got) != 0 {
		t.Errorf("got %q", got)
	}
}

func FuzzParseGitConfig(f *testing.F) {
	f.Add("[a \"b\\\"\"]\nc = \"d\\\n\" ; e\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, setting := range gitconfig.Parse(text) {
			if len(setting.Value) > len(text) {
				t.Errorf("%q gives %q", text, setting)
			}
		}
	})
}
