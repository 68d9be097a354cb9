package guard

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/fend-dev/fend/files/protect"
)

const (
	// Every command pays one lstat for each folder. An install can afford more.
	surveyFolders, installSurveyFolders = 4000, 40_000
	surveyEntries                       = 200_000
	// clockGrain is how long two changes can share a time, on the coarsest file system.
	clockGrain = 2 * time.Second
)

// A listing is what matters of one folder's entries. Its paths start at the root.
type listing struct {
	// stamp is zero if the folder could change again without a new one.
	stamp                     stamp
	entries                   int
	folders, protectedFolders []string
	tree
}

// A tree is what a survey has found, outside node_modules.
type tree struct {
	links []string
	// named are the outermost paths that the table protects.
	named []string
	// repositories are the folders below the root that have a .git.
	repositories []string
	// virtualEnvs are Python's, other than those named .venv.
	virtualEnvs []string
	// packages are the node_modules folders of the project and of the packages in it.
	packages []string
	// crowded are the folders that were too large to look at.
	crowded []string
}

// survey lists again only the folders whose stamp has changed.
func (m *memory) survey(thorough bool) (all tree) {
	root, err := os.OpenRoot(m.root)
	if err != nil {
		return all // and the sandbox will not start either
	}
	defer root.Close()
	folders, entries := surveyFolders, surveyEntries
	if thorough {
		folders = installSurveyFolders
	}
	seen := make(map[string]*listing, len(m.folders))
	visit := func(rel string) *listing {
		l := m.list(root, rel, entries)
		seen[rel], entries = l, entries-l.entries
		all.links = append(all.links, l.links...)
		all.named = append(all.named, l.named...)
		all.repositories = append(all.repositories, l.repositories...)
		all.virtualEnvs = append(all.virtualEnvs, l.virtualEnvs...)
		all.packages = append(all.packages, l.packages...)
		all.crowded = append(all.crowded, l.crowded...)
		return l
	}
	q := queue{later: []string{"."}}
	for rel, ok := q.pop(); ok && len(seen) < folders; rel, ok = q.pop() {
		l := visit(rel)
		q.first, q.later = append(q.first, l.protectedFolders...), append(q.later, l.folders...)
	}
	// A command that makes a great many folders must not push out what was known.
	if len(seen) >= folders {
		var known []string
		for rel, l := range m.folders {
			if len(l.links)+len(l.named) > 0 && seen[rel] == nil {
				known = append(known, rel)
			}
		}
		slices.Sort(known)
		for _, rel := range known[:min(len(known), surveyFolders)] {
			visit(rel)
		}
	}
	// The next install need not list again what this command had no time for.
	if len(seen) >= folders && !thorough && m.folders != nil && len(m.folders) <= installSurveyFolders+2*surveyFolders {
		maps.Copy(m.folders, seen)
		return all
	}
	m.folders = seen
	return all
}

func (m *memory) list(root *os.Root, rel string, limit int) *listing {
	info, err := os.Lstat(filepath.Join(m.root, rel))
	if err != nil || !info.IsDir() {
		return &listing{}
	}
	now, known := stampOf(info), m.folders[rel]
	if known != nil && known.stamp == now {
		return known
	}
	entries, err := readFolder(root, rel, limit)
	if err != nil {
		// Nor may it hide what was known, by filling a folder or taking its rights.
		l := &listing{}
		if known != nil {
			*l = *known
		}
		if errors.Is(err, errTooMany) {
			// The attempt is spent too, or many such folders would take long.
			l.stamp, l.entries, l.crowded = now, surveyEntries/4, []string{rel}
		}
		return l
	}
	l := &listing{entries: len(entries)}
	if time.Since(time.Unix(0, now.changed)) > clockGrain {
		l.stamp = now
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == protect.VirtualEnvMarker }) && protect.MayBeVirtualEnv(rel) && utf8.ValidString(rel) {
		l.virtualEnvs = []string{rel}
		return l
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == protect.Packages && e.IsDir() }) &&
		(rel == "." || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "package.json" })) {
		l.packages = []string{path.Join(rel, protect.Packages)}
	}
	_, inProtected := protect.Protected(rel)
	for _, entry := range entries {
		l.add(path.Join(rel, entry.Name()), entry.Type(), inProtected)
	}
	return l
}

func (l *listing) add(rel string, kind fs.FileMode, inProtected bool) {
	_, protected := protect.Protected(rel)
	if protected && !inProtected {
		l.named = append(l.named, rel)
	}
	if dir := path.Dir(rel); protected && dir != "." && protect.Fold(path.Base(rel)) == ".git" {
		l.repositories = append(l.repositories, dir)
	}
	switch {
	case kind&fs.ModeSymlink != 0:
		l.links = append(l.links, rel)
	case !kind.IsDir() || skipped(rel):
	case protected:
		l.protectedFolders = append(l.protectedFolders, rel)
	default:
		l.folders = append(l.folders, rel)
	}
}
