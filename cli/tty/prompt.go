package tty

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// resetSequence undoes what a command may have done to hide or restyle a question: it ends any open
// escape sequence, and resets colours, the character set, wrapping, synchronized output and the
// cursor.
const resetSequence = "\x18\x1b\\\x1b[0m\x0f\x1b(B\x1b[?7h\x1b[?2026l\x1b[?25h"

// discardInputFor is how long input is dropped before a question appears. It lets the terminal finish
// replying to the command's queries, and the user finish answering a question that the command faked.
const discardInputFor = 400 * time.Millisecond

const (
	enterAlternate, leaveAlternate = csi + "?1049h", csi + "?1049l"
	freshLine                      = "\r\n" + csi + "J"
	// plainKeys turns kitty's keyboard protocol off until previousKeys.
	plainKeys, previousKeys = csi + ">0u", csi + "<u"
)

// A Prompt is fend's exclusive use of the terminal. Where it appears depends on the command:
//   - Below the output of one that only scrolls, whose unfinished line is then written again.
//   - On the alternate screen, if the command redraws lines, and so counts on the cursor staying put.
//   - On the main screen, if the command has the alternate one, which is then drawn again.
type Prompt struct {
	t      *Terminal
	before unix.Termios
	// screen is a copy of the command's screen. It stays current, because the command's output is held back.
	screen screen
	// scrolls says that the command only scrolls, and onAlternate that the prompt has entered the alternate screen.
	scrolls, onAlternate bool
	// shown says that the cursor has left the command's line, and midLine that it is not at the start of one.
	shown, midLine bool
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
	err := errors.Join(WriteAll(t.out, []byte(p.takeScreen())), sleep(ctx, discardInputFor))
	if err == nil {
		err = unix.IoctlSetTermios(t.in, setAndDiscard, &lines)
	}
	if err != nil {
		p.Close()
		return nil, err
	}
	p.shown = true
	p.write(freshLine)
	return p, nil
}

// takeScreen returns what makes room for the question, and turns off the command's modes.
func (p *Prompt) takeScreen() string {
	rows, _ := p.t.Size()
	p.t.mu.Lock()
	p.screen = p.t.screen
	ended := p.t.closed
	p.t.mu.Unlock()

	s := &p.screen
	take := s.undo(false) + s.undo(true)
	switch {
	case ended: // There is nothing to put back.
		take = s.undo(false)
		p.screen = screen{}
	case s.alternate != "":
		if take += csi + s.alternate + "l"; s.alternate != "?1049" {
			take += csi + "999H" // The older modes do not put the cursor back, and the question erases what is below it.
		}
	case s.redraws(rows):
		p.onAlternate = true
		take = enterAlternate + take
	default:
		p.scrolls = true
	}
	// Last, since a switch of screens can bring back styles, and each screen has its own keys.
	if take += resetSequence; s.kittyKeys {
		take += plainKeys
	}
	return take
}

// returnScreen returns what puts the command's screen and modes back.
func (p *Prompt) returnScreen() (back []byte) {
	s := &p.screen
	if s.kittyKeys {
		back = append(back, previousKeys...)
	}
	if p.midLine {
		back = append(back, "\r\n"...)
	}
	switch {
	case p.onAlternate:
		// A scroll region moves the cursor, so it is set before the cursor is put back.
		return s.appendAll(append(s.appendAll(back, true), leaveAlternate+csi+"m"...), false)
	case s.alternate != "":
		return append(append(back, csi+s.alternate+"h"+csi+"H"+csi+"2J"...), s.replay()...)
	case p.shown && p.scrolls:
		return append(back, s.replay()...)
	}
	return s.appendAll(back, false)
}

// Say shows text, which must be safe to print.
func (p *Prompt) Say(text string) {
	if rows, _ := p.t.Size(); p.onAlternate && rows > 0 && strings.Count(text, "\n") >= rows {
		// The alternate screen has no scrollback, and the user must be able to read it all.
		p.onAlternate = false
		p.write(leaveAlternate + resetSequence + freshLine)
	}
	p.midLine = !strings.HasSuffix(text, "\n")
	p.write(text)
}

func (p *Prompt) write(text string) { _ = WriteAll(p.t.out, []byte(text)) }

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
	p.midLine = !bytes.HasSuffix(line, []byte("\n"))
	return strings.TrimSpace(string(line)), err
}

// Close gives the terminal back as the command had it. What else was typed does not reach the command.
func (p *Prompt) Close() {
	if p.t.Foreground() {
		_ = unix.IoctlSetTermios(p.t.in, setAndDiscard, &p.before)
	}
	_ = p.t.show(p.returnScreen())
	if p.screen.incomplete {
		p.t.requestRedraw()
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
