package session

import (
	"slices"

	"github.com/fend-dev/fend/internal/facts"
)

const (
	maxSummaryLines = 100
	maxFailureLines = 3
	maxNotes        = 10
)

// Blocked counts the blocked calls with the same host, port, package and reason. Process and
// Address are those of the first.
type Blocked struct {
	Decision
	Count int
}

// A Summary lists what a command was refused.
type Summary struct {
	// Blocked has a line for each host, port, package and reason, in the order they came.
	Blocked []Blocked
	// Notes holds the first few refused requests, missing tokens and limits that were reached, each once.
	Notes []facts.Fact
	// Omitted counts the calls that got no line, since there were 100 already.
	Omitted int
	// Failed holds the latest few hosts that were allowed and could not be reached,
	// for a reason that the program had no way to see.
	Failed []Decision
}

// noteOutcome keeps d if it failed, in place of what was known of its host and port.
func (s *Summary) noteOutcome(d Decision) {
	s.Failed = slices.DeleteFunc(s.Failed, func(old Decision) bool { return old.Host == d.Host && old.Port == d.Port })
	if d.Failure != "" {
		s.Failed = append(s.Failed[max(0, len(s.Failed)+1-maxFailureLines):], d)
	}
}

func (s *Summary) add(d Decision) {
	i := slices.IndexFunc(s.Blocked, func(b Blocked) bool {
		return b.Host == d.Host && b.Port == d.Port && b.Package == d.Package && b.Reason == d.Reason
	})
	switch {
	case i >= 0:
		s.Blocked[i].Count++
	case len(s.Blocked) < maxSummaryLines:
		s.Blocked = append(s.Blocked, Blocked{d, 1})
	default:
		s.Omitted++
	}
}

// addNote takes only a fact that can be compared with ==.
func (s *Summary) addNote(note facts.Fact) {
	if len(s.Notes) < maxNotes && !slices.Contains(s.Notes, note) {
		s.Notes = append(s.Notes, note)
	}
}
