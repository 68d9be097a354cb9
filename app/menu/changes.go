package menu

import (
	"fmt"
	"slices"

	"github.com/fend-dev/fend/api"
)

// How many of each a menu lists.
const (
	maxHeld   = 10
	maxRecent = 5
	maxFiles  = 8
)

// heldItem gathers every project's held changes at the top level.
func heldItem(s State) Item {
	var items []Item
	names := Names(s.Overview)
	for _, p := range s.Overview.GetProjects() {
		for _, item := range heldItems(p) {
			item.Key, item.Title = root(p)+" "+item.Key, names[root(p)]+": "+item.Title
			items = append(items, item)
		}
	}
	return submenu("held", fmt.Sprintf("Held Changes (%d)", len(items)), bounded(items, maxHeld, func(item Item) Item { return item }))
}

// heldItems offers no Apply, because the user should see the diff first and a menu cannot show one.
func heldItems(p *api.Project) []Item {
	return bounded(p.GetHeld(), maxHeld, func(summary *api.ChangeSummary) Item {
		return changesItem(p, summary, "Review and Apply…", "Discard", Discard)
	})
}

func recentItems(p *api.Project) []Item {
	return bounded(p.GetRecent(), maxRecent, func(summary *api.ChangeSummary) Item {
		return changesItem(p, summary, "Show Diff and Hosts…", "Undo", Undo)
	})
}

// changesItem puts the actions above the files, so that they stay in place while a running command adds files.
func changesItem(p *api.Project, summary *api.ChangeSummary, show, act string, verb Verb) Item {
	changes := summary.GetChanges()
	files := bounded(changes.GetFiles()[:min(len(changes.GetFiles()), maxFiles)], maxFiles, func(file *api.ChangedFile) Item {
		path := string(file.GetPath())
		if file.GetFolder() {
			path += "/"
		}
		return label("file "+path, line(file.GetChange(), maxName)+" "+tail(path, maxHost))
	})
	if more := int(summary.GetCount()) - len(files); more > 0 {
		files = append(files, label("more", fmt.Sprintf("and %d more", more)))
	}
	title := line(changes.GetCommand(), maxHost) + " — " + count(int(summary.GetCount()), "change", "changes")
	return submenu("changes "+changes.GetId(), title, slices.Concat([]Item{
		command(show, Action{Verb: ShowChanges, Project: root(p), Object: changes.GetId()}),
		command(act, Action{Verb: verb, Project: root(p), Object: changes.GetId()}),
		separator,
	}, files))
}
