package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/term"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/cli/tty"
	"github.com/fend-dev/fend/internal/hint"
)

// maxValueRead is more than the helper accepts, so a value that is cut off here is refused and not stored.
const maxValueRead = 64 << 10

func (a *app) readValue(name string) (value []byte, err error) {
	if term.IsTerminal(syscall.Stdin) {
		value, err = a.promptValue(name)
	} else {
		value, err = io.ReadAll(io.LimitReader(os.Stdin, maxValueRead))
	}
	if _, declined := errors.AsType[exitStatus](err); err != nil && !declined {
		return nil, hint.Wrap(fmt.Errorf("read the value of %s: %w", name, err), "pipe it in, or run the command in a terminal")
	}
	if line, ended := bytes.CutSuffix(value, []byte("\n")); ended {
		value = bytes.TrimSuffix(line, []byte("\r"))
	}
	return value, err
}

// pasteGap is longer than the pauses within a pasted text.
const pasteGap = 50 * time.Millisecond

// promptValue reads in raw mode, since a terminal cuts a line at 1,024 bytes or so.
func (a *app) promptValue(name string) (value []byte, err error) {
	before, err := term.MakeRaw(syscall.Stdin)
	if err != nil {
		return nil, err
	}
	restore := func() {
		_ = term.Restore(syscall.Stdin, before) // the terminal is gone
		fmt.Fprintln(a.say.to)
	}
	defer restore()
	killed := make(chan os.Signal, 1)
	signal.Notify(killed, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT)
	defer signal.Stop(killed)
	go func() { // ends with the process
		sig, _ := (<-killed).(syscall.Signal)
		restore()
		os.Exit(128 + int(sig))
	}()

	fmt.Fprintf(a.say.to, "Value of %s (hidden): ", name)
	const interrupt, endOfFile, backspace, eraseLine, erase = 3, 4, 8, 21, 127
	for key := make([]byte, 1); len(value) < maxValueRead; {
		if _, err := os.Stdin.Read(key); err != nil {
			return nil, err
		}
		switch key[0] {
		case interrupt:
			return nil, exitStatus(api.StatusDeclined)
		case backspace, erase:
			value = value[:max(0, len(value)-1)]
		case eraseLine:
			value = nil
		case '\r', '\n', endOfFile:
			// The rest of a pasted text belongs to the value, not to the shell.
			if value = append(value, '\n'); !tty.Readable(syscall.Stdin, pasteGap) {
				return value, nil
			}
		default:
			value = append(value, key[0])
		}
	}
	return value, nil
}
