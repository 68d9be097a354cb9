package netpolicy

import (
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

const maxPathLength = 8 << 10

// ResolvePath returns a request's path without its "." and ".." segments, escaped
// or not, and with every other segment spelled as it was. Send the server this
// path, since some servers take ".." for part of a name.
//
// It reports false for a path that servers read in different ways, as they do
// "/pub/..%2fmine" and "/pub/..;/mine". No rule that has a path covers those.
func ResolvePath(path string) (string, bool) {
	rest, rooted := strings.CutPrefix(path, "/")
	if !rooted || len(path) > maxPathLength {
		return "", false
	}
	var kept []string
	segments := strings.Split(rest, "/")
	for i, raw := range segments {
		name, err := url.PathUnescape(raw)
		switch {
		case err != nil:
			return "", false
		case name != "." && name != "..":
			if mayHideDotDot(name) {
				return "", false
			}
			kept = append(kept, raw)
			continue
		case name == ".":
		case len(kept) == 0 || kept[len(kept)-1] == "": // some servers merge slashes first
			return "", false
		default:
			kept = kept[:len(kept)-1]
		}
		if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/"), true
}

// mayHideDotDot reports whether a lenient server could find a ".." in one decoded segment:
// by decoding it again, by treating Unicode look-alikes as dots, or by splitting it at a
// backslash or a semicolon.
func mayHideDotDot(segment string) bool {
	for range 3 {
		if !utf8.ValidString(segment) || strings.ContainsFunc(segment, unicode.IsControl) {
			return true
		}
		segment = norm.NFKC.String(segment)
		pieces := strings.FieldsFunc(segment, func(r rune) bool { return strings.ContainsRune(`/\;?#`, r) })
		if slices.ContainsFunc(pieces, func(piece string) bool { return strings.Contains(piece, "..") && strings.Trim(piece, ". +") == "" }) {
			return true
		}
		decoded, err := url.PathUnescape(segment)
		if err != nil || decoded == segment {
			return err != nil // some servers read "%u002e" as a dot
		}
		segment = decoded
	}
	return true
}
