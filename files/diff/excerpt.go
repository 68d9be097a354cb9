package diff

import (
	"bytes"
	"fmt"
	"io/fs"
	"strings"
	"unicode/utf8"
)

// An Excerpt is a bounded diff in parts, for a client that lays it out itself.
type Excerpt struct {
	// Remarks say what the hunks cannot, such as a mode or a symlink's target.
	Remarks []string
	// Hunks are the lines of [Write] from its first position on.
	Hunks string
	// Partial says that some of the change is not shown. A remark says why.
	Partial bool
	// Escaped says that a side has characters that the hunks can show only as escapes.
	Escaped bool
	// Special says that there is more to the change than text: a symlink, another kind or mode, or a new program.
	Special bool
}

// ExcerptOf returns the diff with its hunks cut to at most lines lines and size bytes.
func ExcerptOf(before, after Side, lines, size int) Excerpt {
	var whole strings.Builder
	_ = Write(&whole, "", before, after) // a builder cannot fail
	head, hunks, found := strings.Cut(whole.String(), "\n@@")
	if found {
		hunks = "@@" + hunks
	}
	e := Excerpt{Special: isSpecial(before, after)}
	for line := range strings.Lines(head) {
		if remark, ok := strings.CutPrefix(strings.TrimSuffix(line, "\n"), `\ `); ok {
			e.Remarks = append(e.Remarks, remark)
		}
	}
	for _, side := range []Side{before, after} {
		hidden := side.TooLarge || side.isFile() && (side.isTooLarge() || isBinary(side.Content))
		e.Partial = e.Partial || hidden && !haveSameContents(before, after)
		e.Escaped = e.Escaped || !hidden && hunks != "" && hasInvisible(side.Content)
	}
	if e.Hunks = cut(hunks, lines, size); len(e.Hunks) < len(hunks) {
		rest := strings.Count(hunks[len(e.Hunks):], "\n")
		e.Remarks = append(e.Remarks, fmt.Sprintf("the diff is cut short: its last %d of %d lines are NOT SHOWN in full", rest, strings.Count(hunks, "\n")))
		e.Partial = true
	}
	return e
}

// cut may end within a line, so that a file of one long line shows its beginning.
func cut(text string, lines, size int) string {
	end := 0
	for line := range strings.Lines(text) {
		if lines--; lines < 0 {
			break
		}
		end += len(line)
	}
	for end = min(end, size); end < len(text) && !utf8.RuneStart(text[end]); {
		end--
	}
	return text[:end]
}

func isSpecial(before, after Side) bool {
	switch {
	case before.Mode.Type() == fs.ModeSymlink || after.Mode.Type() == fs.ModeSymlink:
		return true
	case before.Missing:
		return after.isFile() && after.Mode&0o111 != 0
	}
	return !after.Missing && before.Mode != after.Mode
}

func hasInvisible(content []byte) bool {
	for len(content) > 0 {
		r, size := utf8.DecodeRune(content)
		if !isVisibleRune(r, size) && r != '\n' && r != '\t' && !bytes.HasPrefix(content, []byte("\r\n")) {
			return true
		}
		content = content[size:]
	}
	return false
}
