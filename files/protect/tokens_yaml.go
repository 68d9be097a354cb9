package protect

import (
	"regexp"
	"strings"
	"sync"
)

// maxYAMLDepth is far more than yarn's settings need, and bounds the work for each line.
const maxYAMLDepth = 8

// yamlParent matches a key whose value is on the lines below, or is empty.
var yamlParent = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[^#]*?:([ \t]+(?:null|~|\{ *\}))?(?:[ \t]+&\S+)?(?:[ \t]+#.*|[ \t]*)[\r\n]*$`)
})

// flowToken matches a credential between braces, and what ends it.
var flowToken = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)["']?npmAuth(?:Token|Ident)["']?[ \t]*:[ \t]*("[^"\\]*"|'[^']*'|[\w.=+/:@-]+)[ \t]*(?:,[ \t]*|(\}))`)
})

func yamlEntries(text string) (all []entry) {
	var parents []entry
	for text != "" {
		line, rest := cutLine(text)
		trimmed, indent := strings.Trim(line, " \t\r\n\ufeff"), indentOf(line)
		isSetting := trimmed != "" && trimmed[0] != '#'
		kept := withoutYAMLTokens(line)
		if kept == "" && isSetting {
			// The value may go on in the lines that are indented further.
			for next, after := cutLine(rest); next != ""; next, after = cutLine(after) {
				if strings.TrimSpace(next) == "" {
					continue
				}
				if indentOf(next) <= indent {
					break
				}
				rest = after
			}
		}
		e := yamlSettings.entry(text[:len(text)-len(rest)], kept)
		text, e.indent = rest, indent
		if strings.HasPrefix(trimmed, "- ") {
			e.indent++ // a list may stand right below its key
		}
		above := parents
		for len(above) > 0 && above[len(above)-1].indent >= e.indent {
			above = above[:len(above)-1]
		}
		if len(above) > 0 {
			e.section = above[len(above)-1].opens
		}
		if isSetting {
			e.key, parents = yamlKey(e), above
			if len(parents) < maxYAMLDepth && yamlParent().MatchString(e.shown) {
				e.opens = e.section.child(e.key)
				parents = append(parents, e)
			}
		}
		all = append(all, e)
	}
	return all
}

func yamlKey(e entry) string {
	line := e.shown
	if line == "" {
		line, _ = cutLine(e.text)
	}
	key, _, _ := strings.Cut(strings.TrimSpace(line)+" ", ": ")
	return stripFormatting(key)
}

// withoutYAMLTokens removes the credentials from a line. It keeps what the file needs in
// order to parse: a key before a comment, and braces.
func withoutYAMLTokens(line string) string {
	if !isCredential(line) {
		return line
	}
	code, comment, _ := strings.Cut(line, " #")
	if start := strings.TrimSpace(code); start == "" || start[0] == '#' {
		return ""
	}
	if isCredential(comment) && !isCredential(code) && strings.Count(code, `"`)%2 == 0 && strings.Count(code, "'")%2 == 0 {
		return strings.TrimRight(code, " \t") + lineEnd(line)
	}
	// Outside braces, a comma or a brace may be part of the token.
	first := flowToken().FindStringSubmatchIndex(line)
	if first == nil || !strings.ContainsAny(line[:first[0]], "{,") && strings.Trim(line[first[1]:], " \t\r\n,}") != "" {
		return ""
	}
	kept := flowToken().ReplaceAllString(line, "$2")
	if isCredential(kept) || strings.TrimSpace(kept) == "" {
		return ""
	}
	return kept
}
