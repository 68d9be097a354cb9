// Package safetext makes text from a guest or a project folder fit to show:
// bounded, and unable to steer a terminal or reorder what stands around it.
package safetext

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Line returns s as one line of at most limit characters, with whatever is not
// printable written as a Go escape. A line that was cut ends in an ellipsis.
func Line(s string, limit int) string {
	var out strings.Builder
	for shown := 0; s != ""; {
		r, size := utf8.DecodeRuneInString(s)
		piece := s[:size]
		if !unicode.IsGraphic(r) || (r == utf8.RuneError && size == 1) {
			quoted := strconv.QuoteToASCII(piece)
			piece = quoted[1 : len(quoted)-1]
		}
		s = s[size:]
		shown += utf8.RuneCountInString(piece)
		if shown > limit || (shown == limit && s != "") {
			out.WriteString("…")
			break
		}
		out.WriteString(piece)
	}
	return out.String()
}

// Lines applies [Line] to each line of s.
func Lines(s string, limit int) string {
	lines := strings.Split(s, "\n")
	for i, line := range lines {
		lines[i] = Line(strings.TrimSuffix(line, "\r"), limit)
	}
	return strings.Join(lines, "\n")
}

// Path is [Line] with a limit that suits a path.
func Path(path string) string { return Line(path, 300) }
