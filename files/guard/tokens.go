package guard

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"unicode/utf8"

	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/project"
)

// hideBareTokens protects the configuration of each bare repository that has a token there,
// since only a protected file is shown without its tokens.
func (f *finder) hideBareTokens(configs []string) {
	kind := protect.New(nil).TokenFile(".git/config")
	for _, rel := range configs[:min(len(configs), maxRepositories)] {
		if f.hasTokens(rel, kind) {
			f.hideGitTokens(rel)
			if protect.New(f.rules).Write(protect.Change{Path: rel}).Guarded {
				continue
			}
			f.add(rel, "it holds a bare repository's token", false)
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
			f.missed = append(f.missed, rel)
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
