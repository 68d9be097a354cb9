package project

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"
	"github.com/fend-dev/fend/internal/textfile"
)

var (
	manifests = []string{
		ManifestFile, "deno.json", "deno.jsonc", "pyproject.toml", "requirements.txt", "setup.py", "Pipfile",
		"Cargo.toml", "go.mod", "Gemfile", "composer.json",
	}
	// workspaceFiles make a workspace of all that lies below them.
	workspaceFiles = programs.Collect(func(p programs.Program) string { return p.WorkspaceFile }, "lerna.json", "rush.json", "go.work")
	// workspaceTables do so for the manifest that has them.
	workspaceTables = map[string]string{"Cargo.toml": "[workspace]", "pyproject.toml": "[tool.uv.workspace]"}
)

// manifestRoot returns the nearest folder with a manifest, or the root of the
// workspace that this is a part of, or "".
func manifestRoot(folders []folder) string {
	nearest := slices.IndexFunc(folders, func(f folder) bool { return f.has(manifests...) || f.has(workspaceFiles...) })
	if nearest < 0 {
		return ""
	}
	member := folders[nearest].path
	for _, f := range folders[nearest:] {
		if f.isWorkspace() || (f.path != member && f.listsMember(member)) {
			return f.path
		}
	}
	return member
}

func (f folder) isWorkspace() bool {
	for name, table := range workspaceTables {
		for line := range strings.Lines(f.text(name)) {
			if strings.HasPrefix(strings.TrimSpace(line), table) {
				return true
			}
		}
	}
	return f.has(workspaceFiles...)
}

// listsMember reports whether the workspaces of f's package.json take in dir.
func (f folder) listsMember(dir string) bool {
	manifest, _ := ReadManifest(f.path, ManifestFile) // an unreadable manifest lists no members
	rel, err := filepath.Rel(f.path, dir)
	if err != nil {
		return false
	}
	listed := false
	for _, pattern := range manifest.Workspaces() {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if pattern = path.Clean(pattern); matchGlob(pattern, rel) || matchGlob(pattern+"/**", rel) {
			listed = !negated
		}
	}
	return listed
}

// text returns "" for a file that cannot be read, so such a file never makes a larger folder the root.
func (f folder) text(name string) string {
	data, err := ReadFile(f.path, name, maxManifestSize)
	if err != nil {
		return ""
	}
	text, _ := textfile.DecodeLoosely(data)
	return text
}
