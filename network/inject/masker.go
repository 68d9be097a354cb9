package inject

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// A masker replaces values in one stream. An unused masker can be copied for another stream.
type masker struct {
	// current is asked for each chunk: a stream may outlast the first use of a value.
	current func() *matcher
	// overrides maps a pattern's text to the replacement to use in this stream instead of the
	// pattern's own.
	overrides map[string]string
	// keepLength cuts or pads each replacement to the length of the match, for formats with
	// length prefixes.
	keepLength bool

	held []byte
}

// mask appends chunk to out with the values replaced. Unless chunk is the last,
// a tail that may be the start of a value waits for the next call.
func (k *masker) mask(out, chunk []byte, last bool) []byte {
	m, data := k.current(), chunk
	if len(k.held) > 0 {
		k.held = append(k.held, chunk...)
		data = k.held
	}
	copied, i := 0, 0
	for i < len(data) {
		i = m.skip(data, i)
		found, length, open := m.longest(data[i:])
		if open && !last {
			break
		}
		if length == 0 {
			i++
			continue
		}
		replacement := cmp.Or(k.overrides[found.text], found.replacement)
		if k.keepLength {
			replacement = (replacement + strings.Repeat("*", length))[:length]
		}
		out = append(append(out, data[copied:i]...), replacement...)
		i += length
		copied = i
	}
	out = append(out, data[copied:i]...)
	k.held = append(k.held[:0], data[i:]...)
	return out
}

// header masks the lines of h, and drops a field whose name holds a value.
func (k *masker) header(h http.Header) {
	patterns := k.current().patterns
	if len(patterns) == 0 {
		return
	}
	for name, lines := range h {
		// Compare in lower case, since net/http has changed the case of the name.
		lower := strings.ToLower(name)
		if slices.ContainsFunc(patterns, func(p pattern) bool {
			return len(p.text) <= len(lower) && strings.Contains(lower, strings.ToLower(p.text))
		}) {
			delete(h, name)
			continue
		}
		for i, line := range lines {
			lines[i] = string(k.mask(nil, []byte(line), true))
		}
	}
}
