package lockfile

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"
)

const corpus = "../../../shared/data/lockfiles"

type sample struct {
	name, file, text string
	want             []string
}

func samples(t *testing.T) []sample {
	t.Helper()
	table, err := os.ReadFile(filepath.Join(corpus, "expected.tsv"))
	if err != nil {
		t.Skipf("no shared lockfiles: %v", err)
	}
	want := map[string][]string{}
	for _, row := range strings.Split(strings.TrimSpace(string(table)), "\n")[1:] {
		cells := strings.Split(row, "\t")
		want[cells[0]] = append(want[cells[0]], strings.TrimSuffix(cells[1]+"@"+cells[2], "@-"))
	}
	paths, _ := filepath.Glob(filepath.Join(corpus, "*", "*"))
	if len(paths) != len(want) {
		t.Fatalf("%d files for %d cases", len(paths), len(want))
	}
	var all []sample
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name := filepath.Base(filepath.Dir(path))
		all = append(all, sample{name, filepath.Base(path), string(data), want[name]})
	}
	return all
}

// outcome is in the words of expected.tsv.
func outcome(file, text string) ([]string, error) {
	parsed, err := parseStored(file, []byte(text))
	if err != nil {
		return []string{"ERROR"}, err
	}
	if len(parsed.Packages) == 0 {
		return []string{"NONE"}, nil
	}
	var got []string
	for _, p := range parsed.Packages {
		got = append(got, p.String())
	}
	return got, nil
}

func reindent(text, unit string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		content := strings.TrimLeft(line, " ")
		out.WriteString(strings.Repeat(unit, (len(line)-len(content))/2) + content)
	}
	return out.String()
}

func TestCorpusGivesExactlyTheExpectedPackagesHoweverItIsSaved(t *testing.T) {
	for _, s := range samples(t) {
		var wide []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + s.text)) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		variants := map[string]string{
			"as it is": s.text, "BOM": "\ufeff" + s.text, "CRLF": strings.ReplaceAll(s.text, "\n", "\r\n"), "UTF-16": string(wide),
			"four spaces": reindent(s.text, "    "), "one space": reindent(s.text, " "), "tabs": reindent(s.text, "\t"),
			"no last newline": strings.TrimSpace(s.text), "blank lines": "\n" + s.text + "\n\n",
			"trailing spaces": strings.ReplaceAll(s.text, "\n", " \n"),
		}
		for how, text := range variants {
			if got, err := outcome(s.file, text); !slices.Equal(got, s.want) {
				t.Errorf("%s, %s: got %v (%v), want %v", s.name, how, got, err, s.want)
			}
		}
	}
}

func TestMergeMarkersAreNamedInEveryFormat(t *testing.T) {
	for _, s := range samples(t) {
		_, err := parseStored(s.file, []byte("<<<<<<< HEAD\n"+s.text+"\n=======\n"+s.text+"\n>>>>>>> theirs\n"))
		if err == nil || err.Error() != s.file+": line 1 is a merge conflict marker" {
			t.Errorf("%s: %v", s.name, err)
		}
	}
}
