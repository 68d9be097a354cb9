package tty

import (
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

// filtered also checks that it makes no difference how the output is cut up.
func filtered(t *testing.T, output string) string {
	t.Helper()
	whole := string(new(Filter).Apply([]byte(output)))
	var f Filter
	var bytewise []byte
	for _, b := range []byte(output) {
		bytewise = append(bytewise, f.Apply([]byte{b})...)
	}
	if string(bytewise) != whole {
		t.Errorf("%q gives %q whole, and %q byte by byte", output, whole, bytewise)
	}
	return whole
}

func TestColoursAndFullScreenProgramsPass(t *testing.T) {
	for _, output := range []string{
		"plain\ttext\r\n\a\b", "héllo 日本 🎉 ”\ufffd",
		"\x1b[1;38;2;255;0;0mred\x1b[m", "\x1b[4:3m",
		"\x1b[?1049h\x1b[22;0;0t\x1b[2J\x1b[H\x1b(B\x1b=\x1b7\x1b[2 q\x1b[?1049l\x1b[23;0;0t",
		"\x1b[6n\x1b[c\x1b[>c\x1b[18t\x1b[?2026$p",
		"\x1b]0;title é\a", "\x1b]11;?\x1b\\", "\x1b]8;;https://example.test\x1b\\link\x1b]8;;\x1b\\", "\x1b]9;4;1;50\a",
	} {
		if got := filtered(t, output); got != output {
			t.Errorf("%q became %q", output, got)
		}
	}
}

func TestSequencesThatReachPastTheScreenAreDropped(t *testing.T) {
	for name, sequence := range map[string]string{
		"set the clipboard":       "\x1b]52;c;ZXZpbA==\a",
		"read the clipboard":      "\x1b]52;c;?\x1b\\",
		"with leading zeros":      "\x1b]052;c;ZXZpbA==\a",
		"with a control inside":   "\x1b]5\x002;c;ZXZpbA==\a",
		"hidden in a title":       "\x1b]0;\u009c\u009d52;c;ZXZpbA==\a",
		"iTerm2's":                "\x1b]1337;Copy=:ZXZpbA==\a",
		"kitty's":                 "\x1b]5522;type=read\x1b\\",
		"through tmux":            "\x1bPtmux;\x1b\x1b]52;c;ZXZpbA==\a\x1b\\",
		"kitty's remote control":  "\x1bP@kitty-cmd{}\x1b\\",
		"a file as an image":      "\x1b_Gt=f;L2V0Yw==\x1b\\",
		"an echoing query":        "\x1bP$q;id\r\x1b\\",
		"type the title":          "\x1b[21t",
		"type the title, oddly":   "\x1b[021;0t",
		"answerback":              "\x05",
		"print":                   "\x1b[5i",
		"read the screen":         "\x1b[1;1;1;1;1;1*y",
		"leave UTF-8":             "\x1b%@",
		"an endless title":        "\x1b]0;" + strings.Repeat("a", 2*maxSequence) + "\a",
		"joined by a dropped one": "\x1b\x05]52;c;ZXZpbA==\a",
	} {
		if got := filtered(t, "a"+sequence+"b"); got != "ab" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestOtherSpellingsOfControlsBecomeText(t *testing.T) {
	for output, want := range map[string]string{
		"\u009d52;c;AA\a":     "52;c;AA\a",
		"\x9d52;c;AA\a":       "\ufffd52;c;AA\a",
		"\xc2\x05\x9d52;c;AA": "\ufffd\ufffd52;c;AA",
		"\xe2\x80\x1b[31mcut": "\ufffd\x1b[31mcut",
	} {
		if got := filtered(t, output); got != want {
			t.Errorf("%q became %q, want %q", output, got, want)
		}
	}
}

func FuzzFilter(f *testing.F) {
	f.Add("\x1b]52;c;AA\a\x1b[1m\xc2\x9d\x1bPq\x1b\\")
	forbidden := regexp.MustCompile(`\x1b\]0*52|\x1b[PX^_]|[\x05\x{80}-\x{9f}]|\x1b\[0*2[01]t|\x1b$`)
	f.Fuzz(func(t *testing.T, output string) {
		got := filtered(t, output)
		if forbidden.MatchString(got) || !utf8.ValidString(got) {
			t.Errorf("%q became %q", output, got)
		}
		if again := filtered(t, got); again != got {
			t.Errorf("%q is not stable: %q", got, again)
		}
	})
}
