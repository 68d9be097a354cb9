package config

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
)

// tomlFile is one layer's file while it is read. The decoder gives values but no
// places, so a pass over the syntax checks each key, and notes where it stands.
type tomlFile struct {
	path    string
	text    []byte
	layer   Layer
	entries []entry
}

type entry struct {
	key key
	// at is the offset of the key, and itemsAt those of a list's items.
	at      int
	itemsAt []int
}

// parseFile returns what the TOML text assigns, in its order.
func parseFile(path, text string, layer Layer) ([]assignment, error) {
	f := &tomlFile{path: safetext.Path(path), text: []byte(text), layer: layer}
	if err := f.checkComments(); err != nil {
		return nil, err
	}
	if err := f.scan(); err != nil {
		return nil, err
	}
	var document map[string]any
	if err := toml.Unmarshal(f.text, &document); err != nil {
		return nil, f.syntaxError(err)
	}
	var assignments []assignment
	for _, e := range f.entries {
		var value any = document
		for part := range strings.SplitSeq(e.key.name, ".") {
			table, _ := value.(map[string]any)
			value = table[part]
		}
		more, err := f.read(e, value)
		if err != nil {
			return nil, err
		}
		assignments = append(assignments, more...)
	}
	return assignments, nil
}

func (f *tomlFile) read(e entry, value any) ([]assignment, error) {
	values, places := []any{value}, []int{e.at}
	if e.key.isList {
		items, ok := value.([]any)
		if !ok {
			return nil, f.errorAt(e.at, fmt.Errorf("%s: %w", e.key.name, wrongType(value, "a list", `["first", "second"]`)))
		}
		values, places = items, e.itemsAt
	}
	assignments := make([]assignment, len(values))
	for i, value := range values {
		var err error
		if assignments[i], err = e.key.read(value); err != nil {
			return nil, f.errorAt(places[i], fmt.Errorf("%s: %w", e.key.name, err))
		}
	}
	return assignments, nil
}

// checkComments refuses a comment that runs on over what an editor shows as the next line.
func (f *tomlFile) checkComments() error {
	offset := 0
	for line := range strings.Lines(string(f.text)) {
		if _, comment, _ := strings.Cut(line, "#"); strings.ContainsAny(comment, textfile.LineSeparators) && hiddenSetting.MatchString(textfile.Plain(comment)) {
			odd := textfile.Oddity(comment[strings.IndexAny(comment, textfile.LineSeparators):])
			return f.errorAt(offset, hint.Wrap(fmt.Errorf("a comment hides what follows %s, which ends no line in TOML", odd), "type the line break again"))
		}
		offset += len(line)
	}
	return nil
}

var hiddenSetting = regexp.MustCompile(`\n\s*(["'[]|[\w. -]+=)`)

// scan leaves errors of syntax to the decoder.
func (f *tomlFile) scan() error {
	var parser unstable.Parser
	parser.Reset(f.text)
	table := ""
	for parser.NextExpression() {
		node := parser.Expression()
		if node.Kind == unstable.KeyValue {
			if err := f.scanKeyValue(table, node); err != nil {
				return err
			}
			continue
		}
		name, at := keyOf("", node)
		switch {
		case !isTable(name):
			return f.errorAt(at, unknownTable(name))
		case node.Kind == unstable.ArrayTable:
			return f.errorAt(at, hint.Wrap(fmt.Errorf("[[%s]] makes a list of tables", name), "write [%s]", name))
		case name == "host" && f.layer != LayerUser:
			return f.errorAt(at, hostOnly("[host]"))
		}
		table = name
	}
	return nil
}

func (f *tomlFile) scanKeyValue(table string, node *unstable.Node) error {
	name, at := keyOf(table, node)
	value := node.Value()
	if isTable(name) && value.Kind == unstable.InlineTable {
		for inner := value.Children(); inner.Next(); {
			if err := f.scanKeyValue(name, inner.Node()); err != nil {
				return err
			}
		}
		return nil
	}
	i := slices.IndexFunc(keys, func(k key) bool { return k.name == name })
	if i < 0 {
		return f.errorAt(at, unknownKey(name))
	}
	if keys[i].variable() != "" && f.layer != LayerUser {
		return f.errorAt(at, hostOnly(name))
	}
	for _, earlier := range f.entries {
		if earlier.key.name == name {
			return f.errorAt(at, hint.Wrap(fmt.Errorf("%s is already set, on line %d", name, f.line(earlier.at)), "keep one of the two"))
		}
	}
	e := entry{key: keys[i], at: at}
	for items := value.Children(); items.Next(); {
		e.itemsAt = append(e.itemsAt, max(at, int(items.Node().Raw.Offset)))
	}
	f.entries = append(f.entries, e)
	return nil
}

// keyOf returns the dotted name of a key or a table header, and its offset.
func keyOf(table string, node *unstable.Node) (name string, at int) {
	var parts []string
	if table != "" {
		parts = append(parts, table)
	}
	for it := node.Key(); it.Next(); {
		part := string(it.Node().Data)
		if strings.Contains(part, ".") { // one name to TOML, and so none of ours
			part = "'" + part + "'"
		}
		parts, at = append(parts, part), int(it.Node().Raw.Offset)
	}
	return strings.Join(parts, "."), at
}

func hostOnly(what string) error {
	return hint.Wrap(fmt.Errorf("a project cannot set %s", what), "move it to %s in FEND_HOME (~/.fend)", userFile)
}

func (f *tomlFile) line(offset int) int { return 1 + bytes.Count(f.text[:offset], []byte("\n")) }

func (f *tomlFile) errorAt(offset int, err error) error {
	return fmt.Errorf("%s:%d: %w", f.path, f.line(offset), err)
}

func (f *tomlFile) syntaxError(err error) error {
	place, line := f.path, ""
	if decodeErr, ok := errors.AsType[*toml.DecodeError](err); ok {
		number, _ := decodeErr.Position()
		place = fmt.Sprintf("%s:%d", f.path, number)
		if lines := bytes.Split(f.text, []byte("\n")); number >= 1 && number <= len(lines) {
			line = string(lines[number-1])
		}
	}
	cause := safetext.Path(strings.TrimPrefix(err.Error(), "toml: "))
	// The decoder takes the first byte of a longer character for a character.
	if before, after, ok := strings.Cut(cause, " U+00"); ok && after >= "80" {
		cause = before + " (not ASCII)"
	}
	return hint.Wrap(fmt.Errorf("%s: not valid TOML: %s", place, cause), "%s", syntaxRemedy(line, cause))
}
