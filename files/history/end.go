package history

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"
	"time"

	"github.com/fend-dev/fend/internal/panics"
)

// summingTime bounds the reading of what a command has left, during which no other can change a file.
const summingTime = time.Second

// maxReportDelay is the longest that a change can go unreported while the sandbox and the
// helper both run.
const maxReportDelay = 5 * time.Second

// Set returns what the command has done so far, or nil if it has done nothing.
func (c *Recording) Set() *Set {
	c.store.Lock()
	defer c.store.Unlock()
	if c.record == nil {
		return nil
	}
	return c.store.snapshot(c.record)
}

// An Outcome is what a command has done, once it has ended.
type Outcome struct {
	// Set is nil if nothing was recorded.
	*Set
	// Incomplete says why some of it cannot be undone.
	Incomplete string
	// LostHeld says that some held change could not be stored.
	LostHeld bool
}

// End ends the recording. lost says that the sandbox may not have reported every change.
// Checksums and pruning continue in the background, with the store locked.
func (c *Recording) End(lost bool) Outcome {
	s := c.store
	s.Lock()
	unlock := s.Unlock
	defer func() { unlock() }()
	c.ended = true
	r := c.record
	if r == nil {
		return Outcome{Incomplete: c.header.Incomplete, LostHeld: c.lostHeld}
	}
	c.dropIncoming()
	if lost {
		s.recoverEnd(r, c.lastReport, time.Now())
	}
	r.Ended = true
	r.putHeader()
	finish := r.commit
	if len(r.held) > 0 {
		finish = r.sync
	}
	if err := finish(); err != nil {
		c.fail(err)
		c.lostHeld = c.lostHeld || len(r.held) > 0
	}
	delete(s.running, r.dir)
	outcome := Outcome{Set: s.snapshot(r), Incomplete: r.Incomplete, LostHeld: c.lostHeld}
	unlock = func() {}
	go panics.Catch(func() error { //nolint:errcheck // the next command tries again
		defer s.Unlock()
		s.addSums(r)
		r.close()
		if s.supersede(r); c.nested {
			return nil
		}
		return s.prune(c.header.Time)
	})
	return outcome
}

// recoverEnd records the final state of the files that a command was changing when its
// sandbox or the helper was killed. A file whose ctime is near neither lastReport nor killed
// was changed by somebody else, and is left out.
func (s *Store) recoverEnd(r *record, lastReport, killed time.Time) {
	folders := map[Name]bool{}
	for _, e := range r.applied {
		now, changed := s.version(e.Path), s.changeTime(e.Path)
		recent := changed.Sub(lastReport).Abs() < maxReportDelay || killed.Sub(changed) < maxReportDelay
		deleted := !now.Exists() && e.Before.Stamp == e.After.Stamp
		if now.Stamp != e.After.Stamp && (e.Pending || deleted || recent && now.hasContents()) && !changed.After(killed) {
			e.After, e.Pending = Version{Stamp: now.Stamp}, false
			r.put(e)
		}
		folders[Name(path.Dir(string(e.Path)))] = true
	}
	for dir := range folders {
		s.removeTemporaries(dir)
	}
	r.Ended = true
	r.putHeader()
}

// addSums notes the contents that the command has left, so that a file which is
// only touched later can still be undone. It drops what was rewritten unchanged, and what
// git did without losing anything.
func (s *Store) addSums(r *record) {
	deadline := time.Now().Add(summingTime)
	for _, e := range r.sorted() {
		if e.State != Applied || e.From != "" || e.Lost || e.After.Sum != "" {
			continue
		}
		// If the size and time are unchanged, only the checksum can show that the file changed.
		needed := e.Before.Stamp == e.After.Stamp && e.Before.Stored != nil
		if e.After.hasContents() && (needed || e.After.Size <= maxSummed && time.Now().Before(deadline)) {
			_ = s.at(e.Path, func(at dirEntry) error {
				if now, err := at.version(); err == nil && now.sameMode(e.After.Stamp) && now.Size == e.After.Size && now.Modified == e.After.Modified {
					e.After.Sum = sumOf(at.contents(now.Stamp))
				}
				return nil
			}) // without a sum, its stamp must match
		}
		alike := e.Before.sameMode(e.After.Stamp) && e.Before.Size == e.After.Size
		switch {
		case alike && (!e.After.hasContents() || e.After.Sum != "" && e.After.Sum == r.sum(e.Before)):
			e.State = ""
			r.discard(e.Before)
			r.put(e)
		case e.After.Sum != "":
			r.put(e)
		}
	}
	s.keepGitLosses(r)
	r.Summed = true
	r.putHeader()
	_ = r.commit() // on failure, the next reader computes the sums again
	if len(r.entries) == 0 {
		r.close()
		_ = os.RemoveAll(r.dir) // on failure, it expires like any record
	}
}

// supersede discards an earlier command's held changes if the latest command holds the same
// ones. Otherwise every install of a project with husky would add to the list.
func (s *Store) supersede(latest *record) {
	if len(latest.held) == 0 {
		return
	}
	_ = s.each(func(dir string) bool { return dir < latest.dir && s.running[dir] == nil && hasHeld(dir) }, func(r *record) bool {
		for name, e := range r.held {
			if later := latest.held[name]; later == nil || !later.After.sameMode(e.After.Stamp) || latest.sum(later.After) != r.sum(e.After) {
				return true // discard all or none, since the changes may depend on each other
			}
		}
		for _, e := range r.held {
			e.State, e.Reason = Discarded, "a later command, "+latest.ID+", holds the same change"
			r.put(e)
		}
		_ = r.commit() // on failure, the changes are only listed twice
		return true
	})
}

// describe returns a cause without the paths that package os adds, which are fend's own.
func describe(err error) string {
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return "the disk is full"
	}
	if errors.Is(err, syscall.ENOTEMPTY) {
		return "the folder has other files in it"
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return failure.Err.Error()
	}
	return err.Error()
}
