package diff

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"
)

func TestAnExcerptSaysWhatItsLinesDoNot(t *testing.T) {
	text := func(content string) Side { return Side{Mode: 0o644, Content: []byte(content)} }
	none, binary := Side{Missing: true}, strings.Repeat("\x00\x01\x02", 200)
	for name, c := range map[string]struct {
		before, after Side
		want          string
	}{
		"an edit":    {text("a\r\n"), text("b\r\n"), `["lines end in CRLF"] "@@ -1,1 +1,1 @@\n-a\n+b\n"`},
		"a program":  {none, Side{Mode: 0o755}, `["new file that can be run, mode 755"] "" special`},
		"a mode":     {text(binary), Side{Mode: 0o600, Content: []byte(binary)}, `["was a file, mode 644" "is now a file, mode 600" "the contents are the same"] "" special`},
		"a symlink":  {none, Side{Mode: fs.ModeSymlink, Content: []byte("x\n@@")}, `["new symlink to x\\n@@"] "" special`},
		"binary":     {text(""), text(binary), `["the new contents are NOT SHOWN: 600 bytes that are mostly not text"] "" partial`},
		"too large":  {text(""), Side{Mode: 0o644, TooLarge: true}, `["the new contents are NOT SHOWN: they are too large"] "" partial`},
		"reordering": {text(""), text("a\u202eb\n"), `[] "@@ -0,0 +1,1 @@\n+a\\u202eb\n" escaped`},
		"many lines": {text(""), text("1\n2\n3\n4\n"), `["the diff is cut short: its last 2 of 5 lines are NOT SHOWN in full"] "@@ -0,0 +1,4 @@\n+1\n+2\n" partial`},
		"a long one": {text(""), text(strings.Repeat("é", 99) + "\n"), `["the diff is cut short: its last 1 of 2 lines are NOT SHOWN in full"] "@@ -0,0 +1,1 @@\n+éééééé" partial`},
	} {
		e := ExcerptOf(c.before, c.after, 3, 30)
		got := fmt.Sprintf("%q %q", e.Remarks, e.Hunks)
		for word, is := range map[string]bool{" partial": e.Partial, " escaped": e.Escaped, " special": e.Special} {
			if is {
				got += word
			}
		}
		if got != c.want {
			t.Errorf("%s:\ngot  %s\nwant %s", name, got, c.want)
		}
	}
}
