package history

import (
	"cmp"
	"maps"
	"slices"
)

// summaryFiles is how many files a [Summary] names.
const summaryFiles = 8

// A Summary is a short form of a command's changes, for a menu.
type Summary struct {
	Header
	Running bool
	// These count the changes in each state. All but Held are 0 while the command runs.
	Held, Applied, Undone, Discarded int
	// First has some of the held changes if there are any, and else some of the applied ones.
	First []Entry
}

// Summaries returns, newest first, up to limit commands that have held changes,
// and up to limit others that can be undone. It reads a record once, until that changes.
func (s *Store) Summaries(limit int) (list []Summary) {
	s.Lock()
	defer s.Unlock()
	dirs := s.folders()
	maps.DeleteFunc(s.summaries, func(dir string, _ Summary) bool { return !slices.Contains(dirs, dir) })
	var held, applied int
	for _, dir := range dirs {
		holds := hasHeld(dir)
		if holds && held == limit || !holds && (applied == limit || s.running[dir] != nil) {
			continue
		}
		summary := s.summary(dir)
		switch {
		case summary.Held > 0:
			held++
		case summary.Applied > 0:
			applied++
		default:
			continue
		}
		list = append(list, summary)
	}
	return list
}

// AllSummaries returns every command that has changed files or may be about to, newest first.
func (s *Store) AllSummaries() (list []Summary) {
	for _, dir := range s.folders() {
		s.Lock() // for one at a time, since a running command waits meanwhile
		summary := s.summary(dir)
		s.Unlock()
		if summary.Running || summary.Held+summary.Applied+summary.Undone+summary.Discarded > 0 {
			list = append(list, summary)
		}
	}
	return list
}

func (s *Store) summary(dir string) Summary {
	summary, known := s.summaries[dir]
	if !known {
		summary = s.summarize(dir)
		s.summaries[dir] = summary
	}
	return summary
}

// summarize reads a record without repairing it, and never touches the project's folder.
func (s *Store) summarize(dir string) Summary {
	var r *record
	if running := s.running[dir]; running != nil {
		r = running.record
	} else if r, _ = readRecord(dir); r == nil {
		return Summary{} // `fend changes` says why
	}
	summary := Summary{Header: r.Header, Running: s.running[dir] != nil, Held: len(r.held)}
	var applied []*Entry
	if !summary.Running {
		applied = slices.DeleteFunc(slices.Collect(maps.Values(r.applied)), func(e *Entry) bool { return !e.isVisible() })
		counts := map[State]int{}
		for _, e := range r.entries {
			if e.isVisible() {
				counts[e.State]++
			}
		}
		summary.Undone, summary.Discarded = counts[Undone], counts[Discarded]
	}
	summary.Applied = len(applied)
	listed := applied
	if summary.Held > 0 {
		listed = slices.Collect(maps.Values(r.held))
	}
	slices.SortFunc(listed, func(a, b *Entry) int { return cmp.Compare(a.Path, b.Path) })
	for _, e := range listed[:min(len(listed), summaryFiles)] {
		summary.First = append(summary.First, *e)
	}
	return summary
}

// invalidateSummaryOnCommit makes each commit of r drop its cached summary. A running
// command with no held changes is skipped, since a build commits thousands of times.
func (s *Store) invalidateSummaryOnCommit(r *record) {
	r.onCommit = func() {
		if r.Ended || r.hasHeldMarker || len(r.held) > 0 {
			delete(s.summaries, r.dir)
			s.keeper.notifyChanged()
		}
	}
}

func (k *Keeper) notifyChanged() {
	if k.Changed != nil {
		k.Changed()
	}
}
