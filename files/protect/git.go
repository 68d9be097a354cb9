package protect

import (
	"bytes"
	"path"
	"slices"
	"strings"
)

// gitHead protects files named HEAD, without which a folder cannot be a bare repository. Git
// would obey such a repository's configuration as soon as a shell prompt ran git in that
// folder.
var gitHead = protectedName{"head", "git could take its folder for a bare repository"}

// gitStateFiles are the files, directly in a git folder, that hold no settings.
var gitStateFiles = []string{
	// During `git commit -a` the lock is the index, which a hook locks and stashes in turn.
	"index.lock", "index.lock.stash.*",
	"index", "index.stash.*", "next-index-*", "sharedindex[._]*",
	"head", "*_head", "auto_merge", "packed-refs", "packed-refs.new", "shallow", "shallow_*",
	"merge_msg", "merge_mode", "merge_rr", "merge_autostash", "squash_msg", "*_editmsg",
	"bisect_*", "gc.pid", "gc.log", "add_edit.patch", "addp-hunk-edit.diff", "lint-staged*.patch",
}

// gitStateFolders are writable with all below them.
var gitStateFolders = []string{"objects", "refs", "logs", "reftable", "rr-cache", "rebase-merge", "rebase-apply", "sequencer"}

// gitSettings are what makes git run or trust something, in any git folder.
var gitSettings = []string{"hooks", "config", "config.worktree", "commondir", "gitdir", "attributes", "alternates", "http-alternates"}

// isGitState reports whether a path below a git folder, given as folded parts, is one that
// commits and the like write. Unknown paths are not. Neither are other worktrees' files: git
// cannot see those worktrees from the sandbox, and would prune them.
func isGitState(parts []string) bool {
	if len(parts) == 0 || slices.Contains(parts, gitName) || slices.Contains(parts, configName) {
		return false
	}
	switch first, rest := parts[0], parts[1:]; {
	case first == "modules":
		return isSubmoduleState(rest)
	case first == "objects" && len(rest) > 1 && rest[0] == "info":
		return !strings.Contains(rest[1], "alternates")
	case first == "info":
		return len(rest) == 1 && (rest[0] == "refs" || strings.HasPrefix(rest[0], "refs_"))
	case slices.Contains(gitStateFolders, first):
		return true
	default:
		return len(rest) == 0 && matchesAny(gitStateFiles, first)
	}
}

// isSubmoduleState is isGitState for a path below .git/modules. A submodule's name may
// contain slashes, so its end is unknown, and none of gitSettings may appear anywhere in the
// path.
func isSubmoduleState(parts []string) bool {
	if slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(gitSettings, part) }) {
		return false
	}
	for i := 1; i < len(parts); i++ {
		if parts[i] != "modules" && isGitState(parts[i:]) {
			return true
		}
	}
	return false
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		ok, _ := path.Match(glob, name)
		return ok
	})
}

// A Plan is a kind of file in which git records how to continue a rebase or the like, such
// as git-rebase-todo. The host's git would follow it, so it must not name a command.
type Plan int

// The kinds of plan. The zero value is any other file.
const (
	rebaseSteps Plan = iota + 1
	mergeStrategy
	patchOptions
)

func planOf(parts []string) Plan {
	switch strings.Join(parts[max(len(parts)-2, 0):], "/") {
	case "rebase-merge/git-rebase-todo", "rebase-merge/git-rebase-todo.new", "sequencer/todo":
		return rebaseSteps
	case "rebase-merge/strategy", "rebase-apply/strategy", "sequencer/opts":
		return mergeStrategy
	case "rebase-apply/apply-opt":
		return patchOptions
	}
	return 0
}

// Harmless reports whether a plan with these contents makes git run nothing else.
func (p Plan) Harmless(content []byte) bool {
	switch p {
	case rebaseSteps:
		for line := range bytes.Lines(content) {
			if words := bytes.Fields(line); len(words) > 0 && (string(words[0]) == "x" || bytes.HasPrefix(words[0], []byte("exec"))) {
				return false
			}
		}
	case mergeStrategy:
		// Git runs git-merge-NAME, which a slash turns into a path in the project.
		return !bytes.ContainsRune(content, '/')
	case patchOptions:
		for word := range strings.FieldsSeq(string(content)) {
			if !matchesAny([]string{"'-q'", "'-[Cp][0-9]'", "'--whitespace=*'", "'--ignore-*'", "'--reject'"}, word) {
				return false
			}
		}
	}
	return true
}
