package guard

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/textfile"
)

// The most entries that one snapshot lists, and the most bytes that it reads.
const snapshotEntries, snapshotBytes = 20_000, 16 << 20

// gitSettings are the names in a git folder that make git run or trust something.
// The rest changes whenever an editor asks git for the status.
var gitSettings = []string{"hooks", "config", "config.worktree", "commondir", "gitdir", "attributes"}

// A snapshot records the project's protected files at one time. The filter that protects
// them runs in the guest, where an exploit could defeat it. So the host compares snapshots
// from before and after an install.
type snapshot struct {
	files map[string]fileState
	// unreadable are the folders that could not be listed.
	unreadable []string
	readBytes  int64
}

type fileState struct {
	mode  fs.FileMode
	stamp stamp
	// sum is of a small file's contents, so that touching it raises no alarm. It may be nil.
	sum *[sha256.Size]byte
}

func (a fileState) differs(b fileState) bool {
	switch {
	case a.mode != b.mode:
		return true
	case a.sum != nil && b.sum != nil:
		return *a.sum != *b.sum
	}
	return !a.mode.IsDir() && a.stamp != b.stamp
}

// Begin notes the project's protected files, if the command is one to be checked.
func (g *Guard) Begin() {
	if g.cmd.Install || g.cmd.Scratch {
		g.before = g.snapshot(g.pathsToSnapshot(g.scanned))
	}
}

// pathsToSnapshot returns the outermost protected paths. For a deny_write pattern, it
// returns the part before the first wildcard.
func (g *Guard) pathsToSnapshot(t scanResult) []string {
	paths := slices.Clone(t.protectedPaths)
	for _, found := range g.Rules.GetProtected() {
		paths = append(paths, found.GetPath())
	}
	for _, pattern := range g.Rules.GetDenyWrite() {
		if fixed := path.Clean(pattern[:fixedPart(pattern)]); fixed != "." {
			paths = append(paths, fixed)
		}
	}
	for _, link := range t.links {
		if len(protect.Below(link)) > 0 {
			paths = append(paths, link)
		}
	}
	return paths
}

func (g *Guard) snapshot(paths []string) *snapshot {
	s := &snapshot{files: map[string]fileState{}}
	s.add(g.cmd.Root, "", slices.Compact(slices.Sorted(slices.Values(paths))))
	if g.Worktree.GitDir != "" {
		s.add(g.Worktree.GitDir, ".git", []string{"."})
	}
	return s
}

// add notes the paths in dir and all below them, under the name top.
func (s *snapshot) add(dir, top string, paths []string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		s.unreadable = append(s.unreadable, path.Join(top, "."))
		return
	}
	defer root.Close()
	for ; len(paths) > 0; paths = paths[1:] {
		rel, name := paths[0], path.Join(top, paths[0])
		info, err := root.Lstat(rel)
		if err != nil {
			continue
		}
		state := fileState{mode: info.Mode(), stamp: stampOf(info)}
		if size := info.Size(); info.Mode().IsRegular() && size <= maxSettingsFile && s.readBytes < snapshotBytes && !isGitHousekeeping(name) {
			if content, err := textfile.LoadWith(root.OpenFile, rel, size); err == nil {
				state.sum, s.readBytes = new(sha256.Sum256(content)), s.readBytes+size
			}
		}
		if rel != "." {
			s.files[name] = state
		}
		if !info.IsDir() || skipped(name) {
			continue
		}
		entries, err := readFolder(root, rel, snapshotEntries-len(s.files)-len(paths))
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, errTooMany) {
			s.unreadable = append(s.unreadable, name)
		}
		for _, entry := range entries {
			paths = append(paths, path.Join(rel, entry.Name()))
		}
	}
}

// checkSnapshot compares the project with the snapshot from [Guard.Begin], and warns of
// protected files that changed. It uses no information from the guest.
func (g *Guard) checkSnapshot() facts.Fact {
	g.cache.mu.Lock()
	unlock := sync.OnceFunc(g.cache.mu.Unlock)
	defer unlock()
	tree := g.cache.scan(true)
	unlock()
	before, after := g.before, g.snapshot(slices.Concat(g.pathsToSnapshot(g.scanned), g.pathsToSnapshot(tree)))
	changed := map[string]bool{}
	for _, rel := range slices.Concat(slices.Collect(maps.Keys(before.files)), slices.Collect(maps.Keys(after.files))) {
		was, existed := before.files[rel]
		now, exists := after.files[rel]
		if existed && exists && !was.differs(now) || slices.ContainsFunc(before.unreadable, func(dir string) bool { return strings.HasPrefix(rel, dir+"/") }) {
			continue
		}
		change := protect.Change{Path: rel, NewFolder: now.mode.IsDir() || was.mode.IsDir(), Symlink: now.mode&fs.ModeSymlink != 0}
		if g.cmd.Scratch {
			change.Fresh = min(strings.Count(rel, "/"), 1)
		}
		verdict := g.policy().Write(change)
		changed[rel] = verdict.Guarded && !verdict.Lands() && !isGitHousekeeping(rel) && path.Base(rel) != ".DS_Store"
	}
	var modified []string
	for _, rel := range slices.Sorted(maps.Keys(changed)) {
		if changed[rel] && !changed[path.Dir(rel)] {
			modified = append(modified, rel)
		}
	}
	if len(modified) == 0 {
		return nil
	}
	return facts.ProtectedFilesChanged{Paths: modified}
}

func isGitHousekeeping(rel string) bool {
	_, inside, ok := strings.Cut("/"+protect.Fold(rel), "/.git/")
	return ok && !slices.ContainsFunc(strings.Split(inside, "/"), func(name string) bool { return slices.Contains(gitSettings, name) })
}
