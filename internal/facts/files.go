package facts

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/safetext"
)

// shownPath is a path in the project, as a message shows it.
func shownPath(path string) string { return safetext.Line(path, 120) }

// listPaths joins up to most paths, and counts the rest.
func listPaths(paths []string, most int) string {
	var some []string
	for _, path := range paths[:min(len(paths), most)] {
		some = append(some, shownPath(path))
	}
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(some, ", "), len(paths)-most)
	}
	return strings.Join(some, ", ")
}

// ProtectedFilesChanged is what the host's own check finds if the guard in the sandbox has failed.
type ProtectedFilesChanged struct{ Paths []string }

func (f ProtectedFilesChanged) Message() Message {
	return Message{
		Urgent: true, Text: "WARNING: protected files changed while the command ran: " + listPaths(f.Paths, 10),
		Remedy: "if that was not you or your editor, the sandbox's guard has failed: run `fend stop`, and review them before you use git or an editor here",
	}
}

// WorktreeBroken is a git worktree whose repository cannot be shared.
type WorktreeBroken struct{ Err error }

func (f WorktreeBroken) Message() Message {
	return Message{
		Text:   "git will not work in this sandbox: " + f.Err.Error(),
		Remedy: "run git on the host; for a worktree that was moved, `git worktree repair` mends the link",
	}
}

// RepositoryAbove is a git repository whose top level is above the project's root.
type RepositoryAbove struct{ Top string }

func (f RepositoryAbove) Message() Message {
	return Message{
		Text:   "git will not work in this sandbox: the repository is at " + shownPath(f.Top) + ", above the project's root",
		Remedy: "run git on the host, or share the whole repository: keep .fend.toml at its top level only, and leave out --here",
	}
}

// GitPathOutside is a variable of a git hook that names a path outside the sandbox.
type GitPathOutside struct{ Variable, Path string }

func (f GitPathOutside) Message() Message {
	return Message{Text: f.Variable + " names " + shownPath(f.Path) + ", which the sandbox cannot see, so the command does not get it"}
}

// TokensDropped are tracked files that a command has staged or committed without the tokens that git had.
type TokensDropped struct{ Paths []string }

func (f TokensDropped) Message() Message {
	return Message{
		Urgent: true, Text: "staged or committed without the tokens that git had, since the sandbox does not see a token that has changed: " + listPaths(f.Paths, 3),
		Remedy: "if the tokens belong in the repository, run `git add` on the host, and commit or amend",
	}
}

// NoGitForInstall says that an install was asked to allow git, by the flag or else by the setting.
type NoGitForInstall struct{ Flag bool }

func (f NoGitForInstall) Message() Message {
	name := "files.allow_git"
	if f.Flag {
		name = "--allow-git"
	}
	return Message{Text: name + " does not apply to an install, whose scripts may never commit"}
}

// PrivateFolderRefused is a folder of files.private that would hide a protected path. Either Symlink or
// Protected is set.
type PrivateFolderRefused struct{ Dir, Symlink, Protected string }

func (f PrivateFolderRefused) Message() Message {
	why := shownPath(f.Protected) + " is protected"
	if f.Symlink != "" {
		why = shownPath(f.Symlink) + " is a symlink"
	}
	return Message{
		Urgent: true, Text: "files.private: " + shownPath(f.Dir) + " stays on the host, since " + why,
		Remedy: "name a folder that holds only what commands make, such as node_modules",
	}
}

// FoldersNotSearched are folders that lie too deep to search for protected symlinks.
type FoldersNotSearched struct{ Paths []string }

func (f FoldersNotSearched) Message() Message {
	return Message{Text: "too deep to search for protected symlinks, whose targets stay writable: " + listPaths(f.Paths, 3)}
}

// RootNotProtected says that a protected symlink leads to the project's root.
type RootNotProtected struct{}

func (RootNotProtected) Message() Message {
	return Message{
		Text:   "not fully protected: a protected symlink leads to the project's root, whose files stay writable",
		Remedy: "replace the symlink with real files",
	}
}

