package fix

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/fend-dev/fend/internal/textfile"
)

// setString returns text, which is valid JSON, with the value at keys set. Every
// other byte stays, and what is added is laid out like the file's first member.
func setString(text []byte, keys []string, value string) ([]byte, error) {
	body := bytes.TrimPrefix(text, []byte("\ufeff"))
	top, err := hujson.Parse(body)
	if err != nil {
		return nil, err
	}
	splice := func(start, end int, with string) []byte {
		mark := len(text) - len(body)
		return slices.Concat(text[:mark+start], []byte(with), text[mark+end:])
	}
	current := top
	for depth, key := range keys {
		object, ok := current.Value.(*hujson.Object)
		if !ok {
			return nil, fmt.Errorf("%q is not an object", strings.Join(keys[:depth], "."))
		}
		if next, found := lastMember(object, key); found {
			current = next
			continue
		}
		style := layoutOf(top, textfile.Newline(text))
		member := style.member(keys[depth:], value, depth+1)
		if len(object.Members) == 0 {
			return splice(current.StartOffset, current.EndOffset, "{"+style.line(depth+1)+member+style.line(depth)+"}"), nil
		}
		last := object.Members[len(object.Members)-1]
		return splice(last.Value.EndOffset, last.Value.EndOffset, ","+string(last.Name.BeforeExtra)+member), nil
	}
	if current.Value.Kind() != '"' {
		return nil, fmt.Errorf("%q is not a string", strings.Join(keys, "."))
	}
	return splice(current.StartOffset, current.EndOffset, string(hujson.String(value))), nil
}

// lastMember finds the one that counts where a key is repeated.
func lastMember(object *hujson.Object, key string) (hujson.Value, bool) {
	for _, m := range slices.Backward(object.Members) {
		if name, _ := m.Name.Value.(hujson.Literal); name.String() == key {
			return m.Value, true
		}
	}
	return hujson.Value{}, false
}

// A layout has no newline for a file that is one line.
type layout struct{ newline, indent, afterColon string }

func layoutOf(top hujson.Value, newline string) layout {
	object, _ := top.Value.(*hujson.Object)
	if len(object.Members) == 0 {
		return layout{newline, "  ", " "}
	}
	first := object.Members[0]
	style := layout{afterColon: string(first.Value.BeforeExtra)}
	before := string(first.Name.BeforeExtra)
	if i := strings.LastIndexAny(before, "\r\n"); i >= 0 {
		style.newline, style.indent = newline, before[i+1:]
	}
	return style
}

func (l layout) line(depth int) string { return l.newline + strings.Repeat(l.indent, depth) }

// member returns the JSON text of a member, indented for depth, with an object for each key but the last.
func (l layout) member(keys []string, value string, depth int) string {
	name := string(hujson.String(keys[0])) + ":" + l.afterColon
	if len(keys) == 1 {
		return name + string(hujson.String(value))
	}
	return name + "{" + l.line(depth+1) + l.member(keys[1:], value, depth+1) + l.line(depth) + "}"
}
