package diff

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	// maxBlankWidth is the widest run of spaces and tabs that is shown as it is.
	maxBlankWidth, tabWidth = 64, 8
	// A run of more than maxRepeats of one escape is shown as a count. Combining marks beyond
	// maxMarks on one letter are escaped.
	maxRepeats, maxMarks = 8, 2
	maxNameSize          = 4096
	brailleBlank         = '\u2800'
)

// isVisibleRune is false for a character that a terminal acts on, draws as nothing, or draws
// as a space.
func isVisibleRune(r rune, size int) bool {
	if r < utf8.RuneSelf {
		return ' ' <= r && r <= '~'
	}
	return size > 1 && unicode.IsPrint(r) && r != brailleBlank && !unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

// visible escapes the invisible characters of a line, and replaces long runs of them with a count.
func visible(line string) string {
	var out strings.Builder
	for marks := maxMarks; line != ""; {
		r, size := utf8.DecodeRuneInString(line)
		piece := line[:size]
		if marks++; r < utf8.RuneSelf || !unicode.IsMark(r) {
			marks = 0
		}
		switch {
		case r == ' ' || r == '\t':
			piece = line[:len(line)-len(strings.TrimLeft(line, " \t"))]
			if len(piece)+(tabWidth-1)*strings.Count(piece, "\t") > maxBlankWidth {
				fmt.Fprintf(&out, "«%d blanks»", len(piece))
			} else {
				out.WriteString(piece)
			}
		case isVisibleRune(r, size) && marks <= maxMarks:
			out.WriteString(piece)
		default:
			quoted, n := strconv.QuoteToASCII(piece), 1
			for strings.HasPrefix(line[n*size:], piece) {
				n++
			}
			if escape := quoted[1 : len(quoted)-1]; n > maxRepeats {
				fmt.Fprintf(&out, "«%d times %s»", n, escape)
			} else {
				out.WriteString(strings.Repeat(escape, n))
			}
			piece = line[:n*size]
		}
		line = line[len(piece):]
	}
	return out.String()
}

// visibleName also shows tabs, and a space at the end.
func visibleName(name string) string {
	if len(name) > maxNameSize {
		return visibleName(name[:maxNameSize]) + "«the rest is NOT SHOWN»"
	}
	name = strings.ReplaceAll(name, "\t", `\t`)
	if rest, ok := strings.CutSuffix(name, " "); ok {
		name = rest + `\x20`
	}
	return visible(name)
}

// isBinary reports whether content is mostly not text. NUL bytes alone do not decide, or a
// script could hide from the diff by including some.
func isBinary(content []byte) bool {
	const alwaysShown = 256
	nuls := bytes.Count(content, []byte{0})
	if nuls == 0 || len(content)-nuls <= alwaysShown || bytes.HasPrefix(content, []byte("#!")) {
		return false
	}
	text := 0
	for rest := content; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if isVisibleRune(r, size) || unicode.IsSpace(r) {
			text += size
		}
		rest = rest[size:]
	}
	return text < (len(content)-nuls)*6/10
}
