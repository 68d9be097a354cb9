package menu

import (
	"fmt"
	"net"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/safetext"
)

// Lengths, in characters.
const (
	maxName  = 32
	maxHost  = 48
	maxTitle = 64
	// maxWholeHost fits the longest name that DNS allows, and a port.
	maxWholeHost = 260
	maxParagraph = 400
)

func line(text string, limit int) string { return safetext.Line(text, limit) }

func short(text string) string { return line(text, maxTitle) }

// tail is like [line], but keeps the end of the text. The end is what identifies a host or a path.
func tail(text string, limit int) string {
	// No escape is longer than ten characters for one byte.
	safe := []rune(line(text, 10*len(text)+1))
	if len(safe) <= limit {
		return string(safe)
	}
	return "…" + string(safe[len(safe)-limit+1:])
}

func count(n int, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

func endpoint(host string, port uint32) string {
	if port == 0 {
		return host
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port)))
}

func abbreviate(folder, home string) string {
	if rest, below := strings.CutPrefix(folder, home+"/"); below && home != "" {
		return "~/" + rest
	}
	return folder
}

// wrap breaks a line at spaces, or else anywhere. It indents the rest, so that
// what a sandbox wrote cannot pass for a line of fend's.
func wrap(text, indent string) (lines []string) {
	for rest, prefix := []rune(text), ""; len(rest) > 0; prefix = indent {
		end := min(maxTitle, len(rest))
		if space := strings.LastIndexByte(string(rest[:end]), ' '); space > maxTitle/2 && end < len(rest) {
			end = utf8.RuneCountInString(string(rest[:end])[:space+1])
		}
		lines, rest = append(lines, prefix+strings.TrimSpace(string(rest[:end]))), rest[end:]
	}
	return lines
}

// paragraph makes labels of texts, since a menu does not wrap.
func paragraph(indent string, texts ...string) (items []Item) {
	for _, text := range texts {
		for _, part := range wrap(line(strings.ReplaceAll(text, "\n", " "), maxParagraph), indent) {
			items = append(items, label(fmt.Sprint("line ", len(items)), part))
		}
	}
	return items
}

// Names gives each project's root a name that is fit to show, and that no other
// has: the folder's, with as many of the folders above it as that takes.
func Names(overview *api.Overview) map[string]string {
	const maxDepth = 4
	var roots []string
	for _, p := range overview.GetProjects() {
		roots = append(roots, root(p))
	}
	names := map[string]string{}
	for depth := 1; depth <= maxDepth; depth++ {
		uses := map[string]int{}
		for _, folder := range roots {
			uses[lastFolders(folder, depth)]++
		}
		roots = slices.DeleteFunc(roots, func(folder string) bool {
			names[folder] = lastFolders(folder, depth)
			return uses[names[folder]] == 1
		})
	}
	// These differ only in what is cut off. No folder's name has "//" in it.
	for i, folder := range roots {
		names[folder] = fmt.Sprintf("%s // %d", lastFolders(folder, 1), i+1)
	}
	return names
}

func lastFolders(folder string, n int) string {
	parts := strings.Split(strings.Trim(path.Clean(folder), "/"), "/")
	parts = parts[max(0, len(parts)-n):]
	for i, part := range parts {
		parts[i] = line(part, max(maxName/len(parts), 12))
	}
	return strings.Join(parts, "/")
}
