package protect

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/api/guest/control"
)

func TestGitFilesAreKnownByTheirPlace(t *testing.T) {
	p := New(&control.Guard{GitConfigs: []string{"tools/Team.inc"}})
	for want, paths := range map[GitFile]string{
		GitConfig: `.git/config .GIT/Config .git/config.worktree .git/config.bak .git/credentials .git/remotes/origin .git/branches/x
			.git/modules/a/b/config .git/modules/logs/config .git/worktrees/w/config.worktree lib/.git/config .gitconfig tools/team.inc`,
		GitLog: `.git/FETCH_HEAD .git/logs/HEAD .git/logs/HEAD.lock .git/logs/refs/heads/config .git/modules/a/logs/HEAD
			.git/worktrees/w/logs/HEAD .git/worktrees/w/FETCH_HEAD .git/lfs/logs/1.log`,
		0: `config .git .gitignore .github/config logs/HEAD .git/index .git/COMMIT_EDITMSG .git/rebase-apply/0001 .git/hooks/pre-commit
			.git/lint-staged_unstaged.patch .git/refs/heads/config .git/modules/logs/objects/pack/a.pack .git/worktrees/w/index
			.git/lfs/objects/ab/cd/x node_modules/a/.gitconfig`,
	} {
		for rel := range strings.FieldsSeq(paths) {
			if got := p.GitFile(rel); got != want {
				t.Errorf("GitFile(%q) = %v, want %v", rel, got, want)
			}
		}
	}
}

func TestGitsConfigurationLosesItsTokensAlone(t *testing.T) {
	for text, want := range map[string]string{
		"\turl = https://ada:key@git.example.test/a\r\n":  "\turl = https://git.example.test/a        \r\n",
		"[url \"https://key@git.example.test/\"]\n":       "[url \"https://git.example.test/\"]    \n",
		"a = \"http://k@a.test http://k:@@b.test\"":       "a = \"http://a.test http://b.test\"      ",
		"url = https://key@git.example.test/\\\na\n":      "url = https://xxx@git.example.test/\\\na\n",
		"url = ssh://git:key@git.example.test/a":          "url = ssh://git.example.test/a        ",
		"[http] extraHeader = a\\\n b\r\n[core]\n":        "[http] ###################\r\n[core]\n",
		"\t# token = old\n\thooksPath = .husky/_\n":       "\t# ###########\n\thooksPath = .husky/_\n",
		"proxy = ada:key@proxy.example.test":              "##################################",
		"helper = \"!echo password=key\"":                 "#############################",
		"up = \"!f() { a; token=key; }; f\"\nst = status": "up = \"!f() { a; \"###############\nst = status",
	} {
		if got := string(GitConfig.Redact([]byte(text))); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, text := range []string{
		"[branch \"token=1\"]\n\turl = git@git.example.test:a/token\n", "url = ssh://git@git.example.test/a",
		"url = https://git.example.test/@ada/a", "helper = store", `helper = "!f() { echo \"password=$GH_TOKEN\"; }; f"`,
	} {
		if got := string(GitConfig.Redact([]byte(text))); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestARewrittenReflogGetsItsOwnEntriesBack(t *testing.T) {
	const first, second = " b Ada 1\tpull https://one@git.example.test/a\n", " c Ada 2\tpull https://two@git.example.test/a\n"
	old := []byte("a" + first + "b" + second)
	rewritten := "a" + string(GitLog.Redact([]byte(second))) + "c d Ada 3\tcommit\n"
	if got, want := string(RestoreGitLog(old, []byte(rewritten))), "a"+second+"c d Ada 3\tcommit\n"; got != want || strings.Contains(rewritten, "two") {
		t.Errorf("%q became %q", rewritten, got)
	}
}
