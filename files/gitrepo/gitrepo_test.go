package gitrepo

import (
	"bytes"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type checkout struct {
	*testing.T
	Repo
	dir string
}

func newCheckout(t *testing.T, format string) checkout {
	t.Helper()
	dir := t.TempDir()
	c := checkout{t, Repo{GitDir: dir + "/.git"}, dir}
	c.sh("git init -b main --object-format=" + format)
	return c
}

func (c checkout) run(input, script string) ([]byte, error) {
	cmd := exec.CommandContext(c.Context(), "sh", "-ec", script)
	cmd.Dir, cmd.Stdin = c.dir, strings.NewReader(input)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "EMAIL=ada@example.test", "GIT_AUTHOR_NAME=Ada", "GIT_COMMITTER_NAME=Ada"}
	return cmd.Output()
}

func (c checkout) sh(script string) string {
	c.Helper()
	out, err := c.run("", script)
	must(c.T, err)
	return strings.TrimSpace(string(out))
}

func eachHash(t *testing.T, test func(checkout)) {
	t.Helper()
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) { test(newCheckout(t, format)) })
	}
}

func TestHead(t *testing.T) {
	eachHash(t, func(c checkout) {
		expect := func(r Repo, wantOID, wantBranch string) {
			c.Helper()
			if oid, branch := r.Head(); oid != wantOID || branch != wantBranch {
				c.Errorf("got %q on %q, want %q on %q", oid, branch, wantOID, wantBranch)
			}
		}
		expect(c.Repo, "", "main")
		first := c.sh("git commit -q --allow-empty -m 1; git pack-refs --all; git rev-parse HEAD")
		expect(c.Repo, first, "main")
		second := c.sh("git worktree add -q -b a/b tree; git commit -q --allow-empty -m 2; git rev-parse HEAD")
		expect(c.Repo, second, "main")
		expect(Repo{c.GitDir + "/worktrees/tree", c.GitDir}, first, "a/b")
		c.sh("git switch -q --detach")
		expect(c.Repo, second, "")
		for _, head := range []string{"ref: refs/../ORIG_HEAD", "ref: refs/heads/.invalid", "ref: refs/loop", "abc"} {
			c.sh("echo ref: refs/loop > .git/refs/loop; echo " + head + " > .git/HEAD")
			expect(c.Repo, "", "")
		}
		must(c.T, os.Remove(c.GitDir+"/HEAD"))
		must(c.T, syscall.Mkfifo(c.GitDir+"/HEAD", 0o600))
		expect(c.Repo, "", "")
		expect(Repo{GitDir: c.GitDir + "/HEAD"}, "", "")
	})
}

// mark returns a time after the ctime of every file so far, and not after that of any later one.
func (c checkout) mark() time.Time {
	touch := func() time.Time {
		var st unix.Stat_t
		must(c.T, os.WriteFile(c.GitDir+"/mark", []byte("x"), 0o600))
		must(c.T, unix.Stat(c.GitDir+"/mark", &st))
		return time.Unix(st.Ctim.Unix())
	}
	for first := touch(); ; {
		if next := touch(); next.After(first) {
			return next
		}
	}
}

func TestHadCommitGoesByCtime(t *testing.T) {
	eachHash(t, func(c checkout) {
		const commit = "date +%N >> a; git add a; git commit -qm x; git rev-parse HEAD"
		packed := c.sh("for i in 1 2 3 4 5 6 7 8 9; do echo $i > $i; done; git add .;" + commit + "; git repack -qd")
		loose := c.sh(commit)
		start := c.mark()
		if !c.HadCommit(packed, start) || !c.HadCommit(loose, start) {
			c.Error("an old commit is not found")
		}
		fresh := c.sh(commit)
		object := filepath.Join(c.GitDir, "objects", fresh[:2], fresh[2:])
		must(c.T, os.Chtimes(object, time.Unix(1, 0), time.Unix(1, 0)))
		if c.HadCommit(fresh, start) || !c.HadCommit(fresh, c.mark()) || c.HadCommit("../config", start) {
			c.Error("a loose commit's age is wrong")
		}
		c.sh("git repack -qd; mkdir -p " + filepath.Dir(object) + "; ln -s ../../config " + object)
		if c.HadCommit(fresh, start) || !c.HadCommit(fresh, c.mark()) {
			c.Error("a packed commit's age is wrong")
		}
	})
}

