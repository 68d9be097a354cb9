package ignore

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A rule is one line of an ignore file, with its pattern in doublestar's syntax.
type rule struct {
	glob, lowerGlob                string
	negated, foldersOnly, anchored bool
}

func parse(text string) (rules []rule) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
		trimmed := strings.TrimRight(line, " ")
		if backslashes := len(trimmed) - len(strings.TrimRight(trimmed, `\`)); backslashes%2 == 1 && trimmed != line {
			trimmed += " "
		}
		if trimmed == "" || trimmed[0] == '#' {
			continue
		}
		var r rule
		line, r.negated = strings.CutPrefix(trimmed, "!")
		line, r.foldersOnly = strings.CutSuffix(line, "/")
		r.anchored = strings.Contains(line, "/")
		if r.glob = translate(strings.TrimPrefix(line, "/")); r.glob != "" {
			r.lowerGlob = lower(r.glob)
			rules = append(rules, r)
		}
	}
	return rules
}

// cost is about the most characters that matching compares.
func (r rule) cost(rel string) int {
	if strings.Contains(r.glob, "*") {
		return len(r.glob) * len(rel)
	}
	return len(r.glob)
}

// matches takes a path below the folder of the rule's file, or the last name alone unless the rule is anchored.
func (r rule) matches(rel string, isFolder, ignoreCase bool) bool {
	glob := r.glob
	if ignoreCase {
		glob = r.lowerGlob
	}
	return (isFolder || !r.foldersOnly) && doublestar.MatchUnvalidated(glob, rel)
}

// lower changes ASCII letters alone, as git does.
func lower(text string) string {
	out := []byte(text)
	for i, c := range out {
		if 'A' <= c && c <= 'Z' {
			out[i] += 'a' - 'A'
		}
	}
	return string(out)
}

// translate converts a gitignore pattern to doublestar's syntax. It returns "" for a
// malformed pattern, which matches nothing.
func translate(pattern string) string {
	var glob strings.Builder
	for rest := pattern; rest != ""; {
		c, startsName := rest[0], len(rest) == len(pattern) || pattern[len(pattern)-len(rest)-1] == '/'
		switch rest = rest[1:]; c {
		case '\\':
			if rest == "" {
				return ""
			}
			glob.WriteString(literal(rest[0]))
			rest = rest[1:]
		case '*':
			after := strings.TrimLeft(rest, "*")
			switch double := startsName && after != rest; {
			case double && after == "":
				glob.WriteString("**/?*") // "a/**" does not match "a"
			case double && after[0] == '/':
				glob.WriteString("**")
			case startsName && (after == "" || after[0] == '/'):
				glob.WriteString("?*")
			default:
				glob.WriteByte('*')
			}
			rest = after
		case '[':
			var class string
			if class, rest = cutClass(rest); class == "" {
				return ""
			}
			glob.WriteString(class)
		case '?':
			glob.WriteByte(c)
		default:
			glob.WriteString(literal(c))
		}
	}
	if strings.HasSuffix(pattern, "/") {
		return ""
	}
	return glob.String()
}

func literal(c byte) string {
	if strings.IndexByte(`\*?[]{}!^-`, c) >= 0 {
		return string([]byte{'\\', c})
	}
	return string([]byte{c})
}

var namedClasses = map[string]string{
	"alnum": "0-9A-Za-z", "alpha": "A-Za-z", "blank": " \t", "cntrl": "\x01-\x1f\x7f", "digit": "0-9", "graph": `\!-.0-~`, "lower": "a-z",
	"print": " -.0-~", "punct": "\\!-.:-@\\[-`\\{-~", "space": " \t\n\r", "upper": "A-Z", "xdigit": "0-9A-Fa-f",
}

// cutClass reads what follows a "[".
func cutClass(text string) (class, rest string) {
	out := []byte("[")
	if text != "" && (text[0] == '!' || text[0] == '^') {
		out, text = []byte("[!/"), text[1:]
	}
	canStartRange := false
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == ']' && i > 0 {
			return string(out) + "]", text[i+1:]
		}
		if after, ok := strings.CutPrefix(text[i:], "[:"); ok {
			if name, _, ok := strings.Cut(after[:min(len(after), len("xdigit:]"))], ":]"); ok {
				if namedClasses[name] == "" {
					return "", ""
				}
				out, canStartRange = append(out, namedClasses[name]...), false
				i += len(name) + 3
				continue
			}
		}
		endsRange := c == '-' && canStartRange && i+1 < len(text) && text[i+1] != ']'
		if endsRange {
			out = append(out, '-')
			i++
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		out, canStartRange = append(out, literal(text[i])...), !endsRange
	}
	return "", ""
}
