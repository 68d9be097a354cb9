package facts

import (
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/safetext"
)

// Remedies that take no arguments.
const (
	ListKeptChanges        = "`fend changes` lists them; host.undo_retention and host.undo_size say how long they are kept"
	NamePathAsListed       = "name a path as `fend changes` does, from the current folder"
	ListProjectChanges     = "`fend changes` lists this project's"
	ListChangesInNewFolder = "if it has moved, run `fend changes` in its new folder"
	ListChanges            = "`fend changes` lists them"
)

// ShowChangesAgain is the remedy for held changes that differ from those that the user saw.
func ShowChangesAgain(id string) string {
	return fmt.Sprintf("look again with `fend changes show %s`", id)
}

// UndoCommand returns the command that undoes the changes with this id.
func UndoCommand(id string) string { return "fend undo " + id }

// A HeldChange is a change to a file, or to a folder with Files in it, that waits for the user's review.
type HeldChange struct {
	// Change is a word such as "modified", and Reason says why the change was held.
	Change, Path, Reason string
	Folder               bool
	Files                int
}

// ChangesHeld lists the first of a command's held changes, and counts the rest.
type ChangesHeld struct {
	Command string
	Changes []HeldChange
}

func (f ChangesHeld) Message() Message {
	const maxLines = 8
	var text strings.Builder
	fmt.Fprintf(&text, "held back these changes by `%s`:", safetext.Line(f.Command, 60))
	for i, c := range f.Changes[:min(len(f.Changes), maxLines)] {
		fmt.Fprintf(&text, "\n  %-8s %s", c.Change, safetext.Line(c.Path, 100))
		if c.Folder {
			text.WriteString("/")
		}
		if c.Files > 1 {
			fmt.Fprintf(&text, " with %d files", c.Files)
		}
		if i == 0 || f.Changes[i-1].Reason != c.Reason {
			text.WriteString(": " + safetext.Line(c.Reason, 200))
		}
	}
	if more := len(f.Changes) - maxLines; more > 0 {
		fmt.Fprintf(&text, "\n  and %d more", more)
	}
	return Message{Text: text.String()}
}

// HeldChangesLost says that the history had no room for what a command wrote to protected paths.
type HeldChangesLost struct{}

func (HeldChangesLost) Message() Message {
	return Message{
		Urgent: true, Text: "some of the command's held changes could not be stored, and are lost",
		Remedy: "make room with `fend changes discard`, on the disk that holds FEND_HOME, or by raising host.undo_size; --allow-write lets a path land directly",
	}
}

// UndoIncomplete is a command whose changes were not all saved. Saved says that some were.
type UndoIncomplete struct {
	ID, Cause string
	Saved     bool
}

func (f UndoIncomplete) Message() Message {
	m := Message{Urgent: true, Text: "this command cannot be undone in full: " + safetext.Line(f.Cause, 200)}
	if f.Saved {
		m.Remedy = "`" + UndoCommand(f.ID) + "` puts back what was saved before that"
	}
	return m
}

// ManyDeleted is a command that deleted many of the user's files.
type ManyDeleted struct {
	ID    string
	Count int
}

func (f ManyDeleted) Message() Message {
	return Message{Text: fmt.Sprintf("the command deleted %d of your files", f.Count), Remedy: "`" + UndoCommand(f.ID) + "` puts them back"}
}
