// Package diff shows a person how a file has changed. Start at [Write].
//
// Both versions are untrusted, so the output is escaped: their text cannot hide a line,
// imitate a file's header, or send control sequences to a terminal.
//
// A line's first character says what it is: "-" and "+" for a header or a changed line, " "
// for an unchanged one, "@" for a position, and "\" for a remark.
package diff

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff/lcs"
)

const (
	maxSize, maxLines = 4 << 20, 200_000
	contextLines      = 3
	// At most maxBlankLines blank lines in a row are shown. More could push code off the screen.
	maxBlankLines = 3
)

// A Side is one version of a path. A symlink's Content is its target.
type Side struct {
	Mode              fs.FileMode
	Content           []byte
	Missing, TooLarge bool
}

// Write writes the change to path as a unified diff. It is not meant for patch.
func Write(w io.Writer, path string, before, after Side) error {
	out := printer{bufio.NewWriter(w)}
	out.header("--- ", "a/"+path, before)
	out.header("+++ ", "b/"+path, after)
	was, is := before.kind(), after.kind()
	switch {
	case before.Missing && after.Missing:
	case before.Missing:
		out.remark("new %s", is)
	case after.Missing:
		out.remark("deleted %s", was)
	case was != is || after.Mode.Type() == fs.ModeSymlink:
		out.remark("was a %s", was)
		out.remark("is now a %s", is)
	}
	if haveSameContents(before, after) {
		out.remark("the contents are the same")
		return out.Flush()
	}
	old, now := out.textOf(before, "old"), out.textOf(after, "new")
	if crlf := strings.Count(old, "\r\n") + strings.Count(now, "\r\n"); crlf > 0 && crlf == strings.Count(old, "\n")+strings.Count(now, "\n") {
		out.remark("lines end in CRLF")
		old, now = strings.ReplaceAll(old, "\r\n", "\n"), strings.ReplaceAll(now, "\r\n", "\n")
	}
	out.hunks(slices.Collect(strings.Lines(old)), slices.Collect(strings.Lines(now)))
	return out.Flush()
}

func (s Side) isFile() bool { return !s.Missing && s.Mode.IsRegular() }

func (s Side) isTooLarge() bool {
	return s.TooLarge || len(s.Content) > maxSize || bytes.Count(s.Content, []byte("\n")) > maxLines
}

func haveSameContents(before, after Side) bool {
	return !before.TooLarge && !after.TooLarge && before.isFile() && after.isFile() && bytes.Equal(before.Content, after.Content)
}

// Name returns a path as the header of a diff has it.
func Name(path string) string { return visibleName(path) }

func (s Side) kind() string {
	name := "special file"
	switch {
	case s.Mode.Type() == fs.ModeSymlink && s.TooLarge:
		return "symlink whose target is NOT SHOWN"
	case s.Mode.Type() == fs.ModeSymlink:
		return "symlink to " + visibleName(string(s.Content))
	case s.Mode.IsDir():
		name = "folder"
	case s.Mode.IsRegular() && s.Mode&0o111 != 0:
		name = "file that can be run"
	case s.Mode.IsRegular():
		name = "file"
	}
	mode := s.Mode.Perm()
	for bit, octal := range map[fs.FileMode]fs.FileMode{fs.ModeSetuid: 0o4000, fs.ModeSetgid: 0o2000, fs.ModeSticky: 0o1000} {
		if s.Mode&bit != 0 {
			mode |= octal
		}
	}
	return fmt.Sprintf("%s, mode %03o", name, uint32(mode))
}

// A printer keeps its first error for Flush.
type printer struct{ *bufio.Writer }

func (p printer) header(mark, path string, s Side) {
	if s.Missing {
		path = "/dev/null"
	}
	fmt.Fprintln(p, mark+visibleName(path))
}

func (p printer) remark(format string, args ...any) { fmt.Fprintf(p, `\ `+format+"\n", args...) }

// textOf returns the text to compare for a side. For a binary or oversized file it prints a
// remark, and returns "".
func (p printer) textOf(s Side, age string) string {
	switch {
	case !s.isFile():
	case s.isTooLarge():
		p.remark("the %s contents are NOT SHOWN: they are too large", age)
	case isBinary(s.Content):
		p.remark("the %s contents are NOT SHOWN: %d bytes that are mostly not text", age, len(s.Content))
	default:
		return string(s.Content)
	}
	return ""
}

func (p printer) hunks(old, now []string) {
	budget := 10 * maxLines
	for changes := compare(old, now, lcs.Diff{End: len(old), ReplEnd: len(now)}, &budget); len(changes) > 0; {
		n := 1
		for n < len(changes) && changes[n].Start-changes[n-1].End <= 2*contextLines {
			n++
		}
		first, last := changes[0], changes[n-1]
		above, below := min(first.Start, contextLines), min(len(old)-last.End, contextLines)
		fmt.Fprintf(p, "@@ -%s +%s @@\n", span(first.Start-above, last.End+below), span(first.ReplStart-above, last.ReplEnd+below))
		at := first.Start - above
		for _, c := range changes[:n] {
			p.lines(" ", old[at:c.Start])
			p.lines("-", old[c.Start:c.End])
			p.lines("+", now[c.ReplStart:c.ReplEnd])
			at = c.End
		}
		p.lines(" ", old[at:at+below])
		changes = changes[n:]
	}
}

// compare returns the changes within a range. The library gives up after a hundred edits and
// reports the rest as one block, in which a malicious line would be hard to find. Such a
// block is compared again, until budget lines have been compared in all.
func compare(old, now []string, in lcs.Diff, budget *int) (changes []lcs.Diff) {
	*budget -= in.End - in.Start + in.ReplEnd - in.ReplStart
	for _, d := range lcs.DiffLines(old[in.Start:in.End], now[in.ReplStart:in.ReplEnd]) {
		d = lcs.Diff{Start: in.Start + d.Start, End: in.Start + d.End, ReplStart: in.ReplStart + d.ReplStart, ReplEnd: in.ReplStart + d.ReplEnd}
		if d != in && *budget > 0 && min(d.End-d.Start, d.ReplEnd-d.ReplStart) > 2*contextLines {
			changes = append(changes, compare(old, now, d, budget)...)
		} else {
			changes = append(changes, d)
		}
	}
	return changes
}

func span(start, end int) string {
	if start == end {
		return fmt.Sprintf("%d,0", start)
	}
	return fmt.Sprintf("%d,%d", start+1, end-start)
}

func (p printer) lines(mark string, lines []string) {
	for i := 0; i < len(lines); i++ {
		blank := 0
		for i+blank < len(lines) && strings.Trim(lines[i+blank], " \t") == "\n" {
			blank++
		}
		if blank > maxBlankLines {
			fmt.Fprintln(p, mark)
			p.remark("and %d more blank lines", blank-1)
			i += blank - 1
			continue
		}
		text, ended := strings.CutSuffix(lines[i], "\n")
		text = visible(text)
		if rest, ok := strings.CutPrefix(text, mark+mark); ok && mark != " " && strings.IndexAny(rest, " \t") == 0 {
			text = fmt.Sprintf(`\x%x%s`, mark, text[1:]) // or it would read as a file's header
		}
		fmt.Fprintln(p, mark+text)
		if !ended {
			p.remark("No newline at end of file")
		}
	}
}
