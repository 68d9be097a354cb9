// Package gitconfig reads git's configuration files. It follows no include.
package gitconfig

import (
	"iter"
	"strings"
)

// A Setting has a dotted name, with the section and the key in lower case:
// "includeif.gitdir:~/Work/.path".
type Setting struct{ Name, Value string }

// Parse returns the settings of text that have a value, up to its first malformed section.
func Parse(text string) []Setting {
	var settings []Setting
	for line := range Lines(text) {
		if line.Malformed {
			break
		}
		if strings.Contains(line.Setting, "=") {
			settings = append(settings, Setting{line.Section + "." + line.Key(), line.Value()})
		}
	}
	return settings
}

// A Line goes on past a backslash at the end of a value.
type Line struct {
	// These are its text, in order. Any may be empty.
	Header, Setting, Comment, End string
	// Section is the one in force after Header.
	Section string
	// Malformed says that Setting is a header that does not parse.
	Malformed bool
}

// Key returns the setting's own name in lower case.
func (l Line) Key() string {
	key, _, _ := strings.Cut(l.Setting, "=")
	return strings.ToLower(strings.Trim(key, blanks+bom))
}

// Value returns the setting's value without its quotes and escapes.
func (l Line) Value() string {
	_, text, _ := strings.Cut(l.Setting, "=")
	value, _ := cutValue(text)
	return value
}

const (
	blanks = " \t\r"
	bom    = "\ufeff"
)

// Lines yields all of text, whether or not git would accept it.
func Lines(text string) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		var line Line
		for text := text; text != ""; {
			line = Line{Section: line.Section}
			rest := text
			for !line.Malformed {
				header, ok := strings.CutPrefix(strings.TrimLeft(rest, blanks+bom), "[")
				if !ok {
					break
				}
				if section, after, ok := cutSection(header); ok {
					line.Section, rest = section, after
				} else {
					line.Malformed = true
				}
			}
			line.Header, text = text[:len(text)-len(rest)], rest
			_, rest = cutValue(text)
			line.Setting = text[:len(text)-len(rest)]
			comment, after, _ := strings.Cut(rest, "\n")
			line.Comment, text = strings.TrimSuffix(comment, "\r"), after
			line.End = rest[len(line.Comment) : len(rest)-len(after)]
			if !yield(line) {
				return
			}
		}
	}
}

// cutSection reads `section]` or `section "subsection"]`.
func cutSection(text string) (section, rest string, ok bool) {
	end := strings.IndexAny(text, "]\"\n")
	if end < 0 || text[end] == '\n' {
		return "", "", false
	}
	section = strings.ToLower(strings.TrimSpace(text[:end]))
	if text[end] == ']' {
		return section, text[end+1:], true
	}
	name := []byte(section + ".")
	for i := end + 1; i < len(text)-1 && text[i] != '\n'; i++ {
		if strings.HasPrefix(text[i:], `"]`) {
			return string(name), text[i+2:], true
		}
		if text[i] == '\\' && text[i+1] != '\n' {
			i++
		}
		name = append(name, text[i])
	}
	return "", "", false
}

// cutValue reads a value, and leaves the line end or comment after it.
func cutValue(text string) (value, rest string) {
	var out []byte
	quoted, kept, i := false, 0, 0
	for ; i < len(text) && text[i] != '\n' && !strings.HasPrefix(text[i:], "\r\n") && (quoted || (text[i] != '#' && text[i] != ';')); i++ {
		switch c := text[i]; {
		case !quoted && (c == ' ' || c == '\t'):
			if len(out) > 0 {
				out = append(out, c)
			}
			continue
		case c == '"':
			quoted = !quoted
		case strings.HasPrefix(text[i:], "\\\r\n"):
			i += 2
		case c == '\\' && i+1 < len(text):
			i++
			if at := strings.IndexByte("ntb", text[i]); at >= 0 {
				out = append(out, "\n\t\b"[at])
			} else if text[i] != '\n' {
				out = append(out, text[i])
			}
		default:
			out = append(out, c)
		}
		kept = len(out)
	}
	return string(out[:kept]), text[i:]
}
