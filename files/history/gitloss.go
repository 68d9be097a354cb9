package history

import (
	"bytes"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/files/gitrepo"
	"github.com/fend-dev/fend/files/protect"
)

// A RefChange is what a command did to one of git's refs. Git moves refs between their own
// files and packed-refs, so undo compares their values and not their files.
type RefChange struct {
	// Was is the value before the command, and Left the one after it, which is empty for none.
	Was  string `json:"was"`
	Left string `json:"left,omitempty"`
	// Stays says that undo must not move the ref back, and only names its old value.
	Stays bool `json:"stays,omitempty"`
}

const (
	worktreesFolder = ".git/worktrees/"
	// maxRefValue is how much of a ref's file counts.
	maxRefValue = 1024
)

// gitPart returns the kind of one of git's files, its git folder, and its path inside that.
func gitPart(name Name) (part protect.GitPart, dir Name, inside string) {
	rel := string(name)
	if worktree, ok := strings.CutPrefix(rel, worktreesFolder); ok {
		_, own, _ := strings.Cut(worktree, "/")
		rel = ".git/" + own
	}
	part, inside = protect.GitPartOf(rel)
	return part, Name(strings.TrimSuffix(string(name), "/"+inside)), inside
}

// newEntry returns the entry for a change that a command makes on the host.
func (t Tree) newEntry(name Name, before Version) *Entry {
	part, _, _ := gitPart(name)
	// From the main worktree, the files of a linked one are ordinary protected files.
	git := part != 0 && (t.GitDir != "" || !strings.HasPrefix(string(name), worktreesFolder))
	return &Entry{Path: name, State: Applied, Git: git, Before: before, After: Version{Stamp: before.Stamp}}
}

// read returns nothing for a file that is missing or cannot be read.
func (t Tree) read(name Name) (data []byte) {
	_ = t.at(name, func(at dirEntry) error {
		now, err := at.version()
		if now.IsRegular() {
			data, err = readAll(at.contents(now.Stamp))
		}
		return err
	})
	return data
}

// parsePackedRefs returns the values by name. sound is false if git would refuse the file.
func parsePackedRefs(data []byte) (refs map[string]string, sound bool) {
	refs, sound = map[string]string{}, true
	for line := range strings.Lines(string(data)) {
		if oid, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); gitrepo.IsID(oid) && strings.HasPrefix(name, "refs/") {
			refs[name] = oid
		} else if line[0] != '#' && line[0] != '^' {
			sound = false
		}
	}
	return refs, sound
}

func refValue(data []byte) string {
	return strings.ToValidUTF8(strings.TrimSpace(string(data[:min(len(data), maxRefValue)])), "?")
}

func isRefValue(value string) bool { return gitrepo.IsID(value) || strings.HasPrefix(value, "ref: ") }

// A refReader reads the refs as they are now. It reads each packed-refs once.
type refReader struct {
	tree   Tree
	packed map[Name]map[string]string
}

func (r *refReader) packedIn(dir Name) map[string]string {
	if r.packed == nil {
		r.packed = map[Name]map[string]string{}
	}
	if r.packed[dir] == nil {
		r.packed[dir], _ = parsePackedRefs(r.tree.read(dir + "/packed-refs"))
	}
	return r.packed[dir]
}

// value returns the value of the ref whose own file is name, and the file that has it.
func (r *refReader) value(name Name) (value string, file Name) {
	if r.tree.version(name).IsRegular() {
		return refValue(r.tree.read(name)), name
	}
	_, dir, inside := gitPart(name)
	return r.packedIn(dir)[inside], dir + "/packed-refs"
}

// A lossFinder works out what a command that has ended destroyed of git's history.
type lossFinder struct {
	*record
	refReader
	// oldRefs has the earlier value of each ref that may have changed.
	oldRefs map[Name]string
}

// keepGitLosses reduces a record's entries for git's files to those that undo needs. It drops
// all that a commit or a stash does, so undo takes neither back. It drops all of an undo's,
// so that undoing that one destroys no history again.
func (s *Store) keepGitLosses(r *record) {
	saved := slices.DeleteFunc(r.sorted(), func(e *Entry) bool { return !e.Git || e.Lost || e.State != Applied })
	f := &lossFinder{record: r, refReader: refReader{tree: s.Tree}, oldRefs: map[Name]string{}}
	for _, e := range saved {
		e.Lost = r.Undoes == "" && e.Before.Exists() && e.hasChanged() && f.isLoss(e)
	}
	var refs []*Entry
	for _, name := range slices.Sorted(maps.Keys(f.oldRefs)) {
		if change := f.lostRef(name); change != nil {
			content := change.Was + "\n"
			before := Version{Stamp: Stamp{Mode: unix.S_IFREG | 0o644, Size: int64(len(content)), Modified: r.Time.UnixNano()}}
			before.Stored, _ = r.storeContents(strings.NewReader(content), before.Size) // undo says that it was not saved
			e := &Entry{Path: name, State: Applied, Git: true, Lost: true, Ref: change, Before: before}
			if change.Left != "" {
				e.After.Mode = before.Mode
			}
			refs = append(refs, e)
		}
	}
	for _, e := range saved {
		if !e.Lost {
			e.State = ""
			r.discard(e.Before)
		}
		r.put(e)
	}
	for _, e := range refs {
		r.put(e)
	}
}