func TestMatchesTrustsHashesAlone(t *testing.T) {
	eachHash(t, func(c checkout) {
		oid := c.sh(`mkdir -p a/b c; printf x | tee a/b/plain a/b/other a/run a/also c/gone c/Case top >/dev/null; chmod +x a/run a/also
			ln -s top link; ln -s top link2; git add .; git commit -qm 1; git rev-parse HEAD`)
		plain, program := File{Mode: 0o644, Content: []byte("x")}, File{Mode: 0o755, Content: []byte("x")}
		same := map[string]File{
			"a/b/plain": plain, "a/run": program, "link": {Mode: fs.ModeSymlink | 0o777, Content: []byte("top")}, "a/b": {Mode: fs.ModeDir},
			"a/new": {Missing: true}, "no such/deep/file": {Missing: true}, "top/below": {Missing: true},
		}
		files := map[string]File{
			"a/b/other": {Mode: 0o644, Content: []byte("y")}, "a/also": plain, "top": program, "link2": {Mode: 0o644, Content: []byte("top")}, "new": plain,
			"c/gone": {Missing: true}, "c/case": {Missing: true}, ".git/config": {Missing: true}, "d": {Mode: fs.ModeDir}, "/a": {Missing: true},
		}
		maps.Copy(files, same)
		var output []byte
		got := Matches(oid, files, func(names []string) (_ []byte, err error) {
			output, err = c.run(strings.Join(names, "\n")+"\n", "git cat-file --batch")
			return output, err
		})
		for rel := range files {
			if _, want := same[rel]; got[rel] != want {
				c.Errorf("%s: matches is %v", rel, got[rel])
			}
		}
		forged := bytes.ReplaceAll(output, []byte("gone\x00"), []byte("gona\x00"))
		if got := Matches(oid, files, func([]string) ([]byte, error) { return forged, nil }); got["c/gone"] || !got["a/run"] {
			c.Errorf("with a forged tree: %v", got)
		}
		for n := range output {
			for rel := range Matches(oid, files, func([]string) ([]byte, error) { return output[:n], nil }) {
				if !got[rel] {
					c.Fatalf("%s matches when the output is cut at %d", rel, n)
				}
			}
		}
	})
}

func TestIndexed(t *testing.T) {
	eachHash(t, func(c checkout) {
		for _, script := range []string{"printf staged > a; git add a; printf edited > a", "git update-index --split-index"} {
			if c.sh(script); !c.Indexed([]byte("staged")) || c.Indexed([]byte("edited")) {
				c.Errorf("wrong after %s", script)
			}
		}
	})
	if id := hashObject(32, "blob", nil); !containsAny(bytes.NewReader(append(make([]byte, 64<<10-5), id...)), [][]byte{id}) {
		t.Error("a name across two windows is missed")
	}
}

func TestOnlyTracking(t *testing.T) {
	c := newCheckout(t, "sha1")
	config := func() []byte { return []byte(c.sh("cat .git/config") + "\n") }
	c.sh(`git commit -q --allow-empty -m 1; git init -q --bare b; git remote add origin b; git config alias.a '!echo "a;b"'; git config branch.pr.remote https://a.test/a`)
	for _, script := range []string{
		"git push -qu origin main", "git switch -qc é/x --track origin/main", "git config branch.é/x.vscode-merge-base origin/main", "git branch -m y",
		`git config branch.y.description "$(printf 'a "b"\n[core]')"`, "git -c branch.autoSetupRebase=always branch --track z main", "git branch -D z",
	} {
		before := config()
		if c.sh(script); bytes.Equal(before, config()) || !OnlyTracking(before, config()) {
			t.Errorf("after %s:\n%s", script, config())
		}
	}
	before := string(config())
	for _, added := range []string{
		"remote = https://a.test/a", "pushRemote = ../b", "remote = new\n[remote \"new\"]\nurl = b", "merge = --upload-pack=x", "merge = a:b", "mergeOptions = -s x",
		"rebase = x", "[core]\npager = x", "[core]\nbare", "[core] pager = x", "[include]\npath = x", "[branch]\nremote = origin", "description = \"a\n[core]\npager = x\"",
		"description = a\\\\\n[core]\npager = x", "description = a # \\\n[core]\npager = x", "description = a\r[core]", "description = \\q", "description = a\\",
		"description = \x00", "[branch \"a\"][core]\nmerge = a", "[branch \"a\n", "\ufeffmerge = a",
	} {
		if OnlyTracking([]byte(before), []byte(before+"[branch \"b\"]\n"+added)) {
			t.Errorf("%q passes", added)
		}
	}
	for _, edit := range [][2]string{{"\tbare = false\n", ""}, {"\tbare", "[branch \"b\"]\n\tbare"}, {"\tbare", "\tmerge = a\n\tbare"}, {`"pr"`, `"main"`}} {
		if OnlyTracking([]byte(before), []byte(strings.Replace(before, edit[0], edit[1], 1))) {
			t.Errorf("%q passes", edit)
		}
	}
}
