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
	maxScanFolders, maxInstallScanFolders = 4000, 40_000
	maxScanEntries                        = 200_000
	// timeGranularity is how long two changes can share a time, on the coarsest file system.
	timeGranularity = 2 * time.Second
)

// A listing is the cached scan of one folder. Its paths are relative to the project's root.
type listing struct {
	// stamp is zero if the folder changed so recently that another change could have the same time.
	stamp                     stamp
	entries                   int
	folders, protectedFolders []string
	scanResult
}

// A scanResult is what a scan of the project found, outside node_modules.
type scanResult struct {
	links []string
	// protectedPaths are the outermost paths with a protected name.
	protectedPaths []string
	// repositories are the folders below the root that have a .git.
	repositories []string
	// bareConfigs are the files named config that lie beside a HEAD, outside any .git.
	bareConfigs []string
	// virtualEnvs are Python's, other than those named .venv.
	virtualEnvs []string
	// packages are the node_modules folders of the project and of the packages in it.
	packages []string
	// tooLarge are the folders with too many entries to list.
	tooLarge []string
}

// scan walks the project, and lists again only the folders whose stamp has changed. thorough
// raises the limit on folders.
func (m *projectCache) scan(thorough bool) (all scanResult) {
	root, err := os.OpenRoot(m.root)
	if err != nil {
		return all // and the sandbox will not start either
	}
	defer root.Close()
	folders, entries := maxScanFolders, maxScanEntries
	if thorough {
		folders = maxInstallScanFolders
	}
	seen := make(map[string]*listing, len(m.folders))
	visit := func(rel string) *listing {
		l := m.list(root, rel, entries)
		seen[rel], entries = l, entries-l.entries
		all.links = append(all.links, l.links...)
		all.protectedPaths = append(all.protectedPaths, l.protectedPaths...)
		all.repositories = append(all.repositories, l.repositories...)
		all.bareConfigs = append(all.bareConfigs, l.bareConfigs...)
		all.virtualEnvs = append(all.virtualEnvs, l.virtualEnvs...)
		all.packages = append(all.packages, l.packages...)
		all.tooLarge = append(all.tooLarge, l.tooLarge...)
		return l
	}
	q := queue{later: []string{"."}}
	for rel, ok := q.pop(); ok && len(seen) < folders; rel, ok = q.pop() {
		l := visit(rel)
		q.first, q.later = append(q.first, l.protectedFolders...), append(q.later, l.folders...)
	}
	// The limit was reached. Still visit the folders known to hold protected paths, or a
	// command could hide them by creating many other folders.
	if len(seen) >= folders {
		var known []string
		for rel, l := range m.folders {
			if len(l.links)+len(l.protectedPaths)+len(l.bareConfigs) > 0 && seen[rel] == nil {
				known = append(known, rel)
			}
		}
		slices.Sort(known)
		for _, rel := range known[:min(len(known), maxScanFolders)] {
			visit(rel)
		}
	}
	// Keep the listings that this scan did not reach, for the next install's longer scan.
	if len(seen) >= folders && !thorough && m.folders != nil && len(m.folders) <= maxInstallScanFolders+2*maxScanFolders {
		maps.Copy(m.folders, seen)
		return all
	}
	m.folders = seen
	return all
}

func (m *projectCache) list(root *os.Root, rel string, limit int) *listing {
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
		// Keep the earlier listing, or a command could hide a folder's protected paths by
		// filling it or making it unreadable.
		l := &listing{}
		if known != nil {
			*l = *known
		}
		if errors.Is(err, errTooMany) {
			// Charge the failed attempt to the limit, or many such folders would make the scan slow.
			l.stamp, l.entries, l.tooLarge = now, maxScanEntries/4, []string{rel}
		}
		return l
	}
	l := &listing{entries: len(entries)}
	if time.Since(time.Unix(0, now.changed)) > timeGranularity {
		l.stamp = now
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if has("HEAD") && has("config") && !inGitFolder(rel+"/") {
		l.bareConfigs = []string{path.Join(rel, "config")}
	}
	if has(protect.VirtualEnvMarker) && protect.MayBeVirtualEnv(rel) && utf8.ValidString(rel) {
		l.virtualEnvs = []string{rel}
		return l
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == protect.Packages && e.IsDir() }) &&
		(rel == "." || has("package.json")) {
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
		l.protectedPaths = append(l.protectedPaths, rel)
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
