// Package landing decides, once a command has ended, which of its held changes "land": are
// written to the host's folder without asking the user. Examples are an install's lockfile
// ([Install.Decide]) and the protected files that a git checkout wrote ([Command.Decide]).
package landing

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/manifest"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/files/protect"
)

// A Decision lists the changes to apply, and more specific reasons for some that stay held.
type Decision struct {
	Landings []history.Landing
	Reasons  map[history.Name]string
}

func (d *Decision) land(e history.Entry) {
	d.Landings = append(d.Landings, history.Landing{Path: e.Path})
}

func (d *Decision) hold(e history.Entry, reason string) {
	if d.Reasons == nil {
		d.Reasons = map[history.Name]string{}
	}
	d.Reasons[e.Path] = reason
}

// Dependent is the reason of a change that would have landed, had its folder not been held.
const Dependent = "it goes with a held change to its folder"

// An Install describes an install command.
type Install struct {
	// Dir is the folder that it ran in.
	Dir string
	// Ignored follows the ignore files on the host, which the install could not change.
	Ignored func(rel string, folder bool) bool
}

// Decide applies the lockfile and a manifest's dependency settings. Among the paths that git
// ignores, it also applies new files, and changes in well-known build folders.
func (in Install) Decide(set *history.Set) (d Decision) {
	held := set.Held()
	// locked has the folders in which the install has written a lockfile.
	locked := map[string]bool{}
	for _, e := range held {
		if dir, base := split(e.Path); manifest.IsLockfile(base) && e.After.IsRegular() {
			locked[dir] = true
		}
	}
	for _, e := range held {
		dir, base := split(e.Path)
		switch rel := string(e.Path); {
		case e.Reason != protect.ByInstall && e.Reason != Dependent:
		case e.Reason == Dependent:
			// This change was held only because its folder is new, so it lands if git ignores
			// the folder.
			if in.Ignored(dir, true) {
				d.land(e)
			}
		case isSecret(set, e, e.Before) || isSecret(set, e, e.After):
			d.hold(e, "an install may not change your secrets")
		case in.Ignored(rel, e.IsFolder()) && (in.isGenerated(e) || !e.Before.Exists() && (!mayBeSettings(base) || in.Ignored(dir, true))):
			d.land(e)
		case manifest.IsManifest(base) && e.After.IsRegular() && (e.Before.IsRegular() || !e.Before.Exists() && (dir == in.Dir || locked[dir])):
			d.decideManifest(set, e)
		case manifest.IsLockfile(base) && isPlainChange(e) && (e.After.Exists() || locked[dir] || manifest.IsDeletedWhenEmpty(base)) && set.Current(history.Name(dir)).IsFolder():
			d.land(e)
		}
	}
	d.dropBelowHeld(set, held)
	return d
}

// dropBelowHeld withdraws each landing that would also create a held folder, unless that is
// an ordinary new folder. Otherwise an install could replace .env with a folder by writing a
// file below it.
func (d *Decision) dropBelowHeld(set *history.Set, held []history.Entry) {
	lands, blocks := map[history.Name]bool{}, map[string]bool{}
	for _, landing := range d.Landings {
		lands[landing.Path] = true
	}
	for _, e := range held { // each folder comes before what it holds
		dir, base := split(e.Path)
		plain := !e.Before.Exists() && (e.Reason == protect.ByInstall || e.Reason == Dependent) && !mayBeSettings(base) && !isSecret(set, e, e.After)
		blocks[string(e.Path)] = blocks[dir] || e.After.IsFolder() && !e.Before.IsFolder() && !lands[e.Path] && !plain
	}
	d.Landings = slices.DeleteFunc(d.Landings, func(landing history.Landing) bool { return blocks[string(landing.Path)] })
}

func split(name history.Name) (dir, base string) {
	return path.Dir(string(name)), path.Base(string(name))
}

func isSecret(set *history.Set, e history.Entry, v history.Version) bool {
	return v.Exists() && (!v.IsFolder() || !e.Before.IsFolder()) && protect.IsSecret(string(e.Path), func() ([]byte, error) { return set.Read(e.Path, v) })
}

// isPlainChange is true of a change to a regular file's contents, its making, or its removal.
func isPlainChange(e history.Entry) bool {
	if e.Before.Exists() && e.After.Exists() {
		return e.After.IsRegular() && e.Before.Mode == e.After.Mode
	}
	return e.Before.IsRegular() || e.After.IsRegular()
}

func (d *Decision) decideManifest(set *history.Set, e history.Entry) {
	dir, name := split(e.Path)
	now := set.Current(e.Path)
	var versions [3][]byte
	for i, v := range []history.Version{e.Before, e.After, now} {
		var err error
		if versions[i], err = set.Read(e.Path, v); err != nil || v.Exists() && !v.IsRegular() || !set.Current(history.Name(dir)).IsFolder() {
			return
		}
	}
	merged, others, err := manifest.Merge(name, versions[0], versions[1], versions[2])
	if err != nil {
		d.hold(e, "its dependency settings cannot be told from the rest: "+err.Error())
		return
	}
	var rest string
	if len(others) > 0 {
		rest = "an install may change only its dependency settings, and this changes " + strings.Join(others, ", ")
	}
	if rest != "" && bytes.Equal(merged, versions[2]) {
		d.hold(e, rest)
	} else if merged != nil {
		d.Landings = append(d.Landings, history.Landing{Path: e.Path, Merged: merged, Onto: now, Rest: rest})
	}
}

// outputFolders are where builds and generators write, if git ignores them.
var outputFolders = []string{
	"dist", "build", "out", "lib", "es", "esm", "cjs", "types", "target", "coverage", "gen", "generated", "__generated__", ".generated",
	".output", ".wxt", ".react-router", ".source", ".contentlayer", ".content-collections", ".velite", ".redwood", ".svelte-check",
	".tanstack", ".vinxi", ".nitro", ".quasar", ".tshy", ".tshy-build", "styled-system", "paraglide",
}

// IsOutput reports whether a folder has the name of a well-known build or generated one.
func IsOutput(name string) bool {
	return slices.Contains(outputFolders, name) || protect.IsBuildCache(name) || strings.HasSuffix(name, ".egg-info")
}

// isGenerated reports whether an ignored path is build output. A build folder counts only if
// git ignores everything in it: an ignored lib/ is a build's, but an ignored file in a
// tracked lib/ is the user's.
func (in Install) isGenerated(e history.Entry) bool {
	dir, base := split(e.Path)
	if e.IsFolder() {
		dir = string(e.Path)
	} else if matchesAny(base, "*.tsbuildinfo", "*.gen.*", "*.generated.*", "*-env.d.ts", "*.pyc") {
		return true
	}
	for ; dir != "."; dir = path.Dir(dir) {
		if IsOutput(path.Base(dir)) && in.Ignored(dir+"/any-name", false) {
			return true
		}
	}
	return false
}

// mayBeSettings reports whether a tool on the host would load a file of this name on its
// own, as with vite.config.js. Being ignored does not make it safe, since a rule such as
// *.js covers it too.
func mayBeSettings(base string) bool {
	return matchesAny(protect.Fold(base), "*.config.*", ".*rc", ".*rc.*", "*compose*.y*ml", "claude*.md", "agents*.md", "gemini*.md",
		"*makefile*", "justfile", "conftest.py", "sitecustomize.py", ".tool-versions", ".gitignore", ".gitattributes")
}

func matchesAny(name string, patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name)
		return ok
	})
}
