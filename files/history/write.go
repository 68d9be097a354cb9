package history

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/files/protect"
)

// A Result is what an apply, a discard or an undo has done, or would do.
type Result struct {
	Header
	// Done has the entries that were acted on, and Skipped the others, each with its reason.
	Done, Skipped []Entry
	// UndoID is the id of an undo's own record.
	UndoID string
}

// A step turns one path from one of an entry's versions into the other.
type step struct {
	entry    *Entry
	from, to Version
	// content, if not nil, stands in for the stored contents of to.
	content []byte
	// holdReason, if set, says why the rest of the entry stays held after a partial merge.
	holdReason string
	err        error
}

// order sorts the steps so that each can succeed: delete files, create folders (parents
// first), move, delete folders (children first), and write files.
func (a *step) order(b *step) int {
	phase := func(s *step) int {
		switch {
		case s.entry.From != "":
			return 2
		case s.to.IsFolder():
			return 1
		case !s.to.Exists() && !s.from.IsFolder():
			return 0
		case !s.to.Exists():
			return 3
		}
		return 4
	}
	switch first := phase(a); {
	case first != phase(b):
		return first - phase(b)
	case first == 1:
		return cmp.Compare(a.entry.Path, b.entry.Path)
	case first == 3:
		return cmp.Compare(b.entry.Path, a.entry.Path)
	}
	// Newest first: a file with two hard links may have been changed through both.
	return b.entry.N - a.entry.N
}

// A writer carries out steps in the project's folder. It saves each file to the record undo
// before it replaces it, so that a crash loses no contents.
type writer struct {
	tree Tree
	// source has the contents of the steps' versions.
	source, undo *record
	// links has one restored path for each inode that had several hard links.
	links map[uint64]Name
	refs  refReader
}

func (w *writer) run(steps []*step) {
	steps = w.withoutDatabases(steps)
	slices.SortFunc(steps, (*step).order)
	for _, s := range steps {
		if s.entry.From == "" {
			_ = w.tree.at(s.entry.Path, func(at dirEntry) error { _, err := w.save(at, s); return err }) // the step reports the same error when it runs
		}
	}
	if err := w.undo.sync(); err != nil {
		for _, s := range steps {
			s.err = fmt.Errorf("it could not be saved first: %s", describe(err))
		}
		return
	}
	// A step may have to wait for a later one, as where a folder takes the place of a file.
	for left := steps; len(left) > 0; {
		var failed []*step
		for _, s := range left {
			if s.err = w.perform(s); s.err != nil {
				failed = append(failed, s)
			}
		}
		if len(failed) == len(left) {
			break
		}
		left = failed
	}
}

// errDone says that the file is as the step would leave it.
var errDone = errors.New("nothing is left to do")

// check fails unless the file is as the step expects.
func (w *writer) check(at dirEntry, s *step) (now Version, err error) {
	if now, err = at.version(); err == nil && s.entry.Ref != nil {
		err = w.checkRef(s, now)
	}
	switch {
	case err != nil:
	case !w.source.matchesVersion(at, now, s.from):
		if err = errChanged; w.hasResult(at, now, s) {
			err = errDone
		}
	case !s.to.available() && s.content == nil:
		err = errNotSaved
	}
	return now, err
}

func (w *writer) hasResult(at dirEntry, now Version, s *step) bool {
	if s.content != nil {
		current, err := readAll(at.contents(now.Stamp))
		return err == nil && now.Mode == s.to.Mode && bytes.Equal(current, s.content)
	}
	return now.sameMode(s.to.Stamp) && now.Size == s.to.Size && w.source.sameContents(at, now, s.to)
}

