package fix

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/project"
)

const (
	maxPatterns       = 1000
	maxFolders        = 100_000
	maxWorkspaceBytes = 64 << 20
	// Matching tries every combination of a pattern's alternatives.
	maxAlternatives = 8
)

// workspaces reads the manifests of the members that workspaceList names. It follows no
// symlink to a folder.
func (p *Project) workspaces(workspaceList manifest) ([]manifest, error) {
	patterns, err := workspacePatterns(workspaceList)
	if err != nil || len(patterns) == 0 {
		return nil, err
	}
	root, err := os.OpenRoot(p.root)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	var members []manifest
	folders, size := 0, 0
	err = fs.WalkDir(root.FS(), p.Dir, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || dir == p.Dir {
			return nil //nolint:nilerr // a folder that cannot be read is no member to the package manager either
		}
		if folders++; folders > maxFolders || size > maxWorkspaceBytes {
			return hint.Wrap(errors.New("the workspaces are too many to search"), "list them with narrower patterns")
		}
		if entry.Name() == "node_modules" || entry.Name() == ".git" {
			return fs.SkipDir
		}
		member, above := matchWorkspace(patterns, strings.TrimPrefix(dir, p.Dir+"/"))
		if member {
			m, err := readManifest(p.root, path.Join(dir, project.ManifestFile))
			if err == nil {
				members, size = append(members, m), size+len(m.Data)
			} else if !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		if !above {
			return fs.SkipDir
		}
		return nil
	})
	return members, err
}

// matchWorkspace reports whether dir is a member, and whether one could lie below it.
func matchWorkspace(patterns []string, dir string) (member, above bool) {
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		pattern = path.Clean(pattern)
		if matched, _ := doublestar.Match(pattern, dir); matched {
			member = !negated
		}
		above = above || (!negated && (strings.Contains(pattern, "**") || strings.Count(pattern, "/") > strings.Count(dir, "/")))
	}
	return member, above
}

func workspacePatterns(m manifest) ([]string, error) {
	patterns := m.Workspaces()
	if m.isYAML() {
		patterns = m.Texts("packages")
	}
	if len(patterns) > maxPatterns || slices.ContainsFunc(patterns, func(p string) bool { return strings.Count(p, ",") > maxAlternatives }) {
		return nil, hint.Wrap(fmt.Errorf("%s has too many workspace patterns", safetext.Path(m.Path)), "use fewer and simpler ones")
	}
	return patterns, nil
}
