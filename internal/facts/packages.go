package facts

import (
	"cmp"
	"fmt"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// Remedies that take no arguments.
const (
	InstallOnce      = "install once, as with `fend npm install`, or go to the folder that has the lockfile"
	RunInstallAlone  = "run it by itself, as in `fend npm install`"
	PackLocalPackage = "run `npm pack` in that package, and install a copy of the file from inside this project; " +
		"or move both into one new folder with a .fend.toml, which makes them one project"
)

// ConvertLockfile is the remedy for a lockfile in a format that fend cannot read. command writes the file named to.
func ConvertLockfile(to, command string) string {
	return fmt.Sprintf("convert it to %s with `fend %s`", to, command)
}

// RestoreLockfile is the remedy for a lockfile that cannot be parsed.
func RestoreLockfile(program, verb string) string {
	return fmt.Sprintf("restore it from version control, or delete it and run `fend %s %s`", program, verb)
}

// RemakeVirtualEnv is the remedy for a virtual environment that the host's Python made.
func RemakeVirtualEnv(dir string) string {
	return fmt.Sprintf("in the project's root, make it anew with `fend python -m venv --clear %s`, and install its packages again", dir)
}

// ForeignPackages is a folder of packages that was installed for another system.
type ForeignPackages struct {
	Dir, System string
	// Example is a package or an addon that shows it.
	Example string
	// Arch is the sandbox's processor, and Manager the user's package manager.
	Arch, Manager string
}

func (f ForeignPackages) Message() Message {
	return Message{
		Text: fmt.Sprintf("%s was installed for %s (it has %s), and the sandbox is Linux on %s", shownPath(f.Dir), f.System, shownPath(f.Example), f.Arch),
		Remedy: fmt.Sprintf("delete it and run `fend %s install`, which adds your editor's packages too; "+
			"or, to keep a whole tree for each system, first put private = [%q] under [files] in .fend.toml", f.Manager, shownPath(f.Dir)),
	}
}

// InstallCutOff is an earlier install that did not finish. Cleaned says that what it changed has been removed.
type InstallCutOff struct {
	// ByAudit says that the audit ended it, since it asked for a package that is blocked.
	ByAudit bool
	Line    string
	Cleaned bool
}

func (f InstallCutOff) Message() Message {
	what := fmt.Sprintf("`%s` was cut off", f.Line)
	if f.ByAudit {
		what = fmt.Sprintf("the audit stopped `%s`", f.Line)
	}
	if f.Cleaned {
		return Message{Text: what + ", so the packages that it changed were removed before this install"}
	}
	return Message{Text: what + ", so packages may be incomplete until you install again"}
}

// DependenciesOutside are local packages outside the project that it depends on.
type DependenciesOutside struct{ Paths []string }

func (f DependenciesOutside) Message() Message {
	return Message{
		Urgent: true, Text: "the project depends on " + safetext.Path(f.Paths[0]) + andMore(len(f.Paths)-1) + ", which is outside it, so the sandbox cannot see it",
		Remedy: PackLocalPackage,
	}
}

// HostPackagesWarning is a warning from the audit of the packages for the host's platform.
type HostPackagesWarning struct{ Err error }

func (f HostPackagesWarning) Message() Message {
	return Message{Urgent: true, Text: "your editor's packages: " + safetext.Line(f.Err.Error(), 500), Remedy: hint.Of(f.Err)}
}

// HostPackagesDeleted are packages for the host's platform that the audit now blocks.
type HostPackagesDeleted struct{ Reasons []error }

func (f HostPackagesDeleted) Message() Message {
	return Message{Urgent: true, Text: "deleted from your editor's packages: " + firstError(f.Reasons)}
}

// HostPackageNotDeleted is a package for the host's platform that the audit blocks, and that is still there.
type HostPackageNotDeleted struct{ Err error }

func (f HostPackageNotDeleted) Message() Message {
	return Message{
		Urgent: true, Text: "the audit blocks a package of your editor's, which could not be deleted: " + safetext.Line(f.Err.Error(), 500),
		Remedy: "delete node_modules on the host, and install again",
	}
}

// HostPackagesMissing are packages for the host's platform that could not be fetched.
type HostPackagesMissing struct {
	Platform string
	Failures []error
	// Unblock is nil unless the network policy caused the first failure.
	Unblock *Unblock
}

func (f HostPackagesMissing) Message() Message {
	remedy := hint.Of(f.Failures[0])
	if f.Unblock != nil {
		remedy = f.Unblock.Remedy()
	}
	return Message{
		Text:   fmt.Sprintf("your editor lacks packages for %s: %s", f.Platform, firstError(f.Failures)),
		Remedy: cmp.Or(remedy, "commands in the sandbox do not need them; the next install tries again"),
	}
}

// firstError shows the first of some errors, and counts those that differ from it.
func firstError(errs []error) string {
	distinct := map[string]bool{}
	for _, err := range errs {
		distinct[err.Error()] = true
	}
	return safetext.Line(errs[0].Error(), 500) + andMore(len(distinct)-1)
}

func andMore(n int) string {
	if n <= 0 {
		return ""
	}
	return fmt.Sprintf(" (and %d more)", n)
}
