package guard

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"unicode/utf8"

	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/project"
)

// protectBareRepositories protects each one's hooks and configuration, which git on the host
// obeys in a push or a fetch. A configuration is shown without its tokens.
func (f *finder) protectBareRepositories(configs []string) {
	policy := protect.New(f.rules)
	kind := policy.TokenFile(".git/config")
	for _, config := range configs {
		if f.hasTokens(config, kind) {
			f.hideGitTokens(config)
		}
		for _, rel := range []string{config, path.Join(path.Dir(config), "hooks")} {
			if !policy.Write(protect.Change{Path: rel}).Guarded {
				f.add(rel, "git runs a bare repository's hooks, and obeys its configuration", false)
			}
		}
	}
}

// findLinkedTokens tells the filter which of the paths hold a token and have other hard
// links. Without the list, every command would have to search the project for such links.
func (f *finder) findLinkedTokens(paths []string) {
	policy := protect.New(f.rules)
	for _, rel := range paths {
		kind := policy.TokenFile(rel)
		if kind == 0 || slices.Contains(f.rules.GetLinkedTokens(), rel) || !hasOtherLinks(filepath.Join(f.root, rel)) || !f.hasTokens(rel, kind) {
			continue
		}
		if !utf8.ValidString(rel) || len(f.rules.GetLinkedTokens()) == maxFound {
			f.miss(rel)
		} else {
			f.rules.LinkedTokens = append(f.rules.LinkedTokens, rel)
		}
	}
}

func (f *finder) hasTokens(rel string, kind protect.TokenFile) bool {
	content, _ := project.ReadFile(f.root, rel, maxSettingsFile)
	return hasTokens(kind, content)
}

func hasOtherLinks(path string) bool {
	info, err := os.Lstat(path)
	if err != nil {
		return false
	}
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink > 1
}
