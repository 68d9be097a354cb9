package landing

import (
	"time"

	"github.com/fend-dev/fend/files/gitrepo"
	"github.com/fend-dev/fend/files/history"
)

// maxCheckedOut bounds the contents that are compared with a commit, in bytes.
const maxCheckedOut = 32 << 20

// A Command describes a command that is not an install.
type Command struct {
	// Repo is zero unless the command could change git's history.
	Repo    gitrepo.Repo
	Started time.Time
	// CatFile runs `git cat-file --batch` in the sandbox.
	CatFile func(names []string) ([]byte, error)
}

// Decide applies the held changes that keep git consistent: files that a checkout wrote, and
// the keys of .git/config that say what a branch tracks.
func (c Command) Decide(set *history.Set) (d Decision) {
	held := set.Held()
	checkedOut := c.checkedOut(set, held)
	for _, e := range held {
		if checkedOut[string(e.Path)] || c.onlyTracks(set, e) || e.Reason == Dependent && !e.IsFolder() && inHostFolder(set, e) {
			d.land(e)
		}
	}
	return d
}

func inHostFolder(set *history.Set, e history.Entry) bool {
	dir, _ := split(e.Path)
	return set.Current(history.Name(dir)).IsFolder() && !e.Before.IsFolder()
}

func (c Command) onlyTracks(set *history.Set, e history.Entry) bool {
	if c.Repo == (gitrepo.Repo{}) || e.Path != ".git/config" || !e.Before.IsRegular() || !e.After.IsRegular() {
		return false
	}
	before, err := set.Read(e.Path, e.Before)
	after, failure := set.Read(e.Path, e.After)
	if e.Tokens != 0 {
		after = e.Tokens.Restore(before, after)
	}
	return err == nil && failure == nil && gitrepo.OnlyTracking(before, after)
}

// checkedOut returns the paths that are now as HEAD has them. A commit that the
// command made or fetched does not count, since it could hold anything.
func (c Command) checkedOut(set *history.Set, held []history.Entry) map[string]bool {
	if c.Repo == (gitrepo.Repo{}) {
		return nil
	}
	head, _ := c.Repo.Head()
	now := c.matching(set, head, held, func(e history.Entry) history.Version { return e.After })
	// An untracked file is missing from every commit too. So a deletion counts only if the
	// old HEAD had that very file.
	var deleted []history.Entry
	for _, e := range held {
		if !e.After.Exists() && now[string(e.Path)] {
			deleted = append(deleted, e)
		}
	}
	before := c.matching(set, set.Head, deleted, func(e history.Entry) history.Version { return e.Before })
	for _, e := range deleted {
		now[string(e.Path)] = before[string(e.Path)]
	}
	return now
}

func (c Command) matching(set *history.Set, commit string, entries []history.Entry, side func(history.Entry) history.Version) map[string]bool {
	if len(entries) == 0 || commit == "" || !c.Repo.HadCommit(commit, c.Started) {
		return nil
	}
	files, size := map[string]gitrepo.File{}, 0
	for _, e := range entries {
		v := side(e)
		content, err := set.Read(e.Path, v)
		if size += len(content); size > maxCheckedOut {
			break
		}
		// Skip a change to a folder's mode, which commits do not record.
		if err == nil && (!e.Before.IsFolder() || !e.After.IsFolder()) {
			files[string(e.Path)] = gitrepo.File{Mode: v.FileMode(), Content: content, Missing: !v.Exists()}
		}
	}
	return gitrepo.Matches(commit, files, c.CatFile)
}
