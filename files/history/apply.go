package history

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

// A Selection names some of a command's changes.
type Selection struct {
	// ID is empty for the newest command that has such changes.
	ID string
	// Paths are files and folders. None stands for all.
	Paths  []Name
	DryRun bool
	// Digest, unless it is empty, is that of the [Review] which the user has agreed to.
	Digest string
	// Entries are the numbers of some of that review's held changes. None stands for all.
	Entries []int
}

// Has reports whether the selection takes in a path.
func (s Selection) Has(name Name) bool {
	return len(s.Paths) == 0 || slices.ContainsFunc(s.Paths, name.Within)
}

// findHeld returns the selected held entries.
func (s *Store) findHeld(which Selection) (*record, []*Entry, error) {
	r, err := s.find(which.ID, Held)
	if err != nil {
		return nil, nil, err
	}
	if err := s.checkDigest(r, Held, which.Digest); err != nil {
		return nil, nil, err
	}
	entries := slices.DeleteFunc(r.sorted(), func(e *Entry) bool { return e.State != Held || !which.Has(e.Path) || !which.hasEntry(e) })
	if len(entries) == 0 {
		return nil, nil, ErrNone
	}
	return r, entries, nil
}

// Apply writes held changes to the project, each only if the host's file is still as the
// command found it.
func (s *Store) Apply(which Selection) (Result, error) {
	s.Lock()
	defer s.Unlock()
	r, entries, err := s.findHeld(which)
	if err != nil {
		return Result{}, err
	}
	defer s.release(r)
	if r.Stale && which.Digest == "" {
		err := errors.New("the command has changed what it holds since you looked")
		return Result{}, hint.Wrap(err, "%s", facts.ShowChangesAgain(r.ID))
	}
	steps := r.stepsToApply(entries)
	if err := which.checkChosen(steps); err != nil {
		return Result{}, err
	}
	if which.DryRun {
		s.markShown(r)
		(&writer{tree: s.Tree, source: r}).predict(steps)
		return resultOf(r, steps), nil
	}
	return s.apply(r, steps)
}

// stepsToApply returns the steps for entries, and for the held new folders that they are in.
func (r *record) stepsToApply(entries []*Entry) (steps []*step) {
	taken, deleted := map[*Entry]bool{}, map[string]Version{}
	for _, e := range entries {
		if !e.After.Exists() {
			deleted[protect.Fold(string(e.Path))] = e.Before
		}
		for ; e != nil && !taken[e]; e = r.newFolderOf(e) {
			taken[e] = true
			steps = append(steps, &step{entry: e, from: e.Before, to: e.After})
		}
	}
	for _, s := range steps {
		// A new time tells build tools and watchers of the change.
		s.to.Modified = time.Now().UnixNano()
		// After a rename from "a" to "A" on a Mac, the old file was recorded as the earlier
		// version of "A" too. It is deleted first, so expect no file.
		if twin, ok := deleted[protect.Fold(string(s.entry.Path))]; ok && s.to.Exists() && twin.Stamp == s.from.Stamp {
			s.from = Version{}
		}
		if s.entry.Tokens != 0 && s.to.IsRegular() {
			var err error
			if s.content, err = r.patched(s.entry); err != nil {
				s.content, s.to.Stored = nil, nil // it must not land without its tokens
			} else if s.content == nil {
				s.content = []byte{}
			}
		}
	}
	return steps
}

func (r *record) newFolderOf(e *Entry) *Entry {
	if parent := r.held[Name(path.Dir(string(e.Path)))]; parent != nil && e.After.Exists() && !parent.Before.IsFolder() {
		return parent
	}
	return nil
}

func (s *Store) apply(r *record, steps []*step) (Result, error) {
	// Should the helper be killed, the next reader finishes the record.
	ended := r.Ended
	r.Ended, r.Summed = false, false
	r.putHeader()
	(&writer{tree: s.Tree, source: r, undo: r, links: map[uint64]Name{}}).run(steps)
	result := resultOf(r, steps)
	for i := range result.Done {
		result.Done[i].State = Applied
	}
	for _, step := range steps {
		e := step.entry
		switch {
		case step.err != nil:
			continue
		case step.holdReason == "":
			e.State = ""
			s.rebase(r, e)
		case step.from.Stamp == e.Before.Stamp:
			e.Reason, e.Before = step.holdReason, s.rebase(r, e)
		default:
			e.Reason = step.holdReason // and it cannot be applied, since that would drop the user's own edit
		}
		r.put(e)
	}
	r.Ended = ended
	s.markSettled(r, steps)
	err := r.commit()
	if ended {
		s.addSums(r)
	}
	return result, err
}

// rebase returns the host's file after e was applied. Any further held change to that path
// is based on it.
func (s *Store) rebase(r *record, e *Entry) Version {
	now, running := s.version(e.Path), s.running[r.dir]
	if now.IsRegular() && now.Size <= maxSummed && (e.State == Held || e.Tokens != 0 && running != nil) {
		_ = s.at(e.Path, func(at dirEntry) (err error) { now.Stored, err = r.storeFile(at, now); return err }) // without contents, the stamp still detects an edit
	}
	if running != nil {
		running.bases[e.Path] = now
	}
	return now
}

// markSettled tells a running command's sandbox which changes are no longer held, so that it
// sees the host's files again.
func (s *Store) markSettled(r *record, steps []*step) {
	for _, step := range steps {
		if running := s.running[r.dir]; running != nil && step.entry.State != Held {
			running.settled[step.entry.Path] = true
		}
	}
	if len(r.held) == 0 {
		r.Shown, r.Stale = false, false
	}
	r.putHeader()
}

// Discard drops held changes.
func (s *Store) Discard(which Selection) (Result, error) {
	s.Lock()
	defer s.Unlock()
	r, entries, err := s.findHeld(which)
	if err != nil {
		return Result{}, err
	}
	defer s.release(r)
	var steps []*step
	for _, e := range entries {
		if steps = append(steps, &step{entry: e}); !which.DryRun {
			e.State = Discarded
			r.put(e)
		}
	}
	s.markSettled(r, steps)
	return resultOf(r, steps), r.commit()
}

// A Landing is a held change that may be applied without asking the user.
type Landing struct {
	Path Name
	// Merged, if not nil, is written over the version Onto, in place of what is held.
	Merged []byte
	Onto   Version
	// Rest, unless it is empty, says why the rest of the change stays held.
	Rest string
}

// Land applies landings, and replaces the reasons of the held changes that are in reasons.
func (c *Recording) Land(landings []Landing, reasons map[Name]string) {
	s := c.store
	s.Lock()
	defer s.Unlock()
	r := c.record
	for name, reason := range reasons {
		if e := r.held[name]; e != nil {
			e.Reason = reason
			r.put(e)
		}
	}
	var entries []*Entry
	byPath := map[Name]Landing{}
	for _, landing := range landings {
		if e := r.held[landing.Path]; e != nil {
			entries, byPath[e.Path] = append(entries, e), landing
		}
	}
	steps := r.stepsToApply(entries)
	for _, step := range steps {
		if landing := byPath[step.entry.Path]; landing.Merged != nil {
			step.from, step.content, step.holdReason = landing.Onto, landing.Merged, landing.Rest
			step.to.Mode = cmp.Or(landing.Onto.Mode, step.to.Mode)
		}
	}
	if len(steps) == 0 {
		return
	}
	result, err := s.apply(r, steps)
	c.fail(err)
	for _, skipped := range result.Skipped {
		if e := r.held[skipped.Path]; e != nil {
			e.Reason = "it could not be written: " + skipped.Reason
			r.put(e)
		}
	}
}
