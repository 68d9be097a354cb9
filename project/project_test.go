package project

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tree makes a folder out of entries: "dir/", "file", "file=text" or "link->target".
func tree(t *testing.T, entries ...string) string {
	t.Helper()
	base, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	add(t, base, entries...)
	return base
}

func add(t *testing.T, base string, entries ...string) {
	t.Helper()
	for _, entry := range entries {
		name, text, _ := strings.Cut(strings.ReplaceAll(entry, "$BASE", base), "=")
		name, target, isLink := strings.Cut(name, "->")
		path := filepath.Join(base, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch {
		case isLink:
			must(t, os.Symlink(target, path))
		case strings.HasSuffix(name, "/"):
			must(t, os.MkdirAll(path, 0o755))
		default:
			must(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
}

func search(base, dir string) Search {
	return Search{
		Dir: filepath.Join(base, dir), Home: filepath.Join(base, "users/ada"),
		FendHome: filepath.Join(base, "users/ada/.fend"), Cache: filepath.Join(base, "var/cache"),
		Known: func(root string) bool { return filepath.Base(root) == "known" || filepath.Base(root) == "ada" },
	}
}

func TestRootIsChosenInOrder(t *testing.T) {
	const workspaces = `a/package.json={"workspaces": ["./packages/*", "!packages/out"]}`
	for _, c := range []struct {
		name, dir, root string
		entries         []string
	}{
		{"config over a nearer repository", "a/b/c", "a", []string{"a/.fend.toml", "a/b/.git/"}},
		{"nearest config", "a/b/c", "a/b", []string{"a/.fend.toml", "a/b/.fend.toml"}},
		{"repository over known and manifest", "a/known/c", "a", []string{"a/.git/", "a/known/c/package.json"}},
		{"worktree", "a/b/c", "a/b", []string{"a/.git/", "a/b/.git=gitdir: x"}},
		{"known over manifest", "known/b", "known", []string{"known/b/package.json"}},
		{"nearest manifest", "a/b/c", "a/b", []string{"a/package.json={}", "a/b/pyproject.toml"}},
		{"npm workspace", "a/packages/x/src", "a", []string{workspaces, "a/packages/x/package.json"}},
		{"excluded from the workspace", "a/packages/out", "a/packages/out", []string{workspaces, "a/packages/out/package.json"}},
		{"not in the workspace", "a/other", "a/other", []string{workspaces, "a/other/package.json"}},
		{"yarn workspace", "a/p/q/x", "a", []string{"a/package.json=\ufeff{\"workspaces\": {\"packages\": [\"p/**\"]}}\r\n", "a/p/q/x/package.json"}},
		{"pnpm workspace", "a/x", "a", []string{"a/pnpm-workspace.yaml", "a/x/package.json"}},
		{"uv workspace", "a/x", "a", []string{"a/pyproject.toml=[tool.uv.workspace]\n", "a/x/pyproject.toml"}},
		{"empty folder", "new", "new", nil},
		{"empty but for the Finder", "new", "new", []string{"new/.DS_Store"}},
		{"below dotfiles", "users/ada/shop/src", "users/ada/shop", []string{"users/ada/.git/", "users/ada/.fend.toml", "users/ada/shop/package.json"}},
		{"below a manifest in home", "users/ada/new", "users/ada/new", []string{"users/ada/package.json", "users/.git/"}},
		{"beside the cache", "var/shop", "var/shop", []string{"var/.git/", "var/shop/go.mod"}},
	} {
		base := tree(t, append(c.entries, c.dir+"/")...)
		got, err := Find(search(base, c.dir))
		subdir, _ := filepath.Rel(c.root, c.dir)
		if want := (Project{filepath.Join(base, c.root), subdir}); got != want || err != nil {
			t.Errorf("%s: got %v, %v, want %v", c.name, got, err, want)
		}
	}
}

func TestSymlinksLeadToTheOneRoot(t *testing.T) {
	base := tree(t, "shop/package.json", "shop/src/", "link->shop/src")
	if got, err := Find(search(base, "link")); got != (Project{base + "/shop", "src"}) || err != nil {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestOutsideAProjectHereIsTheRemedy(t *testing.T) {
	s := search(tree(t, "code/shop/package.json"), "code")
	if _, err := Find(s); !errors.Is(err, ErrNone) || !strings.Contains(hint.Of(err), "--here") {
		t.Errorf("got %v (%s)", err, hint.Of(err))
	}
	s.Here = true
	if got, err := Find(s); got != (Project{s.Dir, "."}) || err != nil {
		t.Errorf("with Here: %v, %v", got, err)
	}
}

func TestPrivateFoldersAreNeverRoots(t *testing.T) {
	// FEND_HOME is a link, to a link in "hop", to a folder in "data". The cache does not exist yet.
	base := tree(t, "users/ada/.fend->../../hop/next", "hop/next->$BASE/data/fend", "data/fend/state/", "var/", "alias->users/ada")
	for _, dir := range []string{"users/ada", "alias", "users", ".", "hop", "data", "data/fend", "data/fend/state", "var"} {
		add(t, base, dir+"/.fend.toml")
		s := search(base, dir)
		if _, err := Find(s); !errors.Is(err, ErrNone) || hint.Of(err) == "" {
			t.Errorf("%s: %v, want ErrNone", dir, err)
		}
		s.Here = true
		if _, err := Find(s); err == nil || errors.Is(err, ErrNone) {
			t.Errorf("%s with Here: %v, want a refusal", dir, err)
		}
		if _, err := Find(Search{Dir: s.Dir}); err != nil {
			t.Errorf("%s is refused even when it is not private: %v", dir, err)
		}
	}
	if _, err := Find(Search{Dir: "/", Here: true}); err == nil {
		t.Error("/ is a root")
	}
}

func TestMarkerInASharedFolderClaimsNothingBelowIt(t *testing.T) {
	base := tree(t, "tmp/.fend.toml", "tmp/shop/package.json")
	if got, err := Find(search(base, "tmp/shop")); got.Root != base+"/tmp" {
		t.Fatalf("in an ordinary folder: %v, %v", got, err)
	}
	must(t, os.Chmod(base+"/tmp", 0o777|os.ModeSticky))
	if got, err := Find(search(base, "tmp/shop")); got.Root != base+"/tmp/shop" {
		t.Errorf("below a shared folder: %v, %v", got, err)
	}
	if got, err := Find(search(base, "tmp")); got.Root != base+"/tmp" {
		t.Errorf("with the user's own marker: %v, %v", got, err)
	}
	if os.Geteuid() != 0 {
		t.Skip("only root can make a file of another user's")
	}
	must(t, os.Chown(base+"/tmp/.fend.toml", 4242, 4242))
	if got, err := Find(search(base, "tmp")); !errors.Is(err, ErrNone) {
		t.Errorf("with another user's marker: %v, %v", got, err)
	}
}

func TestReadFileStaysInsideTheProject(t *testing.T) {
	base := tree(t, "secret=key", "p/file=text", "p/large=too long", "p/inside->file", "p/out->../secret", "p/abs->$BASE/secret", "p/up->..", "p/dir/")
	root := base + "/p"
	must(t, syscall.Mkfifo(root+"/fifo", 0o600))
	for _, name := range []string{"file", "inside"} {
		if data, err := ReadFile(root, name, 4); string(data) != "text" || err != nil {
			t.Errorf("%s: %q, %v", name, data, err)
		}
	}
	for _, name := range []string{"out", "abs", "up/secret", "../secret"} {
		if data, err := os.ReadFile(filepath.Join(root, name)); string(data) != "key" {
			t.Fatalf("%s does not lead to the secret: %v", name, err)
		}
	}
	for _, name := range []string{"out", "abs", "up/secret", "../secret", "fifo", "dir", "large"} {
		if data, err := ReadFile(root, name, 4); hint.Of(err) == "" || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %q, %v", name, data, err)
		}
	}
	for _, name := range []string{"missing", "file/below"} {
		if _, err := ReadFile(root, name, 4); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestControlsSeesLinksThroughTheProject(t *testing.T) {
	base := tree(t, "own", "p/file", "p/out->../own", "into->p/file", "through->p/out", "loop->loop")
	for name, want := range map[string]bool{"own": false, "loop": false, "p/file": true, "p/new": true, "into": true, "through": true} {
		if got := Controls(base+"/p", filepath.Join(base, name)); got != want {
			t.Errorf("Controls(%s) = %v", name, got)
		}
	}
}
