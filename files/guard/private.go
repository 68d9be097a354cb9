package guard

import (
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/project"
)

// choosePrivate leaves out each private folder that would stand in for a
// protected path. The key needs no trust, so it must not be able to.
func (g *Guard) choosePrivate(t tree) (notices []*api.Notice) {
	for _, dir := range g.cmd.Files.Private {
		if why := g.refusePrivate(dir, t); why != "" {
			notices = append(notices, &api.Notice{
				Text: "files.private: " + shown(dir) + " stays on the host, since " + why,
				Hint: "name a folder that holds only what commands make, such as node_modules", Urgent: true,
			})
		} else {
			g.Private = append(g.Private, dir)
		}
	}
	return notices
}

func (g *Guard) refusePrivate(dir string, t tree) (why string) {
	if turns := project.Trace(g.cmd.Root, dir).Turns; len(turns) > 0 {
		return shown(turns[0]) + " is a symlink"
	}
	// Nothing in there is safe to run on the host, so a copy apart only helps.
	if slices.Contains(strings.Split(dir, "/"), protect.Packages) {
		return ""
	}
	protected := slices.Clone(t.named)
	for _, found := range g.Rules.GetProtected() {
		protected = append(protected, found.GetPath())
	}
	for _, rel := range protected {
		if covered(rel, dir) || covered(dir, rel) {
			return shown(rel) + " is protected"
		}
	}
	return ""
}
