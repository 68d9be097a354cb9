package project

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/gitconfig"
)

const maxGitFileSize = 1 << 20

// repository is what decides the git identity in a project. It is zero outside one.
type repository struct {
	gitDir   string
	branch   string
	settings []gitconfig.Setting
}

// findRepository returns the repository that root is, or lies in.
func findRepository(root string) repository {
	if root == "" {
		return repository{}
	}
	for _, top := range upward(root) {
		if !folderAt(top).has(".git") {
			continue
		}
		if info, err := os.Lstat(filepath.Join(top, ".git")); err == nil && info.IsDir() {
			return readRepository(top, ".git", ".git")
		}
		return linkedRepository(top)
	}
	return repository{}
}

// linkedRepository follows the .git file of a worktree or a submodule. A sandbox can write any path
// there, so the git folder that it names has to point back to top.
func linkedRepository(top string) repository {
	target, ok := strings.CutPrefix(gitText(top, ".git"), "gitdir: ")
	if !ok {
		return repository{}
	}
	gitDir, err := filepath.EvalSymlinks(resolve(top, target))
	if err != nil || Contains(top, gitDir) {
		return repository{}
	}
	if parent := filepath.Dir(gitDir); filepath.Base(parent) == "worktrees" {
		if back := gitText(gitDir, "gitdir"); back != "" && sameFolder(top, filepath.Dir(resolve(gitDir, back))) {
			return readRepository(filepath.Dir(parent), ".", filepath.Join("worktrees", filepath.Base(gitDir)))
		}
	}
	repo := readRepository(gitDir, ".", ".")
	if slices.ContainsFunc(repo.settings, func(s gitconfig.Setting) bool {
		return s.Name == "core.worktree" && sameFolder(top, resolve(gitDir, s.Value))
	}) {
		return repo
	}
	return repository{}
}

// readRepository reads nothing outside base, which commonDir and gitDir are relative to.
func readRepository(base, commonDir, gitDir string) repository {
	repo := repository{gitDir: filepath.Join(base, gitDir)}
	if branch, ok := strings.CutPrefix(gitText(base, filepath.Join(gitDir, "HEAD")), "ref: refs/heads/"); ok {
		repo.branch = branch
	}
	repo.settings = gitconfig.Parse(gitText(base, filepath.Join(commonDir, "config")))
	if slices.Contains(repo.settings, gitconfig.Setting{Name: "extensions.worktreeconfig", Value: "true"}) {
		repo.settings = append(repo.settings, gitconfig.Parse(gitText(base, filepath.Join(gitDir, "config.worktree")))...)
	}
	return repo
}

func gitText(base, rel string) string {
	data, _ := ReadFile(base, rel, maxGitFileSize)
	return strings.TrimSpace(string(data))
}

func resolve(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(base, path)
}

func sameFolder(a, b string) bool { return Contains(a, b) && Contains(b, a) }
