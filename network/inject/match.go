package inject

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// A pattern is text that the guest must not see, and what it sees instead.
type pattern struct{ text, replacement string }

// A matcher finds patterns however their characters are escaped. No two
// encoders agree on which ones to escape, so each is matched by itself.
type matcher struct {
	patterns []pattern
	// starts has a bit for each pair of bytes with which a match may begin.
	starts [1 << 16 / 8]uint8
}

func newMatcher(patterns []pattern) *matcher {
	m := &matcher{patterns: patterns}
	set := func(a, b byte) { m.starts[int(a)<<5|int(b>>3)] |= 1 << (b & 7) }
	for _, p := range patterns {
		firsts, rest := spellings(p.text)
		for _, first := range firsts {
			switch {
			case len(first) > 1:
				set(first[0], first[1])
			case rest == "":
				for b := range 256 {
					set(first[0], byte(b))
				}
			default:
				seconds, _ := spellings(rest)
				for _, second := range seconds {
					set(first[0], second[0])
				}
			}
		}
	}
	return m
}

// skip returns the first place from i on where a match may begin.
func (m *matcher) skip(data []byte, i int) int {
	for ; i+1 < len(data); i++ {
		if a, b := data[i], data[i+1]; m.starts[int(a)<<5|int(b>>3)]&(1<<(b&7)) != 0 {
			break
		}
	}
	return i
}

// longest returns the longest match at the start of data, and whether further
// data could change that.
func (m *matcher) longest(data []byte) (found pattern, length int, open bool) {
	for _, p := range m.patterns {
		n, partial := matchStart(p.text, data)
		if n > length {
			found, length = p, n
		}
		open = open || partial
	}
	return found, length, open
}

// matchStart returns the length of the longest spelling of text that data begins
// with, or zero, and whether data ends inside one.
func matchStart(text string, data []byte) (length int, partial bool) {
	// "%", "&" and "\" can be literal or begin an escape, so a match can end in several places.
	var one, other [4]int
	ends, next := append(one[:0], 0), other[:0]
	for text != "" {
		var options []string
		options, text = spellings(text)
		for _, end := range ends {
			rest := data[end:]
			for _, s := range options {
				switch {
				case len(rest) < len(s):
					partial = partial || string(rest) == s[:len(rest)]
				case rest[0] == s[0] && string(rest[:len(s)]) == s && !slices.Contains(next, end+len(s)):
					next = append(next, end+len(s))
				}
			}
		}
		if len(next) == 0 {
			return 0, partial
		}
		ends, next = next, ends[:0]
	}
	return slices.Max(ends), partial
}

var asciiSpellings = func() (table [utf8.RuneSelf][]string) {
	named := map[byte][]string{
		' ': {"+"}, '/': {`\/`}, '\\': {`\\`}, '"': {`\"`, "&quot;", "&#34;"},
		'&': {"&amp;"}, '<': {"&lt;"}, '>': {"&gt;"}, '\'': {`\'`, "&#39;", "&#x27;"},
		'+': {"&#43;", "&#x2B;"}, '=': {"&#61;", "&#x3D;"},
	}
	for c := range byte(utf8.RuneSelf) {
		table[c] = append(escapes(string(rune(c))), named[c]...)
	}
	return table
}()

// spellings returns the ways to write the first character of text, and the rest of text.
func spellings(text string) (options []string, rest string) {
	if text[0] < utf8.RuneSelf {
		return asciiSpellings[text[0]], text[1:]
	}
	_, size := utf8.DecodeRuneInString(text)
	return escapes(text[:size]), text[size:]
}

// escapes returns one character as it is, and as URLs and JSON write it.
func escapes(char string) []string {
	// Many servers read a header's bytes as Latin-1.
	var latin1 []rune
	for _, b := range []byte(char) {
		latin1 = append(latin1, rune(b))
	}
	options := []string{char, string(latin1)}
	for _, verb := range []string{"x", "X"} {
		options = append(options,
			formatEach("%%%02"+verb, latin1),
			formatEach(`\u%04`+verb, latin1),
			formatEach(`\u%04`+verb, utf16.Encode([]rune(char))))
	}
	slices.Sort(options)
	return slices.Compact(options)
}

func formatEach[T rune | uint16](format string, units []T) string {
	var b strings.Builder
	for _, unit := range units {
		fmt.Fprintf(&b, format, unit)
	}
	return b.String()
}
