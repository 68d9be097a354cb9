package facts

import (
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/safetext"
)

// Remedies that take no arguments.
const (
	RetryWithoutMinAge     = "try again, or do without the check: `fend --min-age off COMMAND`"
	CleanAfresh            = "`fend clean` starts it afresh"
	DeletePackagesAndClean = "delete node_modules or the virtual environment on the host, and run `fend clean`"
)

// LockfileBlocked says that an install has written a lockfile that the audit does not pass.
type LockfileBlocked struct{}

func (LockfileBlocked) Message() Message {
	return Message{Text: "the install has ended, and its lockfile names packages that the audit blocks"}
}

// A BlockedPackage is a release with its worst finding, if that is known. Its fields are safe to print.
type BlockedPackage struct{ Release, Severity, Advisory string }

// BlockedPackages are releases that the audit does not pass.
type BlockedPackages []BlockedPackage

// String names the first few, and counts the rest.
func (list BlockedPackages) String() string {
	const maxNamed = 5
	var names []string
	for _, p := range list[:min(len(list), maxNamed)] {
		if p.Advisory != "" {
			p.Release += fmt.Sprintf(" (%s, %s)", p.Severity, p.Advisory)
		}
		names = append(names, p.Release)
	}
	if len(list) > maxNamed {
		names = append(names, fmt.Sprintf("%d more", len(list)-maxNamed))
	}
	return strings.Join(names, ", ")
}

// CachesEmptied says that the sandbox's package caches were emptied. Held names the blocked packages in them,
// and is empty if their contents were unknown.
type CachesEmptied struct{ Held BlockedPackages }

func (f CachesEmptied) Message() Message {
	if len(f.Held) == 0 {
		return Message{Text: "emptied the sandbox's package caches, since there was no record of what they held"}
	}
	return Message{Text: "emptied the sandbox's package caches, which held " + f.Held.String()}
}

// MalwareDeleted is an installed copy of a package that is now listed as malware. Package is safe to print.
type MalwareDeleted struct{ Path, Package string }

func (f MalwareDeleted) Message() Message {
	return Message{
		Text:   fmt.Sprintf("deleted %s, since %s is malware", safetext.Path(f.Path), f.Package),
		Remedy: "if it has run before, replace the secrets that it could read; `fend log` shows where it connected",
	}
}

// MoreMalwareDeleted counts the copies that got no [MalwareDeleted].
type MoreMalwareDeleted struct{ Count int }

func (f MoreMalwareDeleted) Message() Message {
	return Message{Text: fmt.Sprintf("deleted %d more copies of malware", f.Count)}
}

// ListUnpinned joins the first few requirements that name no exact version, and counts the rest.
func ListUnpinned(lines []string) string {
	const maxShown = 5
	if len(lines) > maxShown {
		return fmt.Sprintf("%s; and %d more", strings.Join(lines[:maxShown], "; "), len(lines)-maxShown)
	}
	return strings.Join(lines, "; ")
}
