package tty

import (
	"strings"
	"testing"
)

func followed(output string) *screen {
	var s screen
	s.follow(new(Filter).Apply([]byte(output)))
	return &s
}

func TestWhatIsWrittenAgain(t *testing.T) {
	for output, want := range map[string]string{
		"done\r\n":                      "",
		"\x1b[31mred\r\nhalf\a":         "\x1b[31mhalf",
		"\x1b[1m\x1b[0m\x1b[?2004h\r\n": "\x1b[?2004h",
		"\x1b[?1000h\x1b[?1002l\r\n":    "",
		"\x1b]11;#000\a\x1b[>4;2m\r\n":  "\x1b]11;#000\a\x1b[>4;2m",
		"\x1b[?25l\x1bcnew":             "new",
		"old\x1b[?1049hone\r\ntwo":      "one\r\ntwo",
		"\x1b[?1049hgone\x1b[?1049l":    "",
		// The terminal would answer these again, and the command would take that for keys.
		"a\x1b[6n\x1b[c\x1b[>q\x1b[?u\x1b[18t\x1b[?2026$p\x1b]11;?\a\x1b[?4m\x1bZb": "ab",
	} {
		if got := string(followed(output).replay()); got != want {
			t.Errorf("after %q: got %q, want %q", output, got, want)
		}
	}
}

func TestACommandScrollsAgainOnceItsLastRedrawIsOffTheScreen(t *testing.T) {
	for lines, want := range map[int]bool{10: true, 11: false} {
		if got := followed("\x1b[2A" + strings.Repeat("log\r\n", lines)).redraws(10); got != want {
			t.Errorf("after %d lines: got %v", lines, got)
		}
	}
}

func FuzzScreen(f *testing.F) {
	f.Add(editor)
	f.Fuzz(func(t *testing.T, output string) {
		if replay := followed(output).replay(); string(new(Filter).Apply(replay)) != string(replay) {
			t.Errorf("after %q, %q is written again, which the filter would not pass", output, replay)
		}
	})
}

func BenchmarkScreen(b *testing.B) {
	output := []byte(strings.Repeat("\x1b[32m✓\x1b[39m a test has passed \x1b[2m(3 ms)\x1b[22m\r\n", 1000))
	var s screen
	b.SetBytes(int64(len(output)))
	for b.Loop() {
		s.follow(output)
	}
}
