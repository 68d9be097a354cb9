package history

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

// Undo puts back what a command changed, except where somebody has changed it
// again. Unless force is set it does nothing if git's HEAD has moved, and says so in moved.
func (s *Store) Undo(which Selection, force bool) (result Result, moved string, err error) {
	s.Lock()
	defer s.Unlock()
	r, err := s.find(which.ID, Applied)
	// Whoever repeats an undo that was cut off wants it finished.
	if err == nil && which.ID == "" && r.Undoes != "" && r.Incomplete != "" {
		r, err = s.find(r.Undoes, Applied)
	}
	if err != nil {
		return result, "", err
	}
	defer s.release(r)
	if err := s.checkDigest(r, Applied, which.Digest); err != nil {
		return result, "", err
	}
	// A worktree's repository is no longer recognized once its objects or its HEAD are gone.
	s.GitDir = cmp.Or(s.GitDir, r.GitDir)
	steps := s.withGitFolders(r.stepsToUndo(which))
	if len(steps) == 0 {
		return result, "", ErrNone
	}
	moved = r.headMoved(s.Head())
	w := &writer{tree: s.Tree, source: r, links: map[uint64]Name{}}
	if which.DryRun || moved != "" && !force {
		w.predict(steps)
		return resultOf(r, steps), moved, nil
	}
	if w.undo, err = s.create(Header{Time: time.Now(), Command: facts.UndoCommand(r.ID), Undoes: r.ID, Incomplete: "it was cut off"}); err != nil {
		err = fmt.Errorf("save the files as they are now: %s", describe(err))
		return result, "", hint.Wrap(err, "free some space on the disk that holds FEND_HOME, so that the undo can be undone")
	}
	defer w.undo.close()
	w.run(steps)
	w.undo.Ended, w.undo.Incomplete = true, ""
	if s.addSums(w.undo); len(w.undo.entries) > 0 {
		result.UndoID = w.undo.ID
	}
	undone := map[Name]bool{}
	for _, step := range steps {
		if step.err == nil && step.entry.State == Applied {
			step.entry.State, undone[step.entry.Path] = Undone, true
			r.put(step.entry)
		}
	}
	s.toggleUndone(r, undone, Undone, Applied)
	id := result.UndoID
	result = resultOf(r, steps)
	result.UndoID = id
	return result, moved, r.commit()
}

func (r *record) headMoved(head string) string {
	if head == r.Head {
		return ""
	}
	return fmt.Sprintf("git's HEAD has moved from %s to %s since that command began", shortCommit(r.Head), shortCommit(head))
}

func shortCommit(oid string) string {
	if oid == "" {
		return "no commit"
	}
	return oid[:min(len(oid), 7)]
}

// stepsToUndo returns the steps that undo the selection. It skips a repository that the
// command created: undo never deletes git's objects, and they are useless without the rest
// of .git.
func (r *record) stepsToUndo(which Selection) (steps []*step) {
	var repositories []Name
	for _, e := range r.applied {
		if protect.Fold(path.Base(string(e.Path))) == ".git" && e.After.IsFolder() && !e.Before.Exists() {
			repositories = append(repositories, e.Path)
		}
	}
	for _, e := range r.sorted() {
		if e.State == Applied && (e.isVisible() || e.Lost || e.From != "") && which.Has(e.Path) && !slices.ContainsFunc(repositories, e.Path.Within) {
			steps = append(steps, &step{entry: e, from: e.After, to: e.Before})
		}
	}
	return steps
}

// toggleUndone updates earlier records when an undo is itself undone: the changes that it
// had undone count as applied again, and so on down the chain.
func (s *Store) toggleUndone(r *record, paths map[Name]bool, from, to State) {
	if r.Undoes == "" {
		return
	}
	earlier, err := s.find(r.Undoes, "")
	if err != nil || earlier.dir >= r.dir {
		return // it has gone with its retention
	}
	defer s.release(earlier)
	for _, e := range earlier.sorted() {
		if e.State == from && paths[e.Path] {
			e.State = to
			earlier.put(e)
		}
	}
	_ = earlier.commit() // only the listing depends on it
	s.toggleUndone(earlier, paths, to, from)
}
