package safetext

import "testing"

func TestLineIsInertAndBounded(t *testing.T) {
	for in, want := range map[string]string{
		"café 日本":                "café 日本",
		"a\x1b[2Jb":              `a\x1b[2Jb`,
		"a\nb\r":                 `a\nb\r`,
		"a\u202eb":               `a\u202eb`,
		"a\u009bb":               `a\u009bb`,
		"a\xffb":                 `a\xffb`,
		"exactly ten!":           "exactly ten!",
		"one more than the room": "one more th…",
	} {
		if got := Line(in, 12); got != want {
			t.Errorf("Line(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestLinesKeepsLineBreaks(t *testing.T) {
	if got, want := Lines("a\r\nb\x07", 80), "a\nb\\a"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
