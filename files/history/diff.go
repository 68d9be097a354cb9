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
		name := safetext.Line(string(e.Path), maxPath)
		fmt.Fprintf(&text, "\\ %s is %s\n", name, strings.TrimSuffix(string(e.State)+": "+safetext.Line(e.Reason, 400), ": "))
		before, after, missing := s.sides(e)
		for _, remark := range missing {
			fmt.Fprintf(&text, "\\ %s\n", remark)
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

// sides returns an entry's versions, and a remark for each whose contents cannot be read.
func (s *Set) sides(e Entry) (before, after diff.Side, missing []string) {
	side := func(v Version, remark string) diff.Side {
		content, err := s.Read(e.Path, v)
		if err != nil && !errors.Is(err, ErrTooLarge) {
			missing = append(missing, remark)
		}
		return diff.Side{Mode: v.FileMode(), Content: content, Missing: !v.Exists(), TooLarge: errors.Is(err, ErrTooLarge)}
	}
	before = side(e.Before, "Its earlier contents were not saved, and are shown as empty")
	after = side(e.After, "What the command left there is gone, and is shown as empty")
	if e.Tokens != 0 {
		before.Content = e.Tokens.Strip(before.Content) // as the command saw it
	}
	return before, after, missing
}

// Excerpt returns an entry's diff, cut to at most lines lines and size bytes.
func (r *Review) Excerpt(e Entry, lines, size int) diff.Excerpt {
	before, after, missing := r.sides(e)
	// With a version missing, the diff would show the whole file as added or deleted. Show
	// that only if the user is about to apply or undo the entry.
	if len(missing) > 0 && !r.IsReady(e) {
		return diff.Excerpt{Remarks: []string{"there is no diff, since one of the file's versions is no longer kept"}}
	}
	excerpt := diff.ExcerptOf(before, after, lines, size)
	excerpt.Remarks, excerpt.Partial = append(excerpt.Remarks, missing...), excerpt.Partial || len(missing) > 0
	if e.Tokens != 0 {
		excerpt.Remarks = append(excerpt.Remarks, "any tokens in this file are not shown, and are kept")
	}
	return excerpt
}
