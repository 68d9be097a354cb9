package command

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/files/landing"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/safetext"
)

func (c *runClient) tellHeld(root string, set *history.Set) {
	if held := set.Held(); len(held) > 0 {
		c.send(&api.RunResponse{Response: &api.RunResponse_Held{Held: &api.Held{Id: set.ID, Project: root, Summary: summarizeHeld(set.Command, held)}}})
	}
}

// summarizeHeld has a line for each change, with a new or deleted folder standing for
// all that is in it. The protected paths come first, so that no flood of others hides them.
func summarizeHeld(command string, held []history.Entry) string {
	type line struct {
		history.Entry
		files int
	}
	var lines []*line
	folders := map[string]*line{}
	for _, e := range held {
		outer := folders[path.Dir(string(e.Path))]
		if outer == nil || outer.Reason == protect.ByInstall && e.Reason != protect.ByInstall && e.Reason != landing.Dependent {
			outer = &line{Entry: e}
			lines = append(lines, outer)
		} else if !e.IsFolder() {
			outer.files++
		}
		if e.IsFolder() && e.Change() != "modified" {
			folders[string(e.Path)] = outer
		}
	}
	rank := func(l *line) int { return slices.Index([]string{protect.ByInstall, landing.Dependent}, l.Reason) }
	slices.SortStableFunc(lines, func(a, b *line) int { return rank(a) - rank(b) })
	var text strings.Builder
	fmt.Fprintf(&text, "held back these changes by `%s`:", safetext.Line(command, 60))
	for i, l := range lines[:min(len(lines), maxHeldLines)] {
		name := safetext.Line(string(l.Path), 100)
		if l.IsFolder() {
			name += "/"
		}
		if l.files > 1 {
			name += fmt.Sprintf(" with %d files", l.files)
		}
		if fmt.Fprintf(&text, "\n  %-8s %s", l.Change(), name); i == 0 || lines[i-1].Reason != l.Reason {
			text.WriteString(": " + safetext.Line(l.Reason, 200))
		}
	}
	if more := len(lines) - maxHeldLines; more > 0 {
		fmt.Fprintf(&text, "\n  and %d more", more)
	}
	return text.String()
}
