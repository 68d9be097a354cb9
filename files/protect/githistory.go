package protect

import (
	"slices"
	"strings"
)

// A GitPart is a kind of file or folder without which a repository loses history.
type GitPart int

// The zero value is any other path, such as a lock, a cache or the state of a rebase.
const (
	// GitObject is a loose object, or a file of a pack.
	GitObject GitPart = iota + 1
	// GitRef is a loose ref, or HEAD.
	GitRef
	GitPackedRefs
	GitReflog
	GitReftable
	// GitIndex is the index, or the list of a shallow clone's oldest commits.
	GitIndex
)

// GitPartOf returns the kind of rel, and its path inside its git folder, which may be a submodule's.
func GitPartOf(rel string) (part GitPart, inside string) {
	if !strings.Contains(Fold(rel), gitName+"/") || strings.HasSuffix(rel, ".lock") {
		return 0, ""
	}
	at := parse(rel)
	name, _ := at.protected()
	if name.name != gitName || !isGitState(at.parts[name.end:]) {
		return 0, ""
	}
	start := name.end
	if at.parts[start] == "modules" {
		// A submodule's name has at least one part.
		for start += 2; at.parts[start] == "modules" || !isGitState(at.parts[start:]); {
			start++
		}
	}
	return gitPart(at.parts[start:]), strings.Join(strings.Split(rel, "/")[start:], "/")
}

func gitPart(parts []string) GitPart {
	switch first, _, _ := strings.Cut(parts[0], "."); {
	case first == "objects" && !slices.ContainsFunc(parts, isObjectCache):
		return GitObject
	case first == "refs", first == "head":
		return GitRef
	case parts[0] == "packed-refs":
		return GitPackedRefs
	case first == "logs":
		return GitReflog
	case first == "reftable":
		return GitReftable
	case parts[0] == "index", first == "sharedindex", first == "shallow":
		return GitIndex
	}
	return 0
}

// isObjectCache reports whether a name below objects is temporary, or one that git can do without.
func isObjectCache(name string) bool {
	return matchesAny([]string{"tmp_*", ".tmp-*", "info", "multi-pack-index*"}, name)
}
