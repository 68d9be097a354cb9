package guard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/project"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A testProject is a project, with a home folder beside it.
type testProject struct {
	Command
	keeper Keeper
}

func newTestProject(t testing.TB, entries ...string) *testProject {
	base, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	s := &testProject{Command: Command{
		Project: project.Project{Root: base + "/shop", Subdir: "."}, Search: project.Search{Home: base + "/home"},
		Env: environ.Env{"HOME": base + "/home", "GIT_CONFIG_NOSYSTEM": "1"},
	}}
	s.make(t, append(entries, "./", "../home/")...)
	return s.typed("make")
}

// make takes "file=text", "link -> target", "folder/" and "pipe|". ROOT stands for the root.
func (s *testProject) make(t testing.TB, entries ...string) {
	t.Helper()
	for _, entry := range entries {
		entry = strings.ReplaceAll(entry, "ROOT", s.Root)
		name, text, _ := strings.Cut(entry, "=")
		name, target, isLink := strings.Cut(name, " -> ")
		path := filepath.Join(s.Root, strings.TrimSuffix(name, "|"))
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		switch {
		case isLink:
			must(t, os.Symlink(target, path))
		case strings.HasSuffix(name, "/"):
			must(t, os.MkdirAll(path, 0o755))
		case strings.HasSuffix(name, "|"):
			must(t, syscall.Mkfifo(path, 0o644))
		default:
			must(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
}

func (s *testProject) typed(line string) *testProject {
	s.Line, s.Argv, s.Install = line, strings.Fields(line), strings.HasSuffix(line, " install")
	return s
}

func (s *testProject) prepare(t testing.TB) *Guard {
	t.Helper()
	g, err := s.keeper.Prepare(s.Command)
	must(t, err)
	return g
}

// found lists the protected paths, with a "!" before the hidden ones.
func found(g *Guard) string {
	var paths []string
	for _, p := range g.Rules.GetProtected() {
		paths = append(paths, map[bool]string{true: "!"}[p.GetHidden()]+p.GetPath())
	}
	slices.Sort(paths)
	return strings.Join(paths, " ")
}

func said(notices []facts.Fact) (text string) {
	for _, n := range notices {
		text += n.Message().Text + "\n" + n.Message().Remedy + "\n"
	}
	return text
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s: got %q, want %q", what, fmt.Sprint(got), want)
	}
}

func says(t *testing.T, notices []facts.Fact, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(said(notices), text) {
			t.Errorf("want %q in:\n%s", text, said(notices))
		}
	}
}

func TestFindsIndirectlyProtectedPaths(t *testing.T) {
	const hooks = "[core]\nhooksPath = "
	for name, c := range map[string]struct {
		entries []string
		want    string
	}{
		"nothing":              {[]string{".git/config=[core]\nbare = false", "a -> b", ".env -> c"}, ""},
		"hooksPath":            {[]string{".git/config=" + hooks + "tools/hooks"}, "tools/hooks"},
		"absolute hooksPath":   {[]string{".git/config=" + hooks + "ROOT/h", "h/pre-push -> ../x"}, "h x"},
		"the user's hooksPath": {[]string{".git/", "../home/.gitconfig=" + hooks + "hooks"}, "hooks"},
		"hooksPath elsewhere":  {[]string{".git/config=" + hooks + "~/hooks"}, ""},
		"repository above":     {[]string{"../.git/config=" + hooks + "shop/h"}, "h"},
		"nested repository":    {[]string{"lib/.git/config=" + hooks + "h"}, "lib/h"},
		"submodule":            {[]string{"lib/.git=gitdir: ../.git/modules/lib", ".git/modules/lib/config=" + hooks + "h"}, "lib/h"},
		"includes":             {[]string{".git/config=[include]\npath = ../a", "a=[includeIf \"onbranch:x\"]\npath = c/b\n[include]\npath = a", "c/b=" + hooks + "h"}, "a c/b h"},
		"the user's own file":  {[]string{"../home/.gitconfig -> ../shop/dot/git"}, "dot/git"},
		"git folder inside":    {[]string{".git=gitdir: .bare", ".bare/config=" + hooks + "h", ".bare/hooks/x -> ../../y"}, ".bare h y"},
		"linked hook":          {[]string{".git/hooks/pre-commit -> ../../scripts/x"}, "scripts/x"},
		"chain":                {[]string{"a/b/.vscode -> ../../c/d", "c -> e", "e/d -> missing"}, "c e/d e/missing"},
		"absolute link":        {[]string{".envrc -> ROOT/x"}, "x"},
		"out and back in":      {[]string{".envrc -> ../home/link", "../home/link -> ../shop/x"}, "x"},
		"a folder passed":      {[]string{".envrc -> tmp/../x"}, "tmp x"},
		"links in a target":    {[]string{".husky -> h", "h/a -> ../i", "i/b -> ../j"}, "h i j"},
		"half of a name":       {[]string{".github -> ci"}, ".github ci/actions ci/hooks ci/workflows"},
		"a circle":             {[]string{".envrc -> a", "a -> b", "b -> a"}, "a b"},
		"not UTF-8":            {[]string{".envrc -> a/\xff"}, "a"},
		"in packages":          {[]string{"node_modules/a/.envrc -> ../../x"}, ""},
		"linked tokens":        {[]string{".npmrc -> rc", "rc=_authToken=x", "a/.npmrc -> ../plain", "plain=fund=false"}, "!rc plain rc"},
		"pipes":                {[]string{".git/config|", ".git/commondir|", "a/.git|", ".npmrc -> p", "p|", "../home/.gitconfig|"}, "p"},
		"a link out":           {[]string{".git/config -> ../../home/c", "../home/c=" + hooks + "h", ".husky -> ../home", "../home/l -> ROOT/x"}, ""},
	} {
		g := newTestProject(t, c.entries...).prepare(t)
		expect(t, name, found(g), c.want)
		expect(t, name, said(g.Notices), "")
	}
}

func TestRootIsNeverProtectedWhole(t *testing.T) {
	g := newTestProject(t, ".git/config=[core]\nhooksPath = .", ".vscode -> .").prepare(t)
	if paths := strings.Fields(found(g)); !slices.Contains(paths, "pre-commit") || slices.Contains(paths, ".") {
		t.Errorf("protected: %v", paths)
	}
	says(t, g.Notices, "not fully protected")
}

// refused checks that no command may run, and that the error has the text and a remedy.
func (s *testProject) refused(t *testing.T, text string) {
	t.Helper()
	if _, err := s.keeper.Prepare(s.Command); err == nil || !strings.Contains(err.Error(), text) || hint.Of(err) == "" {
		t.Errorf("want an error with %q and a hint, got %v", text, err)
	}
}

// settle makes the cached listings count as those of folders that had been at rest for long.
func (s *testProject) settle(t *testing.T) map[string]*listing {
	folders := s.keeper.cacheFor(s.Root).folders
	for rel, l := range folders {
		info, err := os.Lstat(filepath.Join(s.Root, rel))
		must(t, err)
		l.stamp = stampOf(info)
	}
	return folders
}

// flood makes as many folders as every command checks.
func (s *testProject) flood(t *testing.T) {
	for i := range quickScanFolders {
		must(t, os.Mkdir(fmt.Sprint(s.Root, "/", i), 0o755))
	}
}

func TestAnEndlessTreeIsGivenUpWithANotice(t *testing.T) {
	s := newTestProject(t)
	root, err := os.OpenRoot(s.Root)
	must(t, err)
	defer root.Close()
	must(t, root.MkdirAll(strings.Repeat(strings.Repeat("d", 200)+"/", 8), 0o755))
	says(t, s.prepare(t).Notices, "too deep to search")
}

func TestNoCommandRunsWithATargetUnprotected(t *testing.T) {
	s := newTestProject(t, ".husky -> 0")
	for i := range 2 * maxRounds {
		s.make(t, fmt.Sprintf("%d/next -> ../%d", i, i+1))
	}
	s.refused(t, "cannot protect")

	s = newTestProject(t, "a/b/.envrc -> x")
	for i := range maxFound - 1 {
		s.make(t, fmt.Sprintf(".vscode/%d -> ../%[1]d", i))
	}
	expect(t, "at the limit", len(s.prepare(t).Rules.GetProtected()), fmt.Sprint(maxFound))
	s.make(t, ".vscode/last -> ../last")
	s.refused(t, "cannot protect a/b/x")

	newTestProject(t, ".envrc -> \xff").refused(t, "cannot protect")

	s = newTestProject(t, "data/")
	s.prepare(t)
	s.settle(t)["data"].entries = maxScanEntries
	s.refused(t, "the search stopped in data")
}

func TestManyLinksToOneTargetHideNoOther(t *testing.T) {
	s := newTestProject(t, "a/b/.husky -> h", "a/b/h/pre-commit -> ../x")
	for i := range maxFound {
		s.make(t, fmt.Sprintf(".vscode/%d -> ../same", i))
	}
	expect(t, "protected", found(s.prepare(t)), "a/b/h a/b/x same")
}

func TestEveryNestedRepositoryIsSearched(t *testing.T) {
	s := newTestProject(t, "z/z/.git/config=[core]\nhooksPath = h")
	for i := range 300 {
		s.make(t, fmt.Sprintf("%d/.git/", i))
	}
	expect(t, "protected", found(s.prepare(t)), "z/z/h")
}

func TestAnUnreadableFolderHidesNoLink(t *testing.T) {
	s := newTestProject(t, "a/b/c/.envrc -> ../../../x")
	s.flood(t)
	if os.Geteuid() == 0 { // root can read every folder
		const nobody = 65534
		must(t, os.Chmod(filepath.Dir(filepath.Dir(s.Root)), 0o755))
		must(t, os.Chmod(filepath.Dir(s.Root), 0o755))
		must(t, os.Chown(s.Root, nobody, nobody))
		must(t, os.Chown(s.Root+"/a/b", nobody, nobody))
		s.make(t, "another user's/")
		must(t, os.Chmod(s.Root+"/another user's", 0))
		must(t, syscall.Seteuid(nobody))
		defer func() { must(t, syscall.Seteuid(0)) }()
	}
	for _, dir := range []string{s.Root + "/a/b", s.Root} {
		for _, mode := range []os.FileMode{0o300, 0o600} {
			expect(t, "protected", found(s.prepare(t)), "x")
			s.settle(t)
			must(t, os.Chmod(dir, mode))
			if mode == 0o300 && dir != s.Root { // the cached listing is still right
				expect(t, "from the cache", found(s.prepare(t)), "x")
				s.keeper = Keeper{}
			}
			s.refused(t, "is unreadable")
			s.refused(t, "is unreadable")
			must(t, os.Chmod(dir, 0o755))
		}
	}
}

func TestSecretsAreHiddenUnderTheirOtherNames(t *testing.T) {
	s := newTestProject(t, ".env -> conf/dev", "a/id_rsa -> ../k", ".env.example -> sample", "secrets -> vault", "vault/x -> ../y", "db -> sql")
	expect(t, "in an install", found(s.typed("npm install").prepare(t)), "!conf/dev !k .env a/id_rsa")

	s.Files = config.Files{DenyRead: []string{"secrets/**"}, DenyWrite: []string{"db/*.sql"}}
	g := s.typed("make").prepare(t)
	expect(t, "deny lists", []any{g.Rules.GetDenyRead(), g.Rules.GetDenyWrite()}, "[[secrets/** vault/** vault y] [db/*.sql sql/*.sql]]")
	expect(t, "links kept in place", found(g), "db secrets vault/x")
}

func TestEachCommandSeesTheProjectAsItIsNow(t *testing.T) {
	s := newTestProject(t, "a/b/", ".git/config=")
	expect(t, "at first", found(s.prepare(t)), "")
	s.settle(t)["a/b"].stamp.changed--
	s.make(t, "a/b/.envrc -> x", ".git/config=[core]\nhooksPath = h")
	expect(t, "then", found(s.prepare(t)), "a/b/x h")
}

func TestAFloodOfFoldersHidesNoLink(t *testing.T) {
	s := newTestProject(t, "a/b/.husky -> x", "a/c/", "a/d/")
	s.flood(t)
	expect(t, "at first", found(s.prepare(t)), "a/b/x")
	folders := s.settle(t)
	folders["a/c"].stamp.changed--
	folders["."].stamp.changed--
	s.make(t, ".git/hooks/new -> ../../y", "a/c/.husky -> x")
	expect(t, "a new hook", found(s.prepare(t)), "a/b/x y")
	expect(t, "an install", found(s.typed("npm install").prepare(t)), "a/b/x a/c/x y")

	s.settle(t)["a/d"].stamp.changed--
	s.make(t, "a/d/.husky -> x")
	s.keeper.cacheFor(s.Root).lastFullScan = time.Now().Add(-2 * fullScanInterval)
	expect(t, "later", found(s.typed("make").prepare(t)), "a/b/x a/c/x a/d/x y")
}

func TestAllowWriteIsAPathInTheProject(t *testing.T) {
	s := newTestProject(t, "web/", "../alias -> shop", ".husky -> .git/hooks")
	s.Subdir = "web"
	for typed, want := range map[string]string{
		".vscode/": "web/.vscode", "../.husky": ".husky", "/workspace/.idea/x": ".idea/x", s.Root + "/.envrc": ".envrc",
		s.Root + "/../alias/.husky/x": ".husky/x",
		"":                            "", "..": "", "../../home": "", "/etc/passwd": "", "/workspace": "", "/workspace/../etc": "",
		"/workspaces/x": "", s.Root + "s/x": "", "~/.zshrc": "",
	} {
		s.AllowWrite = []string{typed}
		g, err := s.keeper.Prepare(s.Command)
		if want == "" && hint.Of(err) == "" || want != "" && (err != nil || g.Rules.GetAllowWrite()[0] != want) {
			t.Errorf("--allow-write %q: %v, %v; want %q", typed, g, err, want)
		}
	}
}

func TestGitIsAllowedWhereItIsMeant(t *testing.T) {
	s := newTestProject(t)
	expect(t, "make", s.prepare(t).Rules.GetAllowGit(), "false")
	expect(t, "git", s.typed("git commit").prepare(t).Rules.GetAllowGit(), "true")

	s.Env["GIT_INDEX_FILE"], s.Env["GIT_DIR"], s.Env["GIT_OBJECT_DIRECTORY"] = s.Root+"/.git/index.lock", ".git", "/elsewhere"
	g := s.typed("npx lint-staged").prepare(t)
	expect(t, "in a hook", []any{g.Rules.GetAllowGit(), g.EnvAt(guest.Places{Project: guest.Workspace})}, "[true map[GIT_DIR:.git GIT_INDEX_FILE:/workspace/.git/index.lock]]")
	says(t, g.Notices, "GIT_OBJECT_DIRECTORY names /elsewhere")

	s.AllowGit = true
	g = s.typed("npm install").prepare(t)
	expect(t, "an install", []any{g.Rules.GetAllowGit(), g.Env}, "[false map[]]")
	says(t, g.Notices, "--allow-git does not apply to an install")
}

func TestPrivateFolderStandsInForNothingProtected(t *testing.T) {
	s := newTestProject(t, "web/.vscode/", "cache -> .git", ".git/config=[core]\nhooksPath = tools/hooks")
	s.Files.Private = []string{"node_modules", "web/.next", "web", "cache/hooks", "Tools", "tools/hooks/x"}
	g := s.prepare(t)
	expect(t, "private", g.Private, "[node_modules web/.next]")
	says(t, g.Notices, "web stays on the host, since web/.vscode is protected", "cache is a symlink", "Tools stays")
}

func TestWorktreeIsSharedOnlyIfItPointsBack(t *testing.T) {
	repository := func(dir, back string) []string {
		return []string{
			".git=gitdir: " + dir + "/worktrees/w", dir + "/HEAD=", dir + "/objects/",
			dir + "/worktrees/w/commondir=../..", dir + "/worktrees/w/gitdir=" + back,
		}
	}
	s := newTestProject(t, repository("../main/.git", "ROOT/.git")...)
	expect(t, "share", s.prepare(t).Worktree, "{"+filepath.Dir(s.Root)+"/main/.git w}")

	for why, entries := range map[string][]string{
		"does not point back":           repository("../main/.git", "ROOT/../other/.git"),
		"would expose your home folder": repository("../home", "ROOT/.git"),
		"not part of a git repository":  {".git=gitdir: ../d/worktrees/w", "../d/worktrees/w/gitdir=ROOT/.git"},
		"not a linked worktree's":       {".git=gitdir: ../home"},
		"cannot be found":               {".git=gitdir: ../gone"},
		"through a symlink":             {".git=gitdir: l/worktrees/w", "l -> ../home"},
	} {
		s := newTestProject(t, entries...)
		g := s.prepare(t)
		expect(t, why, g.Worktree, "{ }")
		says(t, g.Notices, "git will not work", why)
		expect(t, "the next command", said(s.prepare(t).Notices), "")
		says(t, s.typed("git log").prepare(t).Notices, why)
	}
}

func TestARepositoryAboveTheRootIsNamed(t *testing.T) {
	s := newTestProject(t, "../.git/")
	s.Search.Home = "/nonexistent"
	says(t, s.prepare(t).Notices, "git will not work", "above the project's root")
	expect(t, "the next command", said(s.prepare(t).Notices), "")
	says(t, s.typed("git log").prepare(t).Notices, "above the project's root")
	s.make(t, ".git/")
	expect(t, "with a repository of its own", said(s.prepare(t).Notices), "")
	expect(t, "below the home folder's", said(newTestProject(t, "../.git/").prepare(t).Notices), "")
}

func BenchmarkPrepareIn500Folders(b *testing.B) {
	s := newTestProject(b, ".git/config=[core]\nhooksPath = h")
	for i := range 500 {
		s.make(b, fmt.Sprintf("src/%d/%d/index.js=", i%20, i))
	}
	time.Sleep(timeGranularity) // until then no listing is remembered
	for b.Loop() {
		s.prepare(b)
	}
}

func TestAMarkerMakesAVirtualEnvOnlyUnderSuchAName(t *testing.T) {
	g := newTestProject(t, "venv/pyvenv.cfg=", "api/env311/pyvenv.cfg=", "src/pyvenv.cfg=", "env/main.py=", ".vscode/env/pyvenv.cfg=").prepare(t)
	expect(t, "virtual environments", g.Rules.GetVirtualEnvs(), "[venv api/env311]")
}

func TestOnlyAnEmptyFolderIsAScaffoldersToFill(t *testing.T) {
	s := newTestProject(t, ".git/")
	expect(t, "a new repository", s.prepare(t).Rules.GetEmptyFolder(), ".")
	expect(t, "an install", s.typed("npm install").prepare(t).Rules.GetEmptyFolder(), "")
	s.typed("make").make(t, "web/")
	expect(t, "a project", s.prepare(t).Rules.GetEmptyFolder(), "")
	s.Subdir = "web"
	expect(t, "its empty folder", s.prepare(t).Rules.GetEmptyFolder(), "web")
}
