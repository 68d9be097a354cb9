package protect

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// CheckPattern says what is wrong with a pattern of [files]. A pattern starts at
// the project's root, ignores letter case, and covers all below what it matches.
// It may use *, **, ?, [a-z] and {a,b}.
func CheckPattern(text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return errors.New("a pattern cannot be empty")
	case strings.HasPrefix(text, "/"), strings.HasPrefix(text, "~/"), slices.Contains(strings.Split(text, "/"), ".."):
		return fmt.Errorf("pattern %q must be a path inside the project, from its root", text)
	case strings.HasPrefix(text, "!"):
		return fmt.Errorf("pattern %q: a leading ! cannot make an exception", text)
	case !doublestar.ValidatePattern(text):
		return fmt.Errorf("pattern %q has a bracket, a brace or a backslash that is not complete", text)
	}
	return nil
}

// A pattern is a folded glob, or a plain path.
type pattern struct {
	text string
	// fixed is the part before the first name with a wildcard.
	fixed string
}

func literalPattern(rel string) pattern {
	text := path.Clean(Fold(rel))
	if text == "." {
		return pattern{text: "**"}
	}
	return pattern{text, text}
}

func compile(texts []string) []pattern {
	var patterns []pattern
	for _, text := range texts {
		// A path such as app/[id] also stands for itself.
		p := literalPattern(text)
		patterns = append(patterns, p)
		if i := strings.IndexAny(p.fixed, `*?[{\`); i >= 0 {
			p.fixed = p.text[:max(strings.LastIndexByte(p.text[:i], '/'), 0)]
			patterns = append(patterns, p)
		}
	}
	return patterns
}

// within reports whether rel is dir or below it. Every path is within "".
func within(rel, dir string) bool {
	rest, ok := strings.CutPrefix(rel, dir)
	return dir == "" || ok && (rest == "" || rest[0] == '/')
}

// covers reports whether p matches the folded path, or a folder above it.
func (p pattern) covers(folded string) bool {
	if !within(folded, p.fixed) {
		return false
	}
	if p.text == p.fixed {
		return true
	}
	for ; folded != "."; folded = path.Dir(folded) {
		if ok, _ := doublestar.Match(p.text, folded); ok {
			return true
		}
	}
	return false
}

// goesThrough reports whether everything that p matches is at or below the folded path.
func (p pattern) goesThrough(folded string) bool { return within(p.fixed, folded) }

// reaches reports whether p may cover anything at or below the folded path.
func (p pattern) reaches(folded string) bool { return p.goesThrough(folded) || within(folded, p.fixed) }

// namesLiterally reports whether p has this exact name as one of its parts, and not just a
// wildcard that matches it.
func (p pattern) namesLiterally(name string) bool {
	return strings.Contains("/"+p.text+"/", "/"+name+"/")
}
