package guard

import (
	"slices"
	"strings"

	"github.com/fend-dev/fend/files/protect"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/project"
)

// choosePrivate accepts the folders of files.private, except any that would hide a protected
// path. A project can set that key without the user's approval, so it must not weaken the
// protection.
func (g *Guard) choosePrivate(t scanResult) (notices []facts.Fact) {
	for _, dir := range g.cmd.Files.Private {
		if refusal := g.refusePrivate(dir, t); refusal != nil {
			notices = append(notices, refusal)
		} else {
			g.Private = append(g.Private, dir)
		}
	}
	return notices
}

func (g *Guard) refusePrivate(dir string, t scanResult) facts.Fact {
	if turns := project.Trace(g.cmd.Root, dir).Turns; len(turns) > 0 {
		return facts.PrivateFolderRefused{Dir: dir, Symlink: turns[0]}
	}
	// Nothing in node_modules is safe to run on the host anyway, so keeping it private is harmless.
	if slices.Contains(strings.Split(dir, "/"), protect.Packages) {
		return nil
	}
	protected := slices.Clone(t.protectedPaths)
	for _, found := range g.Rules.GetProtected() {
		protected = append(protected, found.GetPath())
	}
	for _, rel := range protected {
		if isWithin(rel, dir) || isWithin(dir, rel) {
			return facts.PrivateFolderRefused{Dir: dir, Protected: rel}
		}
	}
	return nil
}
