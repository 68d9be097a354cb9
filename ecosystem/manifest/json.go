package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/fend-dev/fend/internal/textfile"
)

const byteOrderMark = "\ufeff"

// inOrder is a setting kept as text, because the order of its keys matters, as in "exports".
type inOrder string

func parseJSON(data []byte, strict bool) (table, error) {
	data = bytes.TrimPrefix(data, []byte(byteOrderMark))
	top := table{}
	if len(bytes.TrimSpace(data)) == 0 && !strict {
		return top, nil
	}
	// This also refuses the comments and the depth that hujson would take.
	if err := json.Unmarshal(data, &top); err != nil {
		return nil, err
	}
	tree, err := hujson.Parse(data)
	object, ok := tree.Value.(*hujson.Object)
	if err != nil || !ok {
		return nil, errors.New("it is not a JSON object")
	}
	if err := checkJSON(tree, strict, 0); err != nil {
		return nil, err
	}
	for _, m := range object.Members {
		if key := keyOf(m); key == "exports" || key == "imports" {
			m.Value.Minimize()
			top[key] = inOrder(m.Value.Pack())
		}
	}
	return top, nil
}

func keyOf(m hujson.ObjectMember) string {
	name, _ := m.Name.Value.(hujson.Literal)
	return name.String()
}

func checkJSON(v hujson.Value, strict bool, depth int) error {
	var children []hujson.Value
	switch v := v.Value.(type) {
	case *hujson.Array:
		children = v.Elements
	case *hujson.Object:
		seen := map[string]bool{}
		for _, m := range v.Members {
			key := keyOf(m)
			if strict && (seen[key] || key == "__proto__") {
				return fmt.Errorf("tools disagree on its key %q", key)
			}
			seen[key], children = true, append(children, m.Value)
		}
	}
	if depth > maxDepth || len(children) > maxKeys {
		return errors.New("it is too long or nested too deeply")
	}
	for _, child := range children {
		if err := checkJSON(child, strict, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// A jsonEditor formats new members like the first member of the file.
type jsonEditor struct{ newline, indent, afterColon string }

func applyJSON(current []byte, changes []change, edited table) ([]byte, error) {
	body, hasMark := bytes.CutPrefix(current, []byte(byteOrderMark))
	if len(bytes.TrimSpace(body)) == 0 {
		body = []byte("{}\n")
	}
	tree, err := hujson.Parse(body)
	top, ok := tree.Value.(*hujson.Object)
	if err != nil || !ok {
		return nil, errors.New("it is not a JSON object")
	}
	e := jsonEditor{textfile.Newline(body), "  ", " "}
	if len(top.Members) > 0 {
		first := top.Members[0]
		space := string(first.Name.BeforeExtra)
		if end := strings.LastIndexAny(space, "\r\n"); end >= 0 {
			e.indent = space[end+1:]
		} else {
			e.newline, e.indent = "", ""
		}
		e.afterColon = string(first.Value.BeforeExtra)
	}
	if len(e.indent)+len(e.afterColon) > 16 {
		e.indent, e.afterColon = "  ", " "
	}
	for _, c := range changes {
		if err := e.set(top, c, 0, edited); err != nil {
			return nil, err
		}
	}
	if hasMark {
		return append([]byte(byteOrderMark), tree.Pack()...), nil
	}
	return tree.Pack(), nil
}

func (e jsonEditor) line(depth int) hujson.Extra {
	return hujson.Extra(e.newline + strings.Repeat(e.indent, depth))
}

// set makes a change in the object that holds c.path[depth].
func (e jsonEditor) set(object *hujson.Object, c change, depth int, edited table) error {
	key, last := c.path[depth], depth == len(c.path)-1
	named := func(m hujson.ObjectMember) bool { return keyOf(m) == key }
	i := slices.IndexFunc(object.Members, named)
	if i < 0 {
		i = e.insert(object, key, depth)
	} else if slices.ContainsFunc(object.Members[i+1:], named) {
		return fmt.Errorf("it has the key %+.100q twice", key)
	}
	value, gone := &object.Members[i].Value, isAbsent(c.after)
	if inner, ok := value.Value.(*hujson.Object); ok && !last {
		if err := e.set(inner, c, depth+1, edited); err != nil {
			return err
		}
		gone = len(inner.Members) == 0 && isAbsent(lookUp(edited, c.path[:depth+1]))
	} else if !gone {
		var text bytes.Buffer
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent(strings.Repeat(e.indent, depth+1), e.indent)
		if err := encoder.Encode(c.after); err != nil {
			return err
		}
		parsed, err := hujson.Parse(bytes.ReplaceAll(text.Bytes(), []byte("\n"), []byte(e.newline)))
		if err != nil {
			return err
		}
		value.Value = parsed.Value
	}
	if gone {
		object.Members = slices.Delete(object.Members, i, i+1)
	}
	if n := len(object.Members); n == 0 {
		object.AfterExtra = nil
	} else {
		object.Members[n-1].Value.AfterExtra = nil // or hujson writes a trailing comma
	}
	return nil
}

// insert adds an empty object: at the end of the file, or below that in alphabetical order.
func (e jsonEditor) insert(object *hujson.Object, key string, depth int) int {
	i := slices.IndexFunc(object.Members, func(m hujson.ObjectMember) bool { return depth > 0 && keyOf(m) > key })
	if i < 0 {
		i = len(object.Members)
	}
	space := e.line(depth + 1)
	if n := len(object.Members); n == 0 {
		object.AfterExtra = e.line(depth)
	} else if sibling := object.Members[n-1].Name.BeforeExtra; len(sibling) < 100 {
		space = sibling
	}
	object.Members = slices.Insert(object.Members, i, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: space, Value: hujson.String(key)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(e.afterColon), Value: &hujson.Object{}},
	})
	return i
}
