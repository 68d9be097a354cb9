package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/fend-dev/fend/internal/textfile"
)

// maxTablesSize is lower than maxSize, since these parsers compare each key with every other.
const maxTablesSize = 128 << 10

func parseTOML(data []byte, _ bool) (table, error) {
	if len(data) > maxTablesSize {
		return nil, errors.New("it is too large")
	}
	top := table{}
	err := toml.Unmarshal(bytes.TrimPrefix(data, []byte(byteOrderMark)), &top)
	return top, err
}

func parseYAML(data []byte, _ bool) (table, error) {
	if len(data) > maxTablesSize {
		return nil, errors.New("it is too large")
	}
	// Versions of YAML disagree on what ends a line, and so on where a comment ends.
	lines := bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	if bytes.ContainsAny(lines, "\r\x00"+textfile.LineSeparators) {
		return nil, errors.New("it has an unusual line end or encoding")
	}
	var document yaml.Node
	decoder, top := yaml.NewDecoder(bytes.NewReader(data)), table{}
	if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
		return top, nil
	} else if err != nil {
		return nil, err
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.New("it has more than one YAML document")
	}
	if err := checkYAML(&document, 0); err != nil {
		return nil, err
	}
	err := document.Decode(&top)
	return top, err
}

func checkYAML(n *yaml.Node, depth int) error {
	if depth > maxDepth || len(n.Content) > maxKeys {
		return errors.New("it is too long or nested too deeply")
	}
	for i, child := range n.Content {
		isKey := n.Kind == yaml.MappingNode && i%2 == 0
		if child.Style&yaml.TaggedStyle != 0 || isKey && (child.Tag != "!!str" || child.Value == "__proto__") {
			return fmt.Errorf("tools disagree on the tag or key on line %d", child.Line)
		}
		if err := checkYAML(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
