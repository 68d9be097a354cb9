package guard

import (
	"crypto/sha256"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"time"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/api/guest/protect"
	"github.com/fend-dev/fend/internal/textfile"
)

// A budget is what one snapshot may spend.
type budget struct {
	entries int
	// hashed is in bytes.
	hashed int64
	time   time.Duration
}

var snapshotBudget = budget{entries: 200_000, hashed: 64 << 20, time: 5 * time.Second}

// A fileState is an entry of a folder, at one time.
type fileState struct {
	mode  fs.FileMode
	stamp stamp
	// sum is of a protected file's contents, so that touching it raises no alarm. It may be nil.
	sum *[sha256.Size]byte
}

func (a fileState) isLink() bool { return a.mode&fs.ModeSymlink != 0 }

func (a fileState) differs(b fileState) bool {
	switch {
	case a.mode != b.mode:
		return true
	case a.sum != nil && b.sum != nil:
		return *a.sum != *b.sum
	}
	return !a.mode.IsDir() && a.stamp != b.stamp
}

// A snapshot is the project outside node_modules. It has a folder whole or not at all.
type snapshot struct {
	folders  map[string]map[string]fileState
	cutShort bool
	// unreadable are the folders that the user may not list.
	unreadable []string
}

// guarded returns a test for the paths that rules make read-only, were none lifted.
func guarded(rules *control.Guard) func(rel string) bool {
	policy := protect.New(&control.Guard{DenyWrite: rules.GetDenyWrite(), Protected: rules.GetProtected()})
	return func(rel string) bool { return policy.Write(protect.Change{Path: rel}).Refusal != nil }
}

// takeSnapshot notes what is in dir, under the name top.
func takeSnapshot(dir, top string, isGuarded func(string) bool, left budget) *snapshot {
	s := &snapshot{folders: map[string]map[string]fileState{}}
	root, err := os.OpenRoot(dir)
	if err != nil {
		s.unreadable = []string{top}
		return s
	}
	defer root.Close()
	deadline := time.Now().Add(left.time)
	q := queue{later: []string{top}}
	inRoot := func(rel string) string { return path.Join(".", strings.TrimPrefix(rel+"/", top+"/")) }
	for rel, ok := q.pop(); ok; rel, ok = q.pop() {
		if left.entries <= 0 || time.Now().After(deadline) {
			s.cutShort = true
			break
		}
		entries, err := readFolder(root, inRoot(rel), left.entries)
		if errors.Is(err, fs.ErrPermission) {
			s.unreadable = append(s.unreadable, rel)
		}
		if err != nil {
			s.cutShort = s.cutShort || errors.Is(err, errTooMany)
			continue
		}
		left.entries -= len(entries)
		s.folders[rel] = make(map[string]fileState, len(entries))
		for _, entry := range entries {
			child := path.Join(rel, entry.Name())
			info, err := entry.Info()
			if err != nil {
				continue // it has just gone
			}
			state := fileState{mode: info.Mode(), stamp: stampOf(info)}
			if info.IsDir() && !skipped(child) {
				q.push(child, isGuarded(child))
			} else if size := info.Size(); info.Mode().IsRegular() && size <= min(left.hashed, maxSettingsFile) && isGuarded(child) {
				if content, err := textfile.LoadWith(root.OpenFile, inRoot(child), size); err == nil {
					state.sum, left.hashed = new(sha256.Sum256(content)), left.hashed-size
				}
			}
			s.folders[rel][entry.Name()] = state
		}
	}
	return s
}

// lookup returns nil where nothing was, and known is false where s did not look.
func (s *snapshot) lookup(rel string) (state *fileState, known bool) {
	dir := path.Dir(rel)
	if entries, listed := s.folders[dir]; listed {
		if found, ok := entries[path.Base(rel)]; ok {
			return &found, true
		}
		return nil, true
	}
	if dir == "." {
		return nil, false
	}
	parent, known := s.lookup(dir)
	return nil, known && (parent == nil || !parent.mode.IsDir())
}

// isRepository reports whether git would take the folder for a repository's own.
func (s *snapshot) isRepository(dir string) bool {
	has := map[string]bool{}
	for name := range s.folders[dir] {
		has[protect.Fold(name)] = true
	}
	return has["head"] && (has["commondir"] || has["objects"] && has["refs"])
}

// A change is how one path differs between two snapshots.
type change struct {
	path, how string
	folder    bool
}

// changes returns them in no order, and only where both snapshots have looked.
func changes(before, after *snapshot) (all []change) {
	for dir, entries := range after.folders {
		for name, now := range entries {
			rel := path.Join(dir, name)
			if was, known := before.lookup(rel); known && was == nil {
				all = append(all, change{rel, "new", now.mode.IsDir()})
			} else if known && was.differs(now) {
				all = append(all, change{rel, "changed", now.mode.IsDir()})
			}
		}
	}
	for dir, entries := range before.folders {
		for name, was := range entries {
			rel := path.Join(dir, name)
			if now, known := after.lookup(rel); known && now == nil {
				all = append(all, change{rel, "deleted", was.mode.IsDir()})
			}
		}
	}
	return all
}
