package guard

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"
	"time"
	"unicode/utf8"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

const (
	// No command runs in a project that is beyond one of these limits.
	maxScanFolders, maxScanEntries, maxFolderEntries = 250_000, 5_000_000, 1_000_000
	// Checking a folder for changes takes an lstat. So every command checks only this many,
	// and the rest are checked once in each fullScanInterval.
	quickScanFolders = 4000
	fullScanInterval = time.Minute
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
	// tooDeep are the folders whose paths are too long to list.
	tooDeep []string
	// failure is set if the scan may have missed something that a command could have hidden from it.
	failure error
}

// scan walks the whole project, and lists again only the folders whose stamp has changed.
// Unless it is full, it takes the plain folders beyond quickScanFolders from the cache unchecked.
func (m *projectCache) scan(full bool) (all scanResult) {
	root, err := os.OpenRoot(m.root)
	if errors.Is(err, syscall.EACCES) {
		return scanResult{failure: unreadableError(m.root)}
	} else if err != nil {
		return all // and the sandbox will not start either
	}
	defer root.Close()
	began := time.Now()
	full = full || began.Sub(m.lastFullScan) > fullScanInterval
	seen, visited, entries := m.folders, 0, 0
	if full { // only a full scan forgets deleted folders
		seen = make(map[string]*listing, len(m.folders))
	}
	q := queue{later: []string{"."}}
	for rel, ok := q.pop(); ok; rel, ok = q.pop() {
		l, quick := m.folders[rel], !full && visited >= quickScanFolders
		if !quick || !l.isPlain() {
			if l, err = m.list(root, rel); err != nil && quick {
				return m.scan(true) // a folder above this one has changed
			}
			seen[rel] = l
		}
		visited, entries = visited+1, entries+l.entries
		all.links = append(all.links, l.links...)
		all.protectedPaths = append(all.protectedPaths, l.protectedPaths...)
		all.repositories = append(all.repositories, l.repositories...)
		all.bareConfigs = append(all.bareConfigs, l.bareConfigs...)
		all.virtualEnvs = append(all.virtualEnvs, l.virtualEnvs...)
		all.packages = append(all.packages, l.packages...)
		all.tooDeep = append(all.tooDeep, l.tooDeep...)
		all.failure = cmp.Or(all.failure, l.failure)
		q.first, q.later = append(q.first, l.protectedFolders...), append(q.later, l.folders...)
		if visited+len(q.first)+len(q.later) > maxScanFolders || entries > maxScanEntries {
			all.failure = tooLargeError(rel)
			break
		}
	}
	if m.folders = seen; all.failure != nil {
		m.lastFullScan = time.Time{}
	} else if full {
		m.lastFullScan = began
	}
	return all
}

// isPlain reports whether the folder was at rest when it was listed, and had nothing that can
// lead to a protected path. l may be nil.
func (l *listing) isPlain() bool {
	return l != nil && l.stamp != stamp{} && len(l.links)+len(l.protectedPaths)+len(l.bareConfigs) == 0
}

func tooLargeError(rel string) error {
	err := fmt.Errorf("the project is too large to search for the files that must be protected: the search stopped in %s", shown(rel))
	return hint.Wrap(err, "%s", facts.ShrinkProject(maxScanFolders, maxScanEntries, maxFolderEntries))
}

func unreadableError(dir string) error {
	err := fmt.Errorf("the folder %s is unreadable, so fend cannot search it for the files that must be protected", safetext.Path(dir))
	return hint.Wrap(err, "make it readable with `chmod u+rx`, or delete it")
}

// list always returns a listing. With an error, the folder could not be found, and the listing is empty.
func (m *projectCache) list(root *os.Root, rel string) (*listing, error) {
	dir := filepath.Join(m.root, rel)
	if len(rel) > maxPath {
		return &listing{scanResult: scanResult{tooDeep: []string{rel}}}, nil
	}
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() {
		return &listing{}, cmp.Or(err, error(syscall.ENOTDIR))
	}
	if isHiddenByOwner(dir, info) {
		return &listing{scanResult: scanResult{failure: unreadableError(dir)}}, nil
	}
	now, known := stampOf(info), m.folders[rel]
	if known != nil && known.stamp == now {
		return known, nil
	}
	switch entries, err := readFolder(root, rel, maxFolderEntries); {
	case err == nil:
		return newListing(rel, now, entries), nil
	case errors.Is(err, errTooMany):
		return &listing{entries: maxScanEntries + 1}, nil
	}
	return cmp.Or(known, &listing{}), nil // such as another user's folder
}

// isHiddenByOwner reports whether a folder of the user's own lacks the permissions to search it. One
// command could have removed them, so that the next finds the targets of its symlinks unprotected.
func isHiddenByOwner(dir string, info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.Mode()&0o500 != 0o500 && int(stat.Uid) == os.Geteuid() && unix.Faccessat(unix.AT_FDCWD, dir, unix.R_OK|unix.X_OK, unix.AT_EACCESS) != nil
}

func newListing(rel string, now stamp, entries []fs.DirEntry) *listing {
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
