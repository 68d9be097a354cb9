package tty

import (
	"bytes"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/fend-dev/fend/internal/weakened"
)

const (
	enq = 0x05
	bel = 0x07
	can = 0x18
	sub = 0x1a
	esc = 0x1b
	del = 0x7f

	// maxSequence has room for a hyperlink. A longer sequence is dropped.
	maxSequence = 4096
)

type filterState uint8

const (
	inText filterState = iota
	inEscape
	// inControl is a control sequence (CSI), and inCommand an operating system command (OSC).
	inControl
	inCommand
	// inString is any other string. They carry passthrough, remote control and
	// file transfer, and queries whose answers repeat the question.
	inString
)

// A Filter takes out of a command's output whatever would make the terminal act
// beyond its screen: use the clipboard, or type text of the command's choosing.
// It passes on only whole characters and whole sequences, so what it drops
// cannot join up the pieces of another. The zero value is ready to use.
type Filter struct {
	state filterState
	// held is the unfinished character or sequence.
	held    []byte
	tooLong bool
}

// Apply returns what is fit to show of the next piece of output.
func (f *Filter) Apply(output []byte) []byte {
	if weakened.Off(weakened.TerminalFilter) {
		return slices.Clone(output)
	}
	shown := make([]byte, 0, len(output))
	for _, b := range output {
		shown = f.step(shown, b)
	}
	return shown
}

func (f *Filter) begin(state filterState, held ...byte) {
	f.state, f.held, f.tooLong = state, append(f.held[:0], held...), false
}

func (f *Filter) hold(b byte) {
	if f.tooLong = len(f.held) >= maxSequence; !f.tooLong {
		f.held = append(f.held, b)
	}
}

// finish ends the held sequence, and shows it if it is harmless.
func (f *Filter) finish(shown []byte, harmless bool, end ...byte) []byte {
	if harmless && !f.tooLong {
		shown = append(append(shown, f.held...), end...)
	}
	f.begin(inText)
	return shown
}

func (f *Filter) step(shown []byte, b byte) []byte {
	switch {
	case f.state == inText && len(f.held) > 0:
		return f.continueCharacter(shown, b)
	case b == esc:
		if f.state == inCommand {
			shown = f.finish(shown, harmlessCommand(f.held[2:]), esc, '\\')
		}
		f.begin(inEscape, esc)
	case b == can || b == sub:
		f.begin(inText)
	case f.state == inCommand && b == bel:
		return f.finish(shown, harmlessCommand(f.held[2:]), bel)
	case f.state == inCommand:
		f.hold(b)
	case f.state == inString, b == enq: // ENQ types the terminal's answerback text
	case b < ' ' || b == del: // these act at once, also inside a sequence
		return append(shown, b)
	case b >= utf8.RuneSelf:
		f.begin(inText)
		return f.continueCharacter(shown, b)
	case f.state == inEscape:
		return f.continueEscape(shown, b)
	case f.state == inControl:
		if f.hold(b); b >= '@' {
			return f.finish(shown, harmlessControl(f.held[2:]))
		}
	default:
		return append(shown, b)
	}
	return shown
}

// continueCharacter drops C1 controls, which are other spellings of the
// sequences above, and replaces what is not UTF-8, since it could hide one.
func (f *Filter) continueCharacter(shown []byte, b byte) []byte {
	if f.held = append(f.held, b); !utf8.FullRune(f.held) {
		return shown
	}
	r, size := utf8.DecodeRune(f.held)
	brokenOff := size < len(f.held)
	if f.begin(inText); !isC1(r) {
		shown = utf8.AppendRune(shown, r)
	}
	if brokenOff {
		return f.step(shown, b)
	}
	return shown
}

func isC1(r rune) bool { return 0x80 <= r && r <= 0x9f }

func (f *Filter) continueEscape(shown []byte, b byte) []byte {
	f.hold(b)
	if len(f.held) == 2 {
		switch b {
		case '[':
			f.state = inControl
			return shown
		case ']':
			f.state = inCommand
			return shown
		case 'P', 'X', '^', '_', 'k':
			f.state = inString
			return shown
		}
	}
	if b < '0' {
		return shown
	}
	// A lone terminator has nothing to end, and % leaves UTF-8, after which the
	// bytes of ordinary characters would be C1 controls.
	return f.finish(shown, f.held[1] != '\\' && f.held[1] != '%')
}

// harmlessControl judges a CSI sequence's parameters and final byte.
func harmlessControl(body []byte) bool {
	switch body[len(body)-1] {
	case 't': // sizes and the title stack; the rest move the window, or type its title
		return slices.Contains([]int{14, 16, 18, 19, 22, 23}, leadingNumber(body[:len(body)-1]))
	case 'i': // printing, which some terminals pipe into a program
		return false
	case 'y': // a checksum of the screen, by which it can be read
		return !bytes.Contains(body, []byte("*"))
	}
	return true
}

// harmlessCommand allows titles, colours, links, progress and prompt marks.
func harmlessCommand(body []byte) bool {
	if !utf8.Valid(body) || bytes.ContainsFunc(body, func(r rune) bool { return r < ' ' || r == del || isC1(r) }) {
		return false
	}
	allowed := []int{0, 1, 2, 4, 8, 10, 11, 12, 104, 110, 111, 112, 133}
	return slices.Contains(allowed, leadingNumber(body)) || bytes.HasPrefix(body, []byte("9;4;"))
}

// leadingNumber returns -1 unless the first parameter is plain digits.
func leadingNumber(parameters []byte) int {
	first, _, _ := bytes.Cut(parameters, []byte(";"))
	number, err := strconv.ParseUint(string(first), 10, 16)
	if err != nil {
		return -1
	}
	return int(number)
}
