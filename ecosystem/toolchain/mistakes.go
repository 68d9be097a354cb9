package toolchain

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/project"
)

// versionKeys lists the keys of a package.json that fend reads, by the key above them.
var versionKeys = []struct {
	parent []string
	keys   []string
}{
	{nil, []string{"devEngines", "engines", "packageManager", "volta", "workspaces"}},
	{[]string{"devEngines"}, []string{"packageManager", "runtime"}},
	{[]string{"engines"}, []string{"bun", "node", "pnpm", "yarn"}},
	{[]string{"volta"}, []string{"bun", "extends", "node", "npm", "pnpm", "yarn"}},
}

// checkNames looks for files that are ignored because their names are slightly wrong. For
// fend's own file that is an error, since the command would run without its restrictions.
func (f *files) checkNames() error {
	for _, dir := range f.folders {
		told := false
		for _, file := range textfile.FindMisnamed(filepath.Join(f.root, dir.path),
			project.ConfigFile, project.ManifestFile, ".nvmrc", ".node-version", ".tool-versions", ".npmrc") {
			switch file.Path = path.Join(dir.path, filepath.Base(file.Path)); {
			case file.Shadowed:
			case file.Meant == project.ConfigFile:
				return file.Err()
			case !told:
				f.notice(facts.Misnamed{File: file})
				told = true
			}
		}
	}
	return nil
}

// noticeMistakes reports what looks like a setting, but is ignored by npm.
func (f *files) noticeMistakes(m manifest) {
	if m.Fields != nil && textfile.IsUTF16(m.Data) {
		f.notice(facts.ManifestInUTF16{Path: m.Path})
	}
	for _, group := range versionKeys {
		object, _ := m.At(group.parent...).(map[string]any)
		written := slices.Sorted(maps.Keys(object))
		for _, key := range group.keys {
			i := slices.IndexFunc(written, func(w string) bool { return strings.EqualFold(versionText(w), key) })
			if _, spelledRight := object[key]; i >= 0 && !spelledRight {
				f.notice(facts.ManifestKeyMisspelt{Path: m.Path, Written: written[i], Meant: key})
			}
		}
	}
}
