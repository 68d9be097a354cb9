package history

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/gitrepo"
	"github.com/fend-dev/fend/files/protect"
)

// withGitFolders adds a step for each missing folder that one of git's files needs. Git
// removes empty folders, and may have done so after the command.
func (t Tree) withGitFolders(steps []*step) []*step {
	seen := map[Name]bool{}
	for _, s := range steps {
		seen[s.entry.Path] = true
	}
	for _, s := range steps {
		_, top, _ := gitPart(s.entry.Path)
		for dir := Name(path.Dir(string(s.entry.Path))); s.entry.Git && len(dir) > len(top) && !seen[dir]; dir = Name(path.Dir(string(dir))) {
			if seen[dir] = true; !t.version(dir).Exists() {
				steps = append(steps, &step{entry: &Entry{Path: dir, Git: true}, to: Version{Stamp: Stamp{Mode: unix.S_IFDIR | 0o755}}})
			}
		}
	}
	return steps
}

// checkRef fails unless a ref has the value that the command left, in whichever file.
func (w *writer) checkRef(s *step, file Version) error {
	w.refs.tree = w.tree
	ref := s.entry.Ref
	switch now, _ := w.refs.value(s.entry.Path); {
	case now == ref.Was:
		return errDone
	case now != ref.Left, file.IsFolder():
		return fmt.Errorf("%w; before the command it was %s", errChanged, ref.Was)
	case ref.Stays:
		return fmt.Errorf("undo does not move it back; before the command it was %s", ref.Was)
	}
	s.from = file
	return nil
}

// checkCommits fails if a ref or a reflog would name a commit that is gone, which breaks
// `git fetch` and `git gc`. The step is tried again once others have restored objects.
func (w *writer) checkCommits(s *step) error {
	var ids []string
	part, dir, _ := gitPart(s.entry.Path)
	if ref := s.entry.Ref; ref != nil && gitrepo.IsID(ref.Was) {
		ids = []string{ref.Was}
	} else if part == protect.GitReflog {
		log, _ := readAll(openStored(w.source.dir, s.to)) // a folder has none
		ids = slices.Compact(slices.Sorted(slices.Values(loggedIDs(log))))
	}
	repo := gitrepo.Repo{GitDir: filepath.Join(w.tree.Root, string(dir))}
	if inside, ok := strings.CutPrefix(string(dir)+"/", ".git/"); ok && w.tree.GitDir != "" {
		if repo.GitDir = w.tree.GitDir; strings.Contains("/"+inside, "/modules/") {
			repo.GitDir = filepath.Join(repo.GitDir, inside)
		}
	}
	for _, id := range ids {
		if repo.Lacks(id) {
			return fmt.Errorf("git no longer has %s; if a later command deleted that, undo it first", id)
		}
	}
	return nil
}

// groupGitFiles leaves one entry for each of git's outermost folders, such as objects, in
// place of all the files below it. Refs keep their own entries.
func groupGitFiles(entries []Entry) []Entry {
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Git && !e.Lost })
	for i, e := range entries {
		_, dir, inside := gitPart(e.Path)
		if top, _, deeper := strings.Cut(inside, "/"); e.Git && deeper && e.Ref == nil {
			folder := Version{Stamp: Stamp{Mode: unix.S_IFDIR}}
			entries[i] = Entry{Path: dir + "/" + Name(top), State: e.State, Git: true, Before: folder, After: folder}
		}
	}
	return slices.CompactFunc(entries, func(a, b Entry) bool { return a.Git && a.Path == b.Path })
}
