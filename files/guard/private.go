package guard

import (
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/project"
)

// choosePrivate accepts the folders of files.private, except any that would hide a protected
// path. A project can set that key without the user's approval, so it must not weaken the
// protection.
func (g *Guard) choosePrivate(t scanResult) (notices []*api.Notice) {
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

func (g *Guard) refusePrivate(dir string, t scanResult) (why string) {
	if turns := project.Trace(g.cmd.Root, dir).Turns; len(turns) > 0 {
		return shown(turns[0]) + " is a symlink"
	}
	// Nothing in node_modules is safe to run on the host anyway, so keeping it private is harmless.
	if slices.Contains(strings.Split(dir, "/"), protect.Packages) {
		return ""
	}
	protected := slices.Clone(t.protectedPaths)
	for _, found := range g.Rules.GetProtected() {
		protected = append(protected, found.GetPath())
	}
	for _, rel := range protected {
		if isWithin(rel, dir) || isWithin(dir, rel) {
			return shown(rel) + " is protected"
		}
	}
	return ""
}
