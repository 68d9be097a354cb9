package textfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// LineSeparators end a line in an editor, but in none of the formats that fend reads.
const LineSeparators = "\u0085\u2028\u2029"

// Plain returns text as it looks: without invisible characters, and with ASCII
// for the spaces, quotes and dashes that an editor or a web page substitutes.
func Plain(text string) string { return strings.Map(plain, text) }

func plain(r rune) rune {
	switch {
	case r <= unicode.MaxASCII:
		return r
	case strings.ContainsRune(LineSeparators, r):
		return '\n'
	case unicode.IsSpace(r):
		return ' '
	case unicode.Is(unicode.Cf, r):
		return -1
	case strings.ContainsRune("“”„", r):
		return '"'
	case strings.ContainsRune("‘’‚", r):
		return '\''
	case strings.ContainsRune("‐‑–—−", r):
		return '-'
	}
	return r
}

// Oddity names the first character of text that [Plain] changes or that
// [DecodeLoosely] could not read, as "the curly quote U+201C". It is "" for none.
func Oddity(text string) string {
	for _, r := range text {
		switch looks := plain(r); {
		case r == unicode.ReplacementChar:
			return "a character that is not in UTF-8"
		case looks == r:
		case looks == '"' || looks == '\'':
			return fmt.Sprintf("the curly quote %U", r)
		case looks == '-':
			return fmt.Sprintf("the typographic dash %U", r)
		default:
			return fmt.Sprintf("the invisible character %U", r)
		}
	}
	return ""
}

// IsJavaScriptSpace reports whether Node's tools trim r as white space.
func IsJavaScriptSpace(r rune) bool { return r == '\ufeff' || (unicode.IsSpace(r) && r != '\u0085') }

// maxListed bounds the search of a folder, which each command pays for.
const maxListed = 10_000

// A Misnamed file was saved under a name that only looks like the one that is read.
type Misnamed struct {
	// Path is the folder that was searched, joined with the name that the file has.
	Path, Meant string
	// Shadowed says that a file with the right name is there too.
	Shadowed bool
}

// String is safe to print.
func (m Misnamed) String() string {
	return fmt.Sprintf(`"%s" is not read, as its name is not exactly %s`, safetext.Line(m.Path, 300), m.Meant)
}

// Err returns the mistake as an error, with its remedy.
func (m Misnamed) Err() error {
	return hint.Wrap(errors.New(m.String()), "rename it to %s, or remove it", m.Meant)
}

// FindMisnamed returns the files of dir whose names differ from one of names only in letter case, stray
// blanks, or an extension that an editor added. names are in lower case. A difference that the file system
// ignores does not count.
func FindMisnamed(dir string, names ...string) (found []Misnamed) {
	folder, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer folder.Close()
	listed, _ := folder.Readdirnames(maxListed)
	for _, name := range listed {
		meant := meantName(name)
		if meant == name || !slices.Contains(names, meant) {
			continue
		}
		path := filepath.Join(dir, name)
		info, err := os.Lstat(path)
		if right, rightErr := os.Lstat(filepath.Join(dir, meant)); err == nil && (rightErr != nil || !os.SameFile(info, right)) {
			found = append(found, Misnamed{path, meant, rightErr == nil})
		}
	}
	slices.SortFunc(found, func(a, b Misnamed) int { return strings.Compare(a.Path, b.Path) })
	return found
}

func meantName(name string) string {
	name = strings.ToLower(strings.TrimSpace(Plain(name)))
	extension := filepath.Ext(name)
	if rest := strings.TrimSuffix(name, extension); extension == ".txt" || extension == ".rtf" || extension == filepath.Ext(rest) {
		return rest
	}
	return name
}
