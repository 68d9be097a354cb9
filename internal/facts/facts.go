// Package facts holds what the helper tells the user, and the words for it. The rest
// of the helper builds a [Fact] from what it has found, and wire.Notice turns that into
// the API's text. Progress is reported as a [Step]. An error whose remedy names a fend
// command takes the remedy from here, or is made from a fact with [Error].
//
// The rules of fend's messages:
//
//   - The text says what happened and why. It starts in lower case and has no full stop,
//     since the client prints it after "fend: ".
//   - The remedy says what to do next, and is printed after "hint: ". A command within a
//     sentence is in backticks, and can be pasted as it is.
//   - A message is urgent only if the user must see it even with --quiet: something is
//     lost, unprotected, or cannot go on.
//   - Names and paths from the guest, the project or a registry are hostile. A fact takes
//     them as they are and passes them through safetext, unless its comment says that a
//     field is already safe to print. An error arrives safe to print.
//   - No message shows a secret's value, and no fact holds one.
//   - No code decides anything by a message's words, other than to leave out a repeat.
package facts

import (
	"errors"

	"github.com/fend-dev/fend/internal/hint"
)

// A Fact is something that the user should know.
type Fact interface {
	// Message puts the fact into words.
	Message() Message
}

// A Message is a fact in words.
type Message struct {
	Text, Remedy string
	// URL is printed after Text, uncut, so that it can be copied.
	URL    string
	Urgent bool
	Timing Timing
}

// A Timing says when a message about a running command is shown.
type Timing int

const (
	// Now shows it at once.
	Now Timing = iota
	// CanWait holds it back while a full-screen program has the terminal.
	CanWait
	// WhileRunning is like CanWait, and drops it if the command ends first.
	WhileRunning
	// InSummary makes it a part of the one line that follows the command.
	InSummary
)

// Problem is an error that the user is told of, and that does not end the request.
type Problem struct{ Err error }

func (f Problem) Message() Message { return Message{Text: f.Err.Error(), Remedy: hint.Of(f.Err)} }

// Urgent is a fact that is urgent because of where it arose, such as in a command that failed.
type Urgent struct{ Fact Fact }

func (f Urgent) Message() Message {
	m := f.Fact.Message()
	m.Urgent = true
	return m
}

// Error returns a fact as an error, whose remedy [hint.Of] gives.
func Error(f Fact) error {
	m := f.Message()
	return hint.Wrap(errors.New(m.Text), "%s", m.Remedy)
}

// Texts returns the text of each fact.
func Texts(list []Fact) (texts []string) {
	for _, f := range list {
		texts = append(texts, f.Message().Text)
	}
	return texts
}
