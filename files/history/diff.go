package history

import (
	"errors"
	"fmt"
	"strings"

	"github.com/fend-dev/fend/files/diff"
	"github.com/fend-dev/fend/internal/safetext"
)

// Diff calls emit with each entry's change, as lines that are safe to show.
func (s *Set) Diff(emit func(text string) error) error {
	for _, e := range s.Entries {
		var text strings.Builder
		remark := func(format string, args ...any) { fmt.Fprintf(&text, `\ `+format+"\n", args...) }
		side := func(v Version) (diff.Side, bool) {
			content, err := s.Read(e.Path, v)
			return diff.Side{Mode: v.FileMode(), Content: content, Missing: !v.Exists(), TooLarge: errors.Is(err, ErrTooLarge)}, err == nil || errors.Is(err, ErrTooLarge)
		}
		before, hasBefore := side(e.Before)
		after, hasAfter := side(e.After)
		name := safetext.Line(string(e.Path), maxPath)
		remark("%s is %s", name, strings.TrimSuffix(string(e.State)+": "+safetext.Line(e.Reason, 400), ": "))
		if e.Tokens != 0 {
			before.Content = e.Tokens.Strip(before.Content) // as the command saw it
		}
		if !hasBefore {
			remark("Its earlier contents were not saved, and are shown as empty")
		}
		if !hasAfter {
			remark("What the command left there is gone, and is shown as empty")
		}
		if err := diff.Write(&text, string(e.Path), before, after); err != nil {
			return err
		}
		if err := emit(text.String()); err != nil {
			return err
		}
	}
	return nil
}
