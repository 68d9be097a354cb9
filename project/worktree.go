package project

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/internal/safetext"
)

// A Worktree locates the git folder of a project that is a linked worktree.
type Worktree struct {
	// GitDir is the repository's git folder, and Name the project's below its worktrees/.
	GitDir, Name string
}

// FindWorktree returns the git folder to share along with root: none, unless its
// .git is a file that leads out of it. An error says why that cannot be shared.
func FindWorktree(root string, s Search) (Worktree, error) {
	if info, err := os.Lstat(filepath.Join(root, ".git")); err != nil || !info.Mode().IsRegular() {
		return Worktree{}, nil //nolint:nilerr // no .git is no worktree
	}
	target, ok := strings.CutPrefix(gitText(root, ".git"), "gitdir: ")
	if !ok {
		return Worktree{}, nil
	}
	switch route := Trace(root, target); {
	case route.End != "" && filepath.IsAbs(target) && (below(root, target) == "" || !guest.MayKeepPath(root)):
		return Worktree{}, errors.New(".git names its git folder by an absolute path, which differs in the sandbox")
	case route.End != "":
		return Worktree{}, nil
	case len(route.Turns) > 0:
		return Worktree{}, errors.New(".git leads out of the project through a symlink")
	}
	own, err := filepath.EvalSymlinks(resolve(root, target))
	if err != nil {
		return Worktree{}, fmt.Errorf(".git points to %s, which cannot be found", safetext.Path(target))
	}
	gitDir := filepath.Dir(filepath.Dir(own))
	if why := refuseWorktree(root, own, gitDir, s); why != "" {
		return Worktree{}, fmt.Errorf(".git points to %s, %s", safetext.Path(own), why)
	}
	return Worktree{GitDir: gitDir, Name: filepath.Base(own)}, nil
}

// refuseWorktree returns why gitDir cannot be shared, or "". It verifies all that the .git file
// claims, because that file may have come from a downloaded archive.
func refuseWorktree(root, own, gitDir string, s Search) (why string) {
	if filepath.Base(filepath.Dir(own)) != "worktrees" {
		return "which is outside the project and is not a linked worktree's"
	}
	back := gitText(own, "gitdir")
	if filepath.Base(back) != ".git" || !sameFolder(root, filepath.Dir(resolve(own, back))) {
		return "which does not point back to this folder"
	}
	if why, _ := newOffLimits(s).refuse(gitDir); why != "" {
		return "but " + why
	}
	repository := folderAt(gitDir)
	if repository.shared || !repository.has("HEAD") || !repository.has("objects") || !sameFolder(gitDir, resolve(own, gitText(own, "commondir"))) {
		return "which is not part of a git repository"
	}
	if Contains(gitDir, root) {
		return "whose repository holds this worktree, and so perhaps others that must stay out of its sandbox"
	}
	return ""
}
