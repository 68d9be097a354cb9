package tty

import (
	"bytes"
	"slices"
	"strings"
)

const (
	csi = "\x1b["

	// maxDrawing is how much of a full-screen program's output is kept, at least.
	maxDrawing = 512 << 10
	// maxLastLine is the longest unfinished line that is written again.
	maxLastLine = 16 << 10
)

// A screen follows what is written to the terminal, so that a question can put
// it back afterwards. It is no emulator: it keeps the output that would draw
// again what a question covers, and leaves the drawing to the terminal.
type screen struct {
	modes
	// alternate is the mode by which the command entered the alternate screen, or "".
	alternate string
	// drawing has the output since the last newline, or since the alternate screen was entered. It
	// begins with the sequences that set the modes in effect at that point.
	drawing []byte
	// earlier is the part of the alternate screen's drawing before that.
	earlier []byte
	// resumeAt is where drawing goes on from earlier, past its modes.
	resumeAt int
	// incomplete says that the start of the drawing was dropped.
	incomplete bool
	// moved says that the cursor has left its line other than by a newline, and
	// linesSince counts the newlines after that.
	moved      bool
	linesSince int
	// kittyKeys says that the command has used kitty's keyboard protocol.
	kittyKeys bool
}

// follow takes output that has passed a [Filter], and so has only whole sequences.
func (s *screen) follow(output []byte) {
	for len(output) > 0 {
		length := bytes.IndexByte(output, esc)
		if length < 0 {
			length = len(output)
		}
		if length > 0 {
			s.text(output[:length])
		} else if length = sequenceLength(output); s.sequence(output[:length]) {
			s.drawing = append(s.drawing, output[:length]...)
		}
		output = output[length:]

		if s.alternate != "" && len(s.drawing) > maxDrawing {
			s.incomplete = s.earlier != nil
			s.earlier, s.drawing = s.drawing, s.appendAll(s.earlier[:0], true)
			s.resumeAt = len(s.drawing)
		} else if s.alternate == "" && len(s.drawing) > maxLastLine {
			s.startDrawing()
		}
	}
}

func (s *screen) startDrawing() {
	s.drawing, s.earlier, s.incomplete = s.appendAll(s.drawing[:0], s.alternate != ""), nil, false
}

func (s *screen) text(text []byte) {
	const shiftOut, shiftIn = 0x0e, 0x0f
	if out, in := bytes.LastIndexByte(text, shiftOut), bytes.LastIndexByte(text, shiftIn); out > in {
		s.change("shift", "\x0e", "\x0f")
	} else if in > out {
		s.change("shift", "", "")
	}
	if last := bytes.LastIndexByte(text, '\n'); last >= 0 && s.alternate == "" {
		s.linesSince += bytes.Count(text, []byte("\n"))
		s.startDrawing()
		text = text[last+1:]
	}
	for part := range bytes.SplitSeq(text, []byte{bel}) {
		s.drawing = append(s.drawing, part...)
	}
}

// sequenceLength returns the length of the escape sequence that output starts with.
func sequenceLength(output []byte) int {
	for i := 1; i < len(output); i++ {
		switch b := output[i]; output[1] {
		case '[':
			if i > 1 && b >= '@' {
				return i + 1
			}
		case ']':
			if b == bel || b == '\\' && output[i-1] == esc {
				return i + 1
			}
		default:
			if b >= '0' {
				return i + 1
			}
		}
	}
	return len(output)
}

// sequence records an escape sequence, and reports whether it belongs in the
// drawing. A query does not, since the terminal would answer it a second time.
func (s *screen) sequence(sequence []byte) (draws bool) {
	if len(sequence) < 2 {
		return false
	}
	switch kind := sequence[1]; kind {
	case '[':
		return len(sequence) > 2 && s.control(sequence)
	case ']':
		return s.command(string(sequence))
	case 'c':
		*s = screen{moved: true}
		return false
	case '=', '>':
		s.change("keypad", string(sequence), "\x1b>")
	case '(':
		s.change("(", string(sequence), "\x1b(B")
	case '7', '8', 'M':
		s.noteMove()
	}
	return sequence[1] != 'Z'
}

func (s *screen) noteMove() { s.moved, s.linesSince = true, 0 }

// command follows an OSC sequence that sets the default colours, and keeps one that makes a link.
func (s *screen) command(sequence string) (draws bool) {
	switch number := strings.TrimRight(strings.SplitN(sequence[2:], ";", 2)[0], "\a\x1b\\"); number {
	case "10", "11":
		if strings.Contains(sequence, "?") {
			return false
		}
		s.change("colour "+number, sequence, "\x1b]1"+number+"\a")
	case "110", "111":
		s.change("colour "+number[1:], "", "")
	default:
		return number == "8"
	}
	return true
}

// control follows a CSI sequence.
func (s *screen) control(sequence []byte) (draws bool) {
	parameters, final := sequence[2:len(sequence)-1], sequence[len(sequence)-1]
	plain := len(bytes.Trim(parameters, "0123456789;:")) == 0
	switch {
	case final == 'h' || final == 'l':
		return s.toggleAll(string(parameters), final == 'h')
	case final == 'm' && plain:
		s.style(sequence, parameters)
	case final == 'm' && bytes.HasPrefix(parameters, []byte(">4")):
		s.change("modified keys", string(sequence), csi+">4;0m")
	case final == 'p' && string(parameters) == "!":
		s.softReset()
	case final == 'u' && !plain:
		s.kittyKeys = true
		return false
	case !plain:
		return false
	case final == 'r':
		s.change(scrollRegion, string(sequence), csi+"r")
		s.noteMove()
	case strings.IndexByte("ABEFHLMSTdefsu", final) >= 0:
		s.noteMove()
	default: // those that stay on the line, or erase
		return strings.IndexByte("@CDGIJKPXZ`abg", final) >= 0
	}
	return true
}

// toggleAll follows a sequence that turns modes on or off.
func (s *screen) toggleAll(parameters string, on bool) (draws bool) {
	numbers, private := strings.CutPrefix(parameters, "?")
	switched := false
	for name := range strings.SplitSeq(numbers, ";") {
		if name = strings.TrimLeft(name, "0"); private {
			name = "?" + name
		}
		if !slices.Contains([]string{"?47", "?1047", "?1049"}, name) {
			s.toggle(name, on)
			continue
		}
		if s.alternate, switched = "", true; on {
			s.alternate = name
		}
	}
	if switched {
		s.moved = false
		s.startDrawing()
	}
	return !switched
}

// redraws reports whether the command, on the main screen, may go back to lines
// that it has written. Such a program hides the cursor before its first frame.
func (s *screen) redraws(rows int) bool {
	return s.moved && s.linesSince <= rows || s.has(hiddenCursor) || s.has(scrollRegion) || s.has(originMode)
}

// isFull reports whether the command lays out the whole screen: on the alternate
// one, as vim does, or on the main one, as top does.
func (s *screen) isFull() bool {
	return s.alternate != "" || s.has(scrollRegion) || s.moved && s.has(hiddenCursor)
}

// replay returns the output that draws the last line, or the alternate screen, again.
func (s *screen) replay() []byte {
	if s.earlier == nil {
		return slices.Clone(s.drawing)
	}
	return slices.Concat(s.earlier, s.drawing[s.resumeAt:])
}
