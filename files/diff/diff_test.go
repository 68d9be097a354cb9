package diff

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func file(text string) Side { return Side{Mode: 0o644, Content: []byte(text)} }

func show(path string, before, after Side) string {
	var out strings.Builder
	if err := Write(&out, path, before, after); err != nil {
		panic(err)
	}
	return out.String()
}

func TestWhatIsSaid(t *testing.T) {
	noise := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	const both, added = "--- a/p\n+++ b/p\n", "--- /dev/null\n+++ b/p\n"
	none, link := Side{Missing: true}, Side{Mode: fs.ModeSymlink, Content: []byte("/etc\n+x ")}
	for _, c := range []struct {
		before, after Side
		want          string
	}{
		{file("1\n2\n3\n4\n5\n"), file("1\n2\n3\n4\n6"), both + "@@ -2,4 +2,4 @@\n 2\n 3\n 4\n-5\n+6\n\\ No newline at end of file\n"},
		{none, file("a\r\n"), added + "\\ new file, mode 644\n\\ lines end in CRLF\n@@ -0,0 +1,1 @@\n+a\n"},
		{file("a\n"), file("a\r\n"), both + "@@ -1,1 +1,1 @@\n-a\n+a\\r\n"},
		{Side{Mode: fs.ModeDir | 0o755}, none, "--- a/p\n+++ /dev/null\n\\ deleted folder, mode 755\n"},
		{file(""), link, both + "\\ was a file, mode 644\n\\ is now a symlink to /etc\\n+x\\x20\n"},
		{file(""), Side{Mode: fs.ModeSetuid | 0o755}, both + "\\ was a file, mode 644\n\\ is now a file that can be run, mode 4755\n\\ the contents are the same\n"},
		{file("-- a/q\n---\n"), file("++ b/q\n"), both + "@@ -1,2 +1,1 @@\n-\\x2d- a/q\n----\n+\\x2b+ b/q\n"},
		{file(""), file(strings.Repeat(" \n", 500) + "x\n"), both + "@@ -0,0 +1,501 @@\n+\n\\ and 499 more blank lines\n+x\n"},
		{Side{Mode: 0o644, TooLarge: true}, file("x\n"), both + "\\ the old contents are NOT SHOWN: they are too large\n@@ -0,0 +1,1 @@\n+x\n"},
		{file(""), file(strings.Repeat("\n", maxLines+1)), both + "\\ the new contents are NOT SHOWN: they are too large\n"},
		{file(""), file(string(noise)), both + "\\ the new contents are NOT SHOWN: 4096 bytes that are mostly not text\n"},
	} {
		if got := show("p", c.before, c.after); got != c.want {
			t.Errorf("got:\n%.500swant:\n%s", got, c.want)
		}
	}
	for _, script := range []string{"#!/bin/sh\nplanted\n" + string(noise), "planted\n" + strings.Repeat("echo\n", 99) + strings.Repeat("\x00", 9999)} {
		if !strings.Contains(show("p", none, file(script)), "\n+planted\n") {
			t.Errorf("%.20q is not shown", script)
		}
	}
}

func TestWhatCannotBeSeenIsSpelledOut(t *testing.T) {
	for text, want := range map[string]string{
		"\tcafé e\u0301 日本":                     "\tcafé e\u0301 日本",
		"x\r\x1b[2K\x7f\u009b\xff\b":            `x\r\x1b[2K\x7f\u009b\xff\b`,
		"\u202e\u200b\u2028\u00a0\u3164\u2800":  `\u202e\u200b\u2028\u00a0\u3164\u2800`,
		"a\ufe0f\U000e0041":                     `a\ufe0f\U000e0041`,
		"a\u0301\u0302\u0303":                   "a\u0301\u0302\\u0303",
		"a;" + strings.Repeat(" \t", 200) + "b": "a;«400 blanks»b",
		strings.Repeat("\x00", 99) + "b":        `«99 times \x00»b`,
	} {
		if got := visible(text); got != want {
			t.Errorf("%+q is shown as %+q", text, got)
		}
	}
}

func TestNoTextForgesAHeaderOrReachesTheTerminal(t *testing.T) {
	piece := rapid.OneOf(rapid.SampledFrom([]string{"\n", "\r", "++ ", "-- ", "--- ", "\x1b", "\xc2", "\x9b", "\x00"}), rapid.StringN(0, 2, -1))
	text := rapid.Map(rapid.SliceOf(piece), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		got := show(text.Draw(t, "path"), file(text.Draw(t, "before")), file(text.Draw(t, "after")))
		unsafe := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsPrint(r) }
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unsafe) || strings.Contains(got, "\n--- ") || strings.Count(got, "\n+++ ") != 1 {
			t.Fatalf("%+q", got)
		}
	})
}

func TestTheHunksTurnOneVersionIntoTheOther(t *testing.T) {
	lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "a\n", "a\n", "b\n", "c\n"}), 0, 400)
	rapid.Check(t, func(t *rapid.T) {
		old, now := lines.Draw(t, "old"), lines.Draw(t, "now")
		for range rapid.IntRange(0, 5).Draw(t, "doublings") {
			old, now = slices.Concat(old, old), slices.Concat(now, now)
		}
		var got []string
		at := 0
		for _, line := range slices.Collect(strings.Lines(show("p", file(strings.Join(old, "")), file(strings.Join(now, "")))))[2:] {
			var start, count int
			if _, err := fmt.Sscanf(line, "@@ -%d,%d", &start, &count); err == nil {
				start -= min(count, 1)
				got, at = append(got, old[at:start]...), start
			}
			if line[0] == ' ' || line[0] == '+' {
				got = append(got, line[1:])
			}
			if line[0] == ' ' || line[0] == '-' {
				if at++; old[at-1] != line[1:] {
					t.Fatalf("line %d is not %q", at, line)
				}
			}
		}
		if !slices.Equal(append(got, old[at:]...), now) {
			t.Fatal("the diff leads elsewhere")
		}
	})
}

func TestManyEditsDoNotBecomeOneBlock(t *testing.T) {
	var old, now strings.Builder
	for i := range 3000 {
		fmt.Fprintln(&old, i)
		if fmt.Fprintln(&now, i); i%10 == 0 {
			fmt.Fprintln(&now, "new")
		}
	}
	if got := show("p", file(old.String()), file(now.String())); strings.Contains(got, "\n-") {
		t.Errorf("%d lines are shown as removed", strings.Count(got, "\n-"))
	}
}