// isLoss reports whether undo should restore a changed file as it is. It adds to oldRefs.
func (f *lossFinder) isLoss(e *Entry) bool {
	part, dir, inside := gitPart(e.Path)
	if e.Before.IsFolder() {
		// Git removes empty folders all the time, but needs the outermost ones.
		return e.After.Exists() || !strings.Contains(inside, "/")
	}
	if part == protect.GitObject {
		// The filter does not report an object that git has touched or written again.
		if now := f.tree.version(e.Path); now.Stamp != e.After.Stamp {
			e.After = Version{Stamp: now.Stamp}
		}
		return !e.Repeated
	}
	if part == protect.GitIndex {
		return !e.After.Exists() && !f.tree.version(e.Path).Exists()
	}
	old, err := readAll(openStored(f.dir, e.Before))
	switch part {
	case protect.GitRef:
		if isRefValue(refValue(old)) {
			f.oldRefs[e.Path] = refValue(old)
			return false
		}
		return !e.After.Exists()
	case protect.GitPackedRefs:
		if err != nil || e.After.Size > maxSummed {
			return !e.After.Exists()
		}
		f.addPacked(dir, old)
		_, sound := parsePackedRefs(f.tree.read(e.Path))
		return !sound
	case protect.GitReflog:
		return f.applied[e.Path] == e && (e.After.Size < e.Before.Size || err == nil && !bytes.HasPrefix(f.tree.read(e.Path), old))
	default:
		// Git replaces reftables with every change, and takes the old ones off its list.
		tables := f.tree.read(dir + "/reftable/tables.list")
		return len(tables) == 0 || bytes.Contains(tables, []byte(path.Base(inside)))
	}
}

// addPacked adds to oldRefs from the earlier contents of dir's packed-refs.
func (f *lossFinder) addPacked(dir Name, old []byte) {
	refs, _ := parsePackedRefs(old)
	for ref, oid := range refs {
		name := dir + "/" + Name(ref)
		own := f.applied[name]
		if f.oldRefs[name] != "" || f.packedIn(dir)[ref] == oid || own == nil && f.tree.version(name).IsRegular() {
			continue // it has not changed, or its own file had the real value
		}
		if part, its, _ := gitPart(name); name.valid() && part == protect.GitRef && its == dir {
			f.oldRefs[name] = oid
		}
	}
}

// lostRef returns nil if the ref is as it was, or has only moved and its reflog says from where.
func (f *lossFinder) lostRef(name Name) *RefChange {
	_, dir, inside := gitPart(name)
	now, file := f.value(name)
	change := &RefChange{Was: f.oldRefs[name], Left: now}
	if now == change.Was {
		return nil
	} else if !isRefValue(now) {
		return change
	}
	log := f.tree.read(dir + "/logs/" + Name(inside))
	logged := loggedIDs(log)
	if !strings.Contains(inside, "/") || !gitrepo.IsID(change.Was) || bytes.Contains(log, []byte(change.Was)) && len(logged) > 0 && logged[len(logged)-1] == now {
		return nil
	}
	holder := f.applied[file]
	if file != name && holder == nil {
		return change // its own file was deleted, which has uncovered an older value in packed-refs
	}
	// A branch may be checked out, and the index would no longer match it. And the user may
	// have moved the ref while the command ran.
	change.Stays = strings.HasPrefix(inside, "refs/heads/") || holder == nil || holder.After.Stamp != f.tree.version(file).Stamp
	return change
}

// loggedIDs returns the values that a reflog says its ref was given, oldest first.
func loggedIDs(log []byte) (ids []string) {
	for line := range strings.Lines(string(log)) {
		if words := strings.SplitN(line, " ", 3); len(words) == 3 && gitrepo.IsID(words[1]) && strings.Trim(words[1], "0") != "" {
			ids = append(ids, words[1])
		}
	}
	return ids
}
