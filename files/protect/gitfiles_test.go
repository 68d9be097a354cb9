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
			.git/modules/a/b/config .git/modules/logs/config .git/modules/reftable/config .git/worktrees/w/config.worktree lib/.git/config .gitconfig tools/team.inc`,
		GitLog: `.git/FETCH_HEAD .git/logs/HEAD .git/logs/HEAD.lock .git/logs/refs/heads/config .git/modules/a/logs/HEAD
			.git/worktrees/w/logs/HEAD .git/worktrees/w/FETCH_HEAD .git/lfs/logs/1.log .git/reftable/0x01-0x02-ab.ref
			.git/worktrees/w/reftable/0x01-0x02-ab.temp.x .bare/logs/HEAD a.git/FETCH_HEAD a.git/reftable/1.log store/modules/a/logs/refs/stash`,
		0: `config .git .gitignore .github/config logs/today src/reftable/a.go .git/reftable/tables.list node_modules/a/logs/HEAD
			.git/index .git/COMMIT_EDITMSG .git/rebase-apply/0001 .git/hooks/pre-commit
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

func TestARewrittenReflogGetsItsOwnEntriesBack(t *testing.T) {
	const first, second = " b Ada 1\tpull https://one@git.example.test/a\n", " c Ada 2\tpull https://two@git.example.test/a\n"
	old := []byte("a" + first + "b" + second)
	rewritten := "a" + string(GitLog.Redact([]byte(second))) + "c d Ada 3\tcommit\n"
	if got, want := string(RestoreGitLog(old, []byte(rewritten))), "a"+second+"c d Ada 3\tcommit\n"; got != want || strings.Contains(rewritten, "two") {
		t.Errorf("%q became %q", rewritten, got)
	}
}
