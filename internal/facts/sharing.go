package facts

import (
	"cmp"
	"fmt"

	"github.com/fend-dev/fend/internal/safetext"
)

// A Database is a file that only one side can have open at a time, since it is shared through memory.
type Database struct {
	Path string
	// WAL is set for SQLite in WAL mode, which has another mode that can be shared. Otherwise it is LMDB.
	WAL bool
}

func (db Database) kind() string {
	if db.WAL {
		return "an SQLite database in WAL mode"
	}
	return "the lock file of an LMDB database"
}

func (db Database) alternative() string {
	if db.WAL {
		return "; with `PRAGMA journal_mode=DELETE` both sides can use it"
	}
	return ""
}

// DatabaseOpenOnHost is a database that a command could not open.
type DatabaseOpenOnHost struct{ Database }

func (f DatabaseOpenOnHost) Message() Message {
	return Message{
		Text:   fmt.Sprintf("%s is locked: a program on the host has it open, and %s cannot be shared with the sandbox", safetext.Line(f.Path, 200), f.kind()),
		Remedy: "close that program, or run it with fend too" + f.alternative(),
	}
}

// DatabaseOpenInSandbox is a database that a command keeps from programs on the host.
type DatabaseOpenInSandbox struct{ Database }

func (f DatabaseOpenInSandbox) Message() Message {
	return Message{
		Text: fmt.Sprintf("programs on the host will find %s locked while this command has it open, since %s cannot be shared with them",
			safetext.Line(f.Path, 200), f.kind()),
		Remedy: "to use it meanwhile, run the other program with fend too" + f.alternative(),
	}
}

// WatchFailed says that the project cannot be watched at all.
type WatchFailed struct{ Err error }

func (f WatchFailed) Message() Message {
	return Message{Text: fmt.Sprintf("changes on the host will not reach file watchers: %v", f.Err)}
}

// TooManyToWatch says that the project has more files than are watched.
type TooManyToWatch struct{ Max int }

func (f TooManyToWatch) Message() Message {
	return Message{
		Text:   fmt.Sprintf("only %d of the project's files are watched for changes", f.Max),
		Remedy: "run fend with --here in the folder that you work on",
	}
}

// The remedies of [WatchPolls].
const (
	AskForPolling       = "say `--watch polling` to poll without this notice"
	RaiseInotifyWatches = "raise fs.inotify.max_user_watches with sysctl, or " + AskForPolling
	BuildWithCgo        = "build fend with `make build`, which uses cgo"
)

// WatchPolls says that the system's file events have failed. The remedy depends on the system.
type WatchPolls struct {
	Err    error
	Remedy string
}

func (f WatchPolls) Message() Message {
	return Message{Text: fmt.Sprintf("polling the project for changes, since its events cannot be had: %v", f.Err), Remedy: f.Remedy}
}

// firstPath names the first of some paths, and counts the rest.
func firstPath(paths []string) string {
	text := safetext.Line(paths[0], 200)
	if len(paths) > 1 {
		text += fmt.Sprintf(" and %d more", len(paths)-1)
	}
	return text
}

// CopyFailed says that the two copies of node_modules differ. Remedy is that of the cause, if it has one.
type CopyFailed struct {
	Cause, Remedy string
	DiskFull      bool
}

func (f CopyFailed) Message() Message {
	first := "mend that"
	if f.DiskFull {
		first = "free some space on the disk that holds the project"
	}
	return Message{
		Text:   "node_modules is not the same on the host and in the sandbox: " + safetext.Line(f.Cause, 400),
		Remedy: cmp.Or(f.Remedy, first+", and the next fend command completes the copy"),
	}
}

// CopyConflict are paths in node_modules that both sides have changed.
type CopyConflict struct {
	Paths []string
	// Suffix ends the name under which the sandbox's version is kept.
	Suffix string
}

func (f CopyConflict) Message() Message {
	return Message{
		Urgent: true, Text: firstPath(f.Paths) + " changed both on the host and in the sandbox, and the host's version stays",
		Remedy: "the sandbox's version is beside it, with a name that ends in " + f.Suffix,
	}
}

// FoldersNotCopied are folders of packages that could not be copied into the sandbox.
type FoldersNotCopied struct {
	Paths []string
	Cause string
}

func (f FoldersNotCopied) Message() Message {
	return Message{
		Urgent: true, Text: fmt.Sprintf("%s stays on the host, where commands reach it more slowly: %s", firstPath(f.Paths), safetext.Line(f.Cause, 400)),
		Remedy: "if the sandbox's disk is full, raise disk under [vm] in .fend.toml; after `fend stop`, fend tries again",
	}
}

// NamesClash are paths in node_modules that the host's file system cannot hold.
type NamesClash struct{ Paths []string }

func (f NamesClash) Message() Message {
	return Message{
		Urgent: true, Text: fmt.Sprintf("the host's copy lacks %s: its disk cannot hold that name, or takes it for another in the same folder", firstPath(f.Paths)),
		Remedy: "commands in the sandbox have it; for the host to have it too, keep the project on a case-sensitive volume",
	}
}

// PathsTooLong are paths in node_modules that are too long to copy.
type PathsTooLong struct {
	Paths []string
	Max   int
}

func (f PathsTooLong) Message() Message {
	return Message{
		Urgent: true,
		Text:   fmt.Sprintf("%s is not copied between the host and the sandbox: its path is longer than %d bytes", firstPath(f.Paths), f.Max),
	}
}

// CopyCutOff is a folder of packages whose copy to the host was interrupted.
type CopyCutOff struct{ Path string }

func (f CopyCutOff) Message() Message {
	return Message{
		Urgent: true, Text: fmt.Sprintf("the host's copy of %s was cut off, so the packages that were being written are removed", safetext.Line(f.Path, 200)),
		Remedy: "install again",
	}
}
