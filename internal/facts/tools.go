package facts

import (
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/safetext"
)

// Remedies that take no arguments.
const (
	RunWithNpx = "in a project, run it with `fend npx`"
	ListTools  = "`fend tool list` shows them"
)

// InstallAsLibrary is the remedy for a package that has no program.
func InstallAsLibrary(name string) string {
	return fmt.Sprintf("a library belongs in a project: `fend npm install %s`", name)
}

// RunPackageWithNpx is the remedy for a package whose programs' names are all taken.
func RunPackageWithNpx(name string) string {
	return fmt.Sprintf("in a project, run it with `fend npx %s`", name)
}

// ReinstallTool is the remedy for a tool whose files are missing or damaged.
func ReinstallTool(program string) string {
	return fmt.Sprintf("install them again with `fend tool update %s`", program)
}

// AddOtherVersion is the remedy for an agent's package that lacks its program.
func AddOtherVersion(name string) string {
	return fmt.Sprintf("add another version with `fend tool add %s@VERSION`", name)
}

// NoTools answers `fend tool update` when there is nothing to update.
type NoTools struct{}

func (NoTools) Message() Message {
	return Message{Text: "you have no tools", Remedy: "add one with `fend tool add PACKAGE`"}
}

// ToolInstalled is a tool that was added, updated or installed again.
type ToolInstalled struct {
	Package, Version string
	// Previous is the version that the user had, if any.
	Previous string
	// Programs is empty unless they have changed.
	Programs []string
}

func (f ToolInstalled) Message() Message {
	text := fmt.Sprintf("updated %s from %s to %s", f.Package, f.Previous, f.Version)
	switch f.Previous {
	case "":
		text = fmt.Sprintf("added %s %s", f.Package, f.Version)
	case f.Version:
		text = fmt.Sprintf("installed %s %s again", f.Package, f.Version)
	}
	if len(f.Programs) > 0 {
		text += ", which runs as `fend " + strings.Join(f.Programs, "`, `fend ") + "`"
	}
	return Message{Text: text}
}

// ToolNotHooked is a tool's program that gets no shim, since that would hide a program on the host.
type ToolNotHooked struct{ Program, Hidden string }

func (f ToolNotHooked) Message() Message {
	return Message{Text: fmt.Sprintf("with the hook on, %s is still your %s; `fend %[1]s` runs the tool's", f.Program, f.Hidden)}
}

// A NameOwner is who has a program's name, so that a tool cannot have it.
type NameOwner uint8

// The owners of a name. Zero means that it is free.
const (
	OwnedByFend NameOwner = iota + 1
	OwnedBySandbox
	OwnedByAgent
	OwnedByTool
)

// A TakenName is a tool's program whose name is not free. Other names the agent or the tool that has it.
type TakenName struct {
	Program, Other string
	Owner          NameOwner
}

// TakenNames are the programs that a tool cannot have.
type TakenNames []TakenName

func (names TakenNames) String() string {
	var each []string
	for _, n := range names {
		each = append(each, n.Program+" is "+[...]string{
			OwnedByFend:    "one of fend's own commands",
			OwnedBySandbox: "one of the sandbox's own programs",
			OwnedByAgent:   "the name of " + n.Other,
			OwnedByTool:    "a program of the tool " + n.Other,
		}[n.Owner])
	}
	return strings.Join(each, "; ")
}

// ToolNamesTaken says which of a tool's programs were left out, and who has their names.
type ToolNamesTaken struct {
	Package string
	Taken   TakenNames
}

func (f ToolNamesTaken) Message() Message {
	return Message{Text: fmt.Sprintf("left out of %s, since the name is taken: %s", f.Package, f.Taken)}
}

// ToolHasMalware is a tool with a package that was listed as malware after its install.
type ToolHasMalware struct{ Program, Package, Version string }

func (f ToolHasMalware) Message() Message {
	return Message{
		Urgent: true, Text: fmt.Sprintf("the tool %s %s has a package that is now listed as malware", f.Package, f.Version),
		Remedy: fmt.Sprintf("run `fend tool update %s` or `fend tool rm %[1]s`, and replace the secrets that it could read", f.Program),
	}
}

// GlobalInstall says that a global install in a project reaches no other.
type GlobalInstall struct{}

func (GlobalInstall) Message() Message {
	return Message{Text: "a global install stays in this project's sandbox; `fend tool add` installs a tool for every project"}
}

// GlobalInstallWithoutProject is a global install that would be lost with its sandbox. Verb is that of `fend
// tool`, and Packages are quoted for a shell.
type GlobalInstallWithoutProject struct {
	Verb     string
	Packages []string
}

func (f GlobalInstallWithoutProject) Message() Message {
	command := strings.Join(append([]string{"fend", "tool", f.Verb}, f.Packages...), " ")
	return Message{
		Text:   "outside a project, no sandbox keeps global packages",
		Remedy: fmt.Sprintf("for a tool that every project can run, use `%s`", safetext.Line(command, 300)),
	}
}

// ClaudeHomeMoved says that Claude Code's files have left the home that a project's commands share.
type ClaudeHomeMoved struct{}

func (ClaudeHomeMoved) Message() Message {
	return Message{Text: "moved the sandbox's ~/.claude to Claude Code's own home, which other commands cannot reach"}
}
