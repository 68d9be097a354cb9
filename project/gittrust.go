package project

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/gitconfig"
	"github.com/fend-dev/fend/internal/textfile"
)

// GitUse is what git on the host does with a path.
type GitUse uint8

// The uses of a path.
const (
	GitConfigFile GitUse = iota
	GitHooksFolder
	GitFolder
	// GitOwnConfig is a repository's own configuration, where GitConfigFile is any other.
	GitOwnConfig
)

// A GitPath is a place in a project that git on the host trusts.
type GitPath struct {
	Route
	Use GitUse
}

// GitPaths returns the places in the project that git's configuration leads to:
// for the repository that root is or lies in, and for those in the folders
// nested, which are relative to root. It takes every include, whatever its
// condition, since a command could make that come true.
func GitPaths(env environ.Env, root string, nested []string) []GitPath {
	t := &gitTrust{root: root, home: env["HOME"]}
	var userHooks []string
	for _, file := range userGitFiles(env) {
		userHooks = append(userHooks, t.readConfig(file)...)
	}
	var tops []string
	if i := slices.IndexFunc(upward(root), func(dir string) bool { return folderAt(dir).has(".git") }); i >= 0 {
		tops = append(tops, upward(root)[i])
	}
	for _, dir := range nested {
		tops = append(tops, filepath.Join(root, dir))
	}
	for _, top := range tops {
		t.files = 0
		for _, hooks := range slices.Concat(userHooks, t.readRepository(top)) {
			t.note(t.resolve(top, hooks), GitHooksFolder)
		}
	}
	return t.found
}

type gitTrust struct {
	root, home string
	files      int
	found      []GitPath
}

func (t *gitTrust) note(path string, use GitUse) {
	if route := t.trace(path); route.End != "" || len(route.Turns) > 0 {
		t.found = append(t.found, GitPath{route, use})
	}
}

// trace makes a path inside the project relative first, which saves walking down to the root.
func (t *gitTrust) trace(path string) Route {
	return Trace(t.root, strings.TrimPrefix(path, t.root+"/"))
}

// resolve makes a path from git's configuration absolute. It does not clean the path, because ".."
// after a symlink is not the lexical parent.
func (t *gitTrust) resolve(dir, path string) string {
	switch {
	case strings.HasPrefix(path, "~/"):
		return t.home + path[1:]
	case filepath.IsAbs(path):
		return path
	}
	// A leading ".." is safe to take, where dir has no symlinks.
	for strings.HasPrefix(path, "../") && below(t.root, dir) != "" && len(t.trace(dir).Turns) == 0 {
		dir, path = filepath.Dir(dir), path[len("../"):]
	}
	return dir + "/" + path
}

// read returns "" where a symlink of the project's leads out of it.
func (t *gitTrust) read(path string) string {
	var data []byte
	switch route := t.trace(path); {
	case route.End != "":
		data, _ = ReadFile(t.root, route.End, maxGitFileSize)
	case len(route.Turns) == 0:
		data, _ = textfile.Load(path, maxGitFileSize)
	}
	return strings.TrimSpace(string(data))
}

// readRepository returns the values of core.hooksPath in the repository at top.
func (t *gitTrust) readRepository(top string) []string {
	gitDir := filepath.Join(top, ".git")
	if target, ok := strings.CutPrefix(t.read(gitDir), "gitdir: "); ok {
		gitDir = t.resolve(top, target)
		t.note(gitDir, GitFolder)
	}
	commonDir := gitDir
	if target := t.read(gitDir + "/commondir"); target != "" {
		commonDir = t.resolve(gitDir, target)
		t.note(commonDir, GitFolder)
	}
	var hooks []string
	for _, path := range []string{commonDir + "/config", gitDir + "/config.worktree"} {
		t.note(path, GitOwnConfig)
		hooks = append(hooks, t.hooksIn(path)...)
	}
	return hooks
}

// readConfig notes the file, and returns the values of core.hooksPath in it.
func (t *gitTrust) readConfig(path string) []string {
	if t.files++; t.files > maxGitFiles || !filepath.IsAbs(path) {
		return nil
	}
	t.note(path, GitConfigFile)
	return t.hooksIn(path)
}

func (t *gitTrust) hooksIn(path string) (hooks []string) {
	dir := path[:strings.LastIndexByte(path, '/')]
	for _, s := range gitconfig.Parse(t.read(path)) {
		switch {
		case s.Value == "":
		case s.Name == "core.hookspath" && len(hooks) < maxGitFiles:
			hooks = append(hooks, s.Value)
		case s.Name == "include.path" || (strings.HasPrefix(s.Name, "includeif.") && strings.HasSuffix(s.Name, ".path")):
			hooks = append(hooks, t.readConfig(t.resolve(dir, s.Value))...)
		}
	}
	return hooks
}
