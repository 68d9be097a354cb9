package ignore

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func project(t *testing.T, files map[string]string) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() { root.Close() })
	for rel, text := range files {
		must(t, root.MkdirAll(filepath.Dir(rel), 0o755))
		must(t, root.WriteFile(rel, []byte(text), 0o644))
	}
	return root
}

func TestAgreesWithGit(t *testing.T) {
	patterns := []string{
		"a", "b", "a/", "/a", "/b/", "a/b", "*", "/*", "*/", "**", "a/**", "a/**/", "a/*", "**/b", "**/b/*", "a/**/x.log", "/***/x.log", "*/x.log", "*.log", "x**g",
		"?", "a?b/x.log", "a[!x]b/x.log", "[a-b]", "[^a]", "[]a]", "[[:upper:]]*", "[[:no:]a]", "[a", "x[-.]log", "[#-9]*", "{a,b}", `\#c`, "#c", `\!d`,
		"e ", `e\ `, "a  ", " a", `a\`, "X.LOG", "x.log\r", "", "/", "a//", "é*", `\[id\]`, "[id]",
	}
	names := []string{"x.log", "X.LOG", "{a,b}", "#c", "!d", "e", "e ", "]", "[id]", "éa"}
	random := rand.New(rand.NewPCG(1, 2))
	rules := func() (text string) {
		for range random.IntN(4) {
			text += []string{"", "", "!"}[random.IntN(3)] + patterns[random.IntN(len(patterns))] + "\n"
		}
		return text
	}
	files := map[string]string{".gitignore": "\ufeff!]\n", ".git/info/exclude": "]\n!éa\ne", "global": "éa\n?c\n"}
	var paths []string
	for i := range 120 {
		for _, dir := range []string{"", "a/", "b/", "a/b/", "a/b/a/"} {
			dir = fmt.Sprintf("%d/%s", i, dir)
			if files[dir+".gitignore"] = ""; strings.Count(dir, "/") < 3 {
				files[dir+".gitignore"] = rules()
			}
			paths = append(paths, dir)
			for _, name := range names {
				paths = append(paths, dir+name)
			}
		}
		if i < len(patterns) {
			files[fmt.Sprintf("%d/.gitignore", i)] = patterns[i] + "\n"
		}
	}
	root := project(t, files)
	git := func(input string, args ...string) string {
		cmd := exec.CommandContext(t.Context(), "git", args...)
		cmd.Dir, cmd.Stdin, cmd.Env = root.Name(), strings.NewReader(input), []string{"GIT_CONFIG_NOSYSTEM=1"}
		out, err := cmd.Output()
		must(t, err)
		return string(out)
	}
	git("", "init", "--template=")
	for _, ignoreCase := range []string{"false", "true"} {
		git("", "config", "core.ignoreCase", ignoreCase)
		input := strings.ReplaceAll(strings.Join(paths, "\x00")+"\x00", "/\x00", "\x00")
		ignored := map[string]bool{}
		for rel := range strings.SplitSeq(git(input, "-c", "core.excludesFile=global", "check-ignore", "-z", "--stdin"), "\x00") {
			ignored[rel] = true
		}
		m := New(root, filepath.Join(root.Name(), ".git"))
		m.AddGlobal([]byte(files["global"]))
		for _, p := range paths {
			rel, isFolder := strings.CutSuffix(p, "/")
			if top, _, _ := strings.Cut(rel, "/"); m.Ignored(rel, isFolder) != ignored[rel] {
				t.Fatalf("%q (ignoreCase %s): git says %v, under %q, a: %q, b: %q",
					p, ignoreCase, ignored[rel], files[top+"/.gitignore"], files[top+"/a/.gitignore"], files[top+"/b/.gitignore"])
			}
		}
	}
}

func TestOnlyRegularFilesOfABoundedSizeCount(t *testing.T) {
	root := project(t, map[string]string{
		".gitignore": "*.log", "real/.gitignore": "x", "real/in/.gitignore": "x", "link/a": "", "pipe/a": "",
		"huge/.gitignore": "!a.log\n" + strings.Repeat("#", maxFileSize),
		"slow/.gitignore": strings.Repeat("**/*aaaaaab*\n", 10_000),
	})
	must(t, root.Symlink("real", "alias"))
	must(t, root.Symlink("../real/.gitignore", "link/.gitignore"))
	pipe := filepath.Join(root.Name(), "pipe/.gitignore")
	must(t, syscall.Mkfifo(pipe, 0o600))
	m := New(root, pipe)
	for rel, want := range map[string]bool{
		"real/x": true, "new/folder/a.log": true, "pipe/a.log": true,
		"alias/x": false, "alias/in/x": false, "link/x": false, "huge/a.log": false, "../a.log": false, "/a.log": false,
		"slow/a.log": true, "slow/" + strings.Repeat("aaaaaaaa/", 100) + "a.log": false,
	} {
		if m.Ignored(rel, false) != want {
			t.Errorf("%s: ignored is not %v", rel, want)
		}
	}
}
