package history

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// A Review is either the held changes of a command or all its others, with a prediction of
// what an apply or an undo would do.
type Review struct {
	// Set has only the entries of the part.
	*Set
	// Part is Held, or Applied for all the other entries.
	Part State
	// HeldCount and OtherCount are the sizes of the two parts.
	HeldCount, OtherCount int
	// Skipped says, by the entries' numbers, why some would be left alone.
	Skipped map[int]string
	// HeadMoved is what [Store.Undo] would say of git's HEAD.
	HeadMoved string
	// Digest changes with anything that would change the result. See [Selection].
	Digest string
}

// IsReady reports whether an apply or an undo would write the entry.
func (r *Review) IsReady(e Entry) bool { return e.State == r.Part && r.Skipped[e.N] == "" }

// Review returns one part of the command with the id. An empty part means its held changes
// if it has any. Unlike [Store.Show] it does not mark them as shown, since one client's view
// must not count as another's approval.
func (s *Store) Review(id string, part State) (*Review, error) {
	s.Lock()
	defer s.Unlock()
	r, err := s.find(id, "")
	if err != nil {
		return nil, err
	}
	defer s.release(r)
	if part == "" {
		if part = Applied; len(r.held) > 0 {
			part = Held
		}
	}
	review := &Review{Set: s.snapshot(r), Part: part, HeldCount: len(r.held), Skipped: map[int]string{}}
	review.OtherCount = len(review.Entries) - review.HeldCount
	review.Entries = slices.DeleteFunc(review.Entries, func(e Entry) bool { return (e.State == Held) != (part == Held) })
	p := s.plan(r, part)
	review.Digest, review.HeadMoved = p.digest(), p.HeadMoved
	for _, e := range review.Entries {
		if e.State == part {
			review.Skipped[e.N] = "undo does not cover a repository that the command made" // unless it has a step
		}
	}
	for _, step := range p.Steps {
		if review.Skipped[step.Entry.N] = step.Skipped; step.Skipped == "" {
			delete(review.Skipped, step.Entry.N)
		}
	}
	return review, nil
}

// A plan holds everything that decides the result of an apply or an undo of a whole part. It
// need not hold contents: stored contents are never overwritten, so an entry's location
// identifies them.
type plan struct {
	Record    string
	Part      State
	HeadMoved string
	Steps     []plannedStep
}

type plannedStep struct {
	Entry   *Entry
	Skipped string
}

func (s *Store) plan(r *record, part State) plan {
	p := plan{Record: r.dir, Part: part}
	var steps []*step
	if part == Held {
		steps = r.stepsToApply(slices.DeleteFunc(r.sorted(), func(e *Entry) bool { return e.State != Held }))
	} else {
		steps, p.HeadMoved = s.withGitFolders(r.stepsToUndo(Selection{})), r.headMoved(s.Head())
	}
	(&writer{tree: s.Tree, source: r}).predict(slices.Clone(steps))
	for _, step := range steps {
		planned := plannedStep{Entry: step.entry}
		if step.err != nil {
			planned.Skipped = describe(step.err)
		}
		p.Steps = append(p.Steps, planned)
	}
	return p
}

func (p plan) digest() string {
	sum := sha256.New()
	_ = json.NewEncoder(sum).Encode(p) // neither the types nor a hash can fail
	return hex.EncodeToString(sum.Sum(nil))
}

// ErrNotAsReviewed means that the changes, or the files that they would replace, are no longer those of a [Review].
var ErrNotAsReviewed = errors.New("nothing was done, since the changes or your files have changed since you looked")

// checkDigest fails if the changes are no longer those that the user reviewed. The caller
// holds the store's lock until it has acted.
func (s *Store) checkDigest(r *record, part State, digest string) error {
	if digest != "" && digest != s.plan(r, part).digest() {
		return hint.Wrap(ErrNotAsReviewed, "look at the diff again")
	}
	return nil
}

func (s Selection) hasEntry(e *Entry) bool {
	return len(s.Entries) == 0 || slices.Contains(s.Entries, e.N)
}

// checkChosen fails if the chosen entries need a change that was not chosen, other than the
// creation of a folder.
func (s Selection) checkChosen(steps []*step) error {
	for _, step := range steps {
		if e := step.entry; !s.hasEntry(e) && (e.Before.Exists() || !e.After.IsFolder()) {
			err := fmt.Errorf("nothing was applied, since a chosen file needs the change to %s", safetext.Line(string(e.Path), 200))
			return hint.Wrap(err, "choose that too")
		}
	}
	return nil
}
