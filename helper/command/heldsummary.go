package command

import (
	"path"
	"slices"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/files/landing"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/facts"
)

func (c *runClient) tellHeld(root string, set *history.Set) {
	if held := set.Held(); len(held) > 0 {
		summary := facts.ChangesHeld{Command: set.Command, Changes: summarizeHeld(held)}
		c.send(&api.RunResponse{Response: &api.RunResponse_Held{Held: &api.Held{Id: set.ID, Project: root, Summary: summary.Message().Text}}})
	}
}

// summarizeHeld has a line for each change, with a new or deleted folder standing for
// all that is in it. The protected paths come first, so that no flood of others hides them.
func summarizeHeld(held []history.Entry) (changes []facts.HeldChange) {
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
	for _, l := range lines {
		changes = append(changes, facts.HeldChange{Change: l.Change(), Path: string(l.Path), Reason: l.Reason, Folder: l.IsFolder(), Files: l.files})
	}
	return changes
}
