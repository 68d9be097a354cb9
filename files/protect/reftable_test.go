package protect

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"io"
	"os"
	"strings"
	"testing"
)

// Git 2.56 wrote the tables in testdata. Each logs the commits one, two and three, and two
// was made by `pull https://ada:canary-...@git.example.test/a`. In short.ref the login is
// one letter, and indexed.ref has enough commits for an index of its log blocks.
func readTable(t testing.TB, name string) []byte {
	table, err := os.ReadFile("testdata/" + name + ".ref")
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// inflateAll returns the contents of every zlib stream in data.
func inflateAll(data []byte) string {
	var text strings.Builder
	for i := range data {
		if reader, err := zlib.NewReader(bytes.NewReader(data[i:])); err == nil {
			if block, err := io.ReadAll(reader); err == nil {
				text.Write(block)
			}
		}
	}
	return text.String()
}

func TestAReftableLosesItsTokensAndKeepsTheRest(t *testing.T) {
	for name, c := range map[string]struct {
		footerSize int
		kept       string
	}{
		"sha1":    {68, "pull https://git.example.test/a: two"},
		"sha256":  {72, "pull https://git.example.test/a: two"},
		"indexed": {68, "pull https://git.example.test/a: two"},
		"short":   {68, "commit: three"},
	} {
		table := readTable(t, name)
		shown := GitLog.Redact(table)
		before, after := inflateAll(table), inflateAll(shown)
		if !strings.Contains(before, "@git.example.test") || strings.Contains(after, "@git.example.test") || strings.Contains(after, "canary") {
			t.Errorf("%s: %q became %q", name, before, after)
		}
		if len(shown) != len(table) || len(after) != len(before) || !strings.Contains(after, c.kept) || !strings.Contains(after, "(initial): one") {
			t.Errorf("%s: too much is gone from %q", name, after)
		}
		footer := shown[len(shown)-c.footerSize : len(shown)-4]
		if crc32.ChecksumIEEE(footer) != binary.BigEndian.Uint32(shown[len(shown)-4:]) {
			t.Errorf("%s: the footer's checksum is wrong", name)
		}
		if !bytes.Equal(GitLog.Redact(shown), shown) {
			t.Errorf("%s: a table without tokens was changed", name)
		}
	}
}

func TestAReftableThatIsCutShortShowsNothing(t *testing.T) {
	table := readTable(t, "sha1")
	for size := len("REFT"); size < len(table); size++ {
		if got := GitLog.Redact(table[:size]); !bytes.Equal(got, make([]byte, size)) {
			t.Fatalf("its first %d bytes show %q", size, got)
		}
	}
}

func TestNoTokenIsRestoredIntoAReftable(t *testing.T) {
	old := []byte("a b Ada 1\tpull https://canary@git.example.test/a\n")
	for start, want := range map[string]bool{"text\n": true, "REFT\n": false} {
		if got := RestoreGitLog(old, append([]byte(start), GitLog.Redact(old)...)); bytes.Contains(got, []byte("canary")) != want {
			t.Errorf("got %q", got)
		}
	}
}

func FuzzRedactingAReftableKeepsItsLength(f *testing.F) {
	f.Add(readTable(f, "sha1"))
	f.Add(readTable(f, "sha256"))
	f.Fuzz(func(t *testing.T, table []byte) {
		logMessages(table, 20) // a mutation seldom gets past the compression's checksum
		if got := GitLog.Redact(table); len(got) != len(table) {
			t.Errorf("%d bytes became %d", len(table), len(got))
		}
	})
}
