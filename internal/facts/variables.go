package facts

import (
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/safetext"
)

// VariablesNotPassed are variables that the user may expect a command to get. Tokens says that they look like
// tokens.
type VariablesNotPassed struct {
	Names  []string
	Tokens bool
}

func (f VariablesNotPassed) Message() Message {
	var names []string
	for _, name := range f.Names {
		names = append(names, safetext.Line(name, 60))
	}
	list := safetext.Line(strings.Join(names, " "), 200)
	if f.Tokens {
		return Message{Text: "not passed to the sandbox, as it looks like a token: " + list, Remedy: PassToken(names[0])}
	}
	return Message{
		Text:   "not passed to the sandbox: " + list,
		Remedy: fmt.Sprintf("put `fend -e %s` before the command, or list it under env in .fend.toml", names[0]),
	}
}

// PassToken is the remedy for a variable that is kept from the sandbox because it looks like a token.
func PassToken(name string) string {
	return fmt.Sprintf("`fend --secret %[1]s@HOST …` lets a command use it without seeing it; `fend --env %[1]s …` hands it over", name)
}

// A VariableConflict is a variable whose value in the user's shell differs from that in an env file.
// Both fields are safe to print.
type VariableConflict struct{ Name, File string }

// VariablesConflict is why a command did not run. [ChooseValue] has the remedy.
type VariablesConflict []VariableConflict

func (f VariablesConflict) Message() Message {
	lines := []string{"nothing ran, since the command would get the file's value and not yours:"}
	for _, c := range f {
		lines = append(lines, fmt.Sprintf("your %s differs from that in %s", c.Name, c.File))
	}
	return Message{Text: strings.Join(lines, "\n")}
}

// ChooseValue is the remedy for a variable that has one value in the user's shell and another in an env file.
func ChooseValue(name string, token bool) string {
	mine := fmt.Sprintf("for yours, use `fend --env %[1]s …`, or `fend vars pass %[1]s` from now on", name)
	if token {
		mine = "yours looks like a token: " + PassToken(name)
	}
	return fmt.Sprintf("%s. For the file's, run `fend vars ignore %s`", mine, name)
}
