package tty

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// neutral undoes what a command may have done to hide or restyle a question: it
// ends any open escape sequence, and resets colours, the character set,
// wrapping, held-back drawing and the cursor.
const neutral = "\x18\x1b\\\x1b[0m\x0f\x1b(B\x1b[?7h\x1b[?2026l\x1b[?25h"

// settle is time for a terminal to answer what the command asked it, and for a
// user to finish answering a question that the command faked. All of it is dropped.
const settle = 400 * time.Millisecond

// A Prompt is fend's exclusive use of the terminal.
type Prompt struct {
	t      *Terminal
	before unix.Termios
}

// Prompt takes the terminal from the command, whose output the caller must hold
// back until Close. Nothing that was typed before it returns counts as an answer.
func (t *Terminal) Prompt(ctx context.Context) (*Prompt, error) {
	for !t.Foreground() {
		if err := sleep(ctx, recheck); err != nil {
			return nil, err
		}
	}
	t.reading.Lock()
	p := &Prompt{t: t, before: t.settings()}
	lines := p.before
	lines.Iflag |= unix.ICRNL
	lines.Oflag |= unix.OPOST | unix.ONLCR
	lines.Lflag |= unix.ICANON | unix.ECHO | unix.ECHOE | unix.ISIG
	err := errors.Join(WriteAll(t.out, []byte(neutral)), sleep(ctx, settle))
	if err == nil {
		err = unix.IoctlSetTermios(t.in, setAndDiscard, &lines)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	p.Say("\r\n\x1b[J")
	return p, nil
}

// Say shows text, which must be safe to print.
func (p *Prompt) Say(text string) { _ = WriteAll(p.t.out, []byte(text)) }

// Line waits for the user to finish a line.
func (p *Prompt) Line(ctx context.Context) (string, error) {
	for !Readable(p.t.in, recheck) || !p.t.Foreground() {
		if err := sleep(ctx, time.Millisecond); err != nil {
			return "", err
		}
	}
	line, err := p.t.read()
	if err == nil && len(line) == 0 {
		err = io.EOF
	}
	return strings.TrimSpace(string(line)), err
}

// Close gives the terminal back. What else was typed does not reach the command.
func (p *Prompt) Close() {
	if p.t.Foreground() {
		_ = unix.IoctlSetTermios(p.t.in, setAndDiscard, &p.before)
	}
	p.t.reading.Unlock()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
