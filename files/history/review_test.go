package history

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"
)

func (s testProject) review(id string, part State) *Review {
	s.t.Helper()
	review, err := s.Review(id, part)
	check(s.t, err)
	return review
}

func TestADigestBindsApplyAndDiscardToWhatWasShown(t *testing.T) {
	for name, slip := range map[string]func(testProject, *Recording){
		"other contents":  func(s testProject, c *Recording) { s.send(c, heldFileOf("hook", plainFile, "evil")) },
		"another mode":    func(s testProject, c *Recording) { s.send(c, heldFileOf("hook", plainFile|0o111, "good")) },
		"a further file":  func(s testProject, c *Recording) { s.send(c, heldFileOf("more", plainFile, "evil")) },
		"the user's edit": func(s testProject, _ *Recording) { s.write("hook", "mine") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newTestProject(t)
			c := s.Begin("install", plainRules{}, nil)
			s.send(c, heldFileOf("hook", plainFile, "good"))
			id := c.Set().ID
			which := Selection{ID: id, Digest: s.review(id, "").Digest}
			slip(s, c)
			_, err := s.Show(id) // another client's look clears the mark that guards the terminal
			check(t, err)
			for _, act := range []func(Selection) (Result, error){s.Apply, s.Discard} {
				if result, err := act(which); !errors.Is(err, ErrNotAsReviewed) {
					t.Fatalf("got %+v, %v", result, err)
				}
			}
			which.Digest = s.review(id, "").Digest
			s.change(c, "log", "what lands meanwhile is no part of it")
			_, err = s.Apply(which)
			check(t, err)
		})
	}
}

func TestAReviewIsNoLookForTheTerminal(t *testing.T) {
	s := newTestProject(t)
	c := s.Begin("install", plainRules{}, nil)
	s.send(c, heldFileOf("hook", plainFile, "good"))
	set, err := s.Show("")
	check(t, err)
	s.send(c, heldFileOf("hook", plainFile, "evil"))
	s.review(set.ID, "")
	if _, err := s.Apply(Selection{}); err == nil {
		t.Error("a change that the terminal has not shown was applied")
	}
}

func TestOnlyTheChosenEntriesLand(t *testing.T) {
	s := newTestProject(t)
	s.write("was", "a file")
	c := s.Begin("install", plainRules{}, nil)
	for _, folder := range []string{"new", "was"} {
		s.send(c, heldFileOf(folder, unix.S_IFDIR|0o755, ""))
		s.send(c, heldFileOf(folder+"/a", plainFile, "a"))
		s.send(c, heldFileOf(folder+"/b", plainFile, "b"))
	}
	id := c.End(false).ID
	apply := func(name Name) error {
		review := s.review(id, Held)
		which := Selection{ID: id, Digest: review.Digest}
		for _, e := range review.Entries {
			if e.Path == name {
				which.Entries = append(which.Entries, e.N)
			}
		}
		_, err := s.Apply(which)
		return err
	}
	check(t, apply("new/a"))
	s.has("new/a", "a")
	s.has("new/b", "")
	if apply("was/a") == nil {
		t.Error("a file was replaced by a folder that nobody chose")
	}
	s.has("was", "a file")
}

func TestADigestBindsUndoToTheFilesAndTheHead(t *testing.T) {
	s := newTestProject(t)
	s.write("a", "old")
	s.write("b", "old")
	c := s.Begin("build", plainRules{}, nil)
	s.change(c, "a", "new!")
	s.change(c, "b", "new!")
	id := c.End(false).ID
	for _, meanwhile := range []func(){
		func() { s.write("b", "my edit") },
		func() { s.Head = func() string { return "1234567890" } },
	} {
		digest := s.review(id, "").Digest
		meanwhile()
		if _, _, err := s.Undo(Selection{ID: id, Digest: digest}, true); !errors.Is(err, ErrNotAsReviewed) {
			t.Fatalf("got %v", err)
		}
	}
	review := s.review(id, "")
	if review.HeadMoved == "" || !review.IsReady(review.Entries[0]) || review.Skipped[review.Entries[1].N] != errChanged.Error() {
		t.Errorf("got %+v", review)
	}
	_, _, err := s.Undo(Selection{ID: id, Digest: review.Digest}, true)
	check(t, err)
	s.has("a", "old")
	s.has("b", "my edit")
}