// save returns the entry of w.undo that has the file as it is now.
func (w *writer) save(at dirEntry, s *step) (*Entry, error) {
	now, err := w.check(at, s)
	if err == nil && s.entry.Git {
		err = w.checkCommits(s)
	}
	if err != nil {
		return nil, err
	}
	e := w.undo.applied[s.entry.Path]
	if e != nil && e.After.Stamp == now.Stamp {
		return e, nil
	}
	if w.source == w.undo && s.from.Stored != nil {
		now.Stored = s.from.Stored
	} else if now.hasContents() {
		if now.Stored, err = w.undo.storeFile(at, now); err != nil {
			return nil, fmt.Errorf("it could not be saved first: %s", describe(err))
		}
	}
	e = &Entry{Path: s.entry.Path, State: Applied, Git: s.entry.Git, Before: now, After: Version{Stamp: now.Stamp}, Pending: true, Repeated: e != nil}
	w.undo.put(e)
	return e, nil
}

func (w *writer) perform(s *step) error {
	if s.entry.From != "" {
		err := w.tree.move(s.entry.Path, s.entry.From)
		if err == nil {
			w.undo.put(&Entry{Path: s.entry.From, From: s.entry.Path, State: Applied})
		}
		return err
	}
	var saved *Entry
	err := w.tree.at(s.entry.Path, func(at dirEntry) (err error) {
		if saved, err = w.save(at, s); err != nil {
			return err
		}
		if err := w.undo.commit(); err != nil {
			return err
		}
		return w.replace(at, s, saved.After.Stamp)
	})
	if errors.Is(err, errDone) || errors.Is(err, errNoFolder) && !s.to.Exists() {
		return nil
	}
	if saved == nil {
		return err
	}
	if first, linked := w.links[s.to.Inode]; err == nil && linked && w.tree.version(first).Stamp == w.tree.version(s.entry.Path).Stamp {
		_ = w.tree.link(first, s.entry.Path) // on failure it stays a copy
	} else if err == nil && s.to.Inode != 0 {
		w.links[s.to.Inode] = s.entry.Path
	}
	saved.After, saved.Pending = Version{Stamp: w.tree.version(s.entry.Path).Stamp}, false
	w.undo.put(saved)
	return err
}

func (w *writer) replace(at dirEntry, s *step, saved Stamp) error {
	now, err := at.version()
	if err != nil || now.Stamp != saved {
		return errChanged
	}
	to, contents := s.to, io.Reader(bytes.NewReader(s.content))
	if s.content != nil {
		to.Size = int64(len(s.content))
	} else if to.hasContents() {
		stored, err := openStored(w.source.dir, to)
		if err != nil {
			return err
		}
		defer stored.Close()
		contents = stored
	}
	return at.replace(now, to, contents)
}

// predict gives each step the error that [writer.run] would, as far as that can be told without writing.
func (w *writer) predict(steps []*step) {
	steps = w.withoutDatabases(steps)
	slices.SortFunc(steps, (*step).order)
	// after has the paths that earlier steps would have changed, by their folded names.
	after := map[string]*step{}
	for _, s := range steps {
		name := s.entry.Path
		earlier, parent := after[protect.Fold(string(name))], after[protect.Fold(path.Dir(string(name)))]
		s.err = w.tree.at(name, func(at dirEntry) error { _, err := w.check(at, s); return err })
		switch {
		case s.entry.From != "", errors.Is(s.err, errDone), errors.Is(s.err, errNoFolder) && !s.to.Exists():
			s.err = nil
		case earlier != nil && earlier.to.Stamp == s.from.Stamp, parent != nil && !parent.from.IsFolder() && !s.from.Exists():
			if s.err = nil; !s.to.available() && s.content == nil {
				s.err = errNotSaved
			}
		}
		if s.err == nil {
			after[protect.Fold(string(name))] = s
		}
	}
}

// resultOf sorts the steps' entries by path.
func resultOf(r *record, steps []*step) Result {
	result := Result{Header: r.Header}
	for _, s := range steps {
		switch e := *s.entry; {
		case e.From != "":
		case s.err == nil:
			result.Done = append(result.Done, e)
		default:
			e.Reason = describe(s.err)
			result.Skipped = append(result.Skipped, e)
		}
	}
	for _, entries := range [][]Entry{result.Done, result.Skipped} {
		slices.SortStableFunc(entries, func(a, b Entry) int { return strings.Compare(string(a.Path), string(b.Path)) })
	}
	result.Done = groupGitFiles(result.Done)
	return result
}
