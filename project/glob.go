package project

import (
	"path"
	"slices"
	"strings"
)

// matchGlob is [path.Match] with "**" for any number of path elements: at the
// end of a pattern, at least one. No pattern makes it slow.
func matchGlob(pattern, name string) bool {
	if strings.HasSuffix(pattern, "/**") {
		pattern += "/*"
	}
	elements := strings.Split(name, "/")
	// matched[i] is whether the pattern so far matches the first i elements.
	matched := make([]bool, len(elements)+1)
	matched[0] = true
	for part := range strings.SplitSeq(strings.ReplaceAll(pattern, "[!", "[^"), "/") {
		if part == "**" {
			for i := range elements {
				matched[i+1] = matched[i+1] || matched[i]
			}
			continue
		}
		for i, element := range slices.Backward(elements) {
			matched[i+1] = false
			if matched[i] {
				matched[i+1], _ = path.Match(part, element)
			}
		}
		matched[0] = false
	}
	return matched[len(elements)]
}