// Scaffolded are protected files that a command was allowed to create in a new folder.
type Scaffolded struct{ Paths []string }

func (f Scaffolded) Message() Message {
	return Message{Text: "the new folder has files that your tools run or trust, so look at them first: " + listPaths(f.Paths, 8)}
}

// A FileRefusal is a read or a write that the guard refused.
type FileRefusal struct {
	Path, Reason string
	Read         bool
}

// FilesRefused lists a command's first refusals, and counts the rest.
type FilesRefused struct {
	First []FileRefusal
	More  int64
	Rerun Rerun
}

func (f FilesRefused) Message() Message {
	var lines []string
	for _, r := range f.First {
		verb := "write"
		if r.Read {
			verb = "read"
		}
		lines = append(lines, fmt.Sprintf("refused to %s %s: %s", verb, shownPath(r.Path), safetext.Line(r.Reason, 200)))
	}
	if f.More > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", f.More))
	}
	return Message{Text: strings.Join(lines, "\n"), Remedy: f.Rerun.remedy()}
}

// A Rerun is what to run so that a refused read or write is permitted. The zero value says that no flag permits it.
// Its words are ready to be typed into a shell.
type Rerun struct {
	Flags []string
	// Here says that the user gave --here, and Scratch that the command ran outside any project.
	Here, Scratch bool
	// Line is the whole command. It is empty if it is too long to repeat.
	Line string
	// Script is a script of the project's for Manager to run, in place of the whole install.
	Manager, Script string
	// Packages have install scripts, one of which may be run in place of the whole install.
	Packages []string
}

func (r Rerun) remedy() string {
	lead := "if you expect that, "
	if r.Scratch {
		lead += "delete what this run has made, and "
	}
	switch {
	case r.Script != "":
		return "if this project's " + r.Script + " script needs that, run it alone: " + r.command(r.Manager+" run "+r.Script)
	case len(r.Packages) == 1:
		return "if you trust " + r.Packages[0] + " with that, run its script alone: " + r.command("npm rebuild "+r.Packages[0])
	case len(r.Packages) > 1:
		return "if you trust the package that tried (" + listPaths(r.Packages, 5) + "), run its script alone: " + r.command("npm rebuild PACKAGE")
	case r.Line != "":
		return lead + "run " + r.command(r.Line)
	case len(r.Flags) > 0:
		return lead + "run it again with `" + strings.Join(r.Flags, " ") + "`"
	}
	return "no flag permits that; the deny lists are under [files], in .fend.toml or your config.toml"
}

func (r Rerun) command(line string) string {
	words := []string{"fend"}
	if r.Here {
		words = append(words, "--here")
	}
	return "`" + strings.Join(slices.Concat(words, r.Flags, []string{line}), " ") + "`"
}

// FileOutside is a file on the host that a command names, and that its sandbox does not have.
type FileOutside struct {
	Path string
	// HookOn says that commands go to fend without being typed after it.
	HookOn bool
	// Scratch says that the command is in no project, and Here that --here would share the file.
	Scratch, Here bool
}

func (f FileOutside) Message() Message {
	onHost := "leave out `fend`"
	if f.HookOn {
		onHost = "put FEND_HOOK=off before it, since fend is on"
	}
	cause, inSandbox := "is outside the project", "copy the file into the project"
	if f.Scratch {
		cause, inSandbox = "is in no project", "move the file into a project"
	}
	if f.Here {
		inSandbox = "put `fend --here` before it, which shares this folder"
	}
	return Message{
		Text:   fmt.Sprintf("%s %s, so the sandbox cannot see it", safetext.Path(f.Path), cause),
		Remedy: fmt.Sprintf("to run the command on the host, %s; for a sandbox, %s", onHost, inSandbox),
	}
}

// ShrinkProject is the remedy for a project that is too large to search for protected files.
func ShrinkProject(maxFolders, maxFiles, maxInFolder int) string {
	return fmt.Sprintf("move files out of the project, or run `fend --here` in a folder of it: fend searches %d folders and %d files, or %d in one folder",
		maxFolders, maxFiles, maxInFolder)
}
