package facts

import (
	"fmt"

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
