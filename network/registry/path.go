package registry

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const maxPathLength = 2048

var escape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// strictSegments returns the decoded parts of a path, and reports false unless every server
// would read it the same way. A scope and its package are two parts, whether or not their
// slash is escaped.
func strictSegments(path string) (parts []string, ok bool) {
	rest, rooted := strings.CutPrefix(path, "/")
	if !rooted || len(path) > maxPathLength || hasNeedlessEscape(rest) {
		return nil, false
	}
	if rest == "" {
		return nil, true
	}
	for raw := range strings.SplitSeq(strings.TrimSuffix(rest, "/"), "/") {
		part, err := url.PathUnescape(raw)
		if err != nil || strings.ContainsFunc(part, func(r rune) bool { return r < ' ' || r > '~' || strings.ContainsRune(`%\;?#`, r) }) {
			return nil, false
		}
		for piece := range strings.SplitSeq(part, "/") {
			if strings.Trim(piece, ". ") == "" || strings.TrimSpace(piece) != piece {
				return nil, false
			}
		}
		if strings.HasPrefix(part, "@") {
			parts = append(parts, strings.SplitN(part, "/", 2)...)
		} else {
			parts = append(parts, part)
		}
	}
	return parts, true
}

// hasNeedlessEscape reports an escaped letter, digit, dot, hyphen or underscore.
func hasNeedlessEscape(path string) bool {
	for _, after := range strings.Split(path, "%")[1:] {
		char, err := url.PathUnescape("%" + after[:min(2, len(after))])
		if err != nil || (url.QueryEscape(char) == char && char != "~") {
			return true
		}
	}
	return false
}

// lenientSegments returns the parts of a path as the most lenient server would read them. It
// fails for a path with "..", since servers resolve that differently.
func lenientSegments(path string) (parts []string, ok bool) {
	if !strings.HasPrefix(path, "/") || len(path) > maxPathLength {
		return nil, false
	}
	for escape.MatchString(path) {
		path = escape.ReplaceAllStringFunc(path, func(s string) string {
			char, _ := url.PathUnescape(s) // the pattern admits only what decodes
			return char
		})
	}
	for part := range strings.FieldsFuncSeq(strings.ToLower(path), func(r rune) bool { return r == '/' || r == '\\' }) {
		part, _, _ = strings.Cut(part, ";")
		if strings.HasPrefix(part, "..") && strings.Trim(part, ". ") == "" {
			return nil, false
		}
		if part = strings.TrimRight(strings.TrimSpace(part), ". "); part != "" {
			parts = append(parts, part)
		}
	}
	return parts, true
}

// canonicalPath joins parts into a path with canonical escaping.
func canonicalPath(parts []string) string {
	var path strings.Builder
	for _, part := range parts {
		path.WriteString("/" + url.PathEscape(part))
	}
	return path.String()
}

func hasPrefix(parts []string, prefix ...string) bool {
	return len(parts) >= len(prefix) && slices.Equal(parts[:len(prefix)], prefix)
}
