package command

import (
	"bytes"
	"fmt"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// What Linux takes in an exec, with its usual stack limit. Each string costs its NUL and a pointer too.
const (
	maxArgument  = 128<<10 - 1
	maxArguments = 2 << 20
	perArgument  = 1 + 8
)

// checkArguments refuses a command line that is too long for the guest's kernel, whose own error names
// neither the cause nor a remedy.
func checkArguments(start *control.ExecStart) error {
	const remedy = "put the data in a file in the project, or on standard input"
	total := 0
	for i, arg := range start.GetArgv() {
		if total += len(arg) + perArgument; len(arg) > maxArgument {
			return hint.Wrap(fmt.Errorf("argument %d is longer than the 128 KiB that Linux takes", i), remedy)
		}
	}
	for _, pair := range start.GetEnv() {
		if total += len(pair) + perArgument; len(pair) > maxArgument {
			name, _, _ := bytes.Cut(pair, []byte("="))
			return hint.Wrap(fmt.Errorf("the variable %s is longer than the 128 KiB that Linux takes", safetext.Line(string(name), 60)), remedy)
		}
	}
	if total > maxArguments {
		return hint.Wrap(fmt.Errorf("the arguments and the environment come to %d bytes, over the 2 MiB that Linux takes", total), remedy)
	}
	return nil
}
