package lockfile

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"
)

// yamlDocuments returns the top mapping of each document that is not empty.
// They stay nodes: decoding into a map compares every key with every other.
func yamlDocuments(text string) ([]*yaml.Node, error) {
	var tops []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(untab(text))); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return tops, nil
		} else if err != nil {
			return nil, fmt.Errorf("the file is truncated, or not valid YAML: %s", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		for _, top := range document.Content {
			if top.Tag == "!!null" && top.Value == "" {
				continue
			}
			if top.Kind != yaml.MappingNode {
				return nil, errors.New("the file is truncated, or no lockfile: it is not a YAML mapping")
			}
			if err := refuseAliases(top); err != nil {
				return nil, err
			}
			tops = append(tops, top)
		}
	}
}

// untab turns indentation by tabs, which YAML forbids, into spaces.
func untab(text string) string {
	if !strings.Contains(text, "\n\t") {
		return text
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		content := strings.TrimLeft(line, "\t")
		out.WriteString(strings.Repeat("  ", len(line)-len(content)))
		out.WriteString(content)
	}
	return out.String()
}

// refuseAliases rejects aliases and merge keys. The parsers here do not expand them, so they
// could hide a package.
func refuseAliases(n *yaml.Node) error {
	if n.Kind == yaml.AliasNode || n.Tag == "!!merge" {
		return fmt.Errorf("line %d uses a YAML alias or merge key, which no package manager writes", n.Line)
	}
	for _, child := range n.Content {
		if err := refuseAliases(child); err != nil {
			return err
		}
	}
	return nil
}

// members yields nothing unless n is a mapping.
func members(n *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 0; n != nil && n.Kind == yaml.MappingNode && i+1 < len(n.Content); i += 2 {
			if !yield(n.Content[i].Value, n.Content[i+1]) {
				return
			}
		}
	}
}

// member returns the last value of key, or nil.
func member(n *yaml.Node, key string) (found *yaml.Node) {
	for name, value := range members(n) {
		if name == key {
			found = value
		}
	}
	return found
}

func scalar(n *yaml.Node, key string) string {
	if value := member(n, key); value != nil {
		return value.Value
	}
	return ""
}

// scalars returns the list at key, or the one value there.
func scalars(n *yaml.Node, key string) (values []string) {
	list := member(n, key)
	if list == nil {
		return nil
	}
	if list.Value != "" {
		return []string{list.Value}
	}
	for _, item := range list.Content {
		values = append(values, item.Value)
	}
	return values
}

// checkLastValue fails if the document ends in a key that has no value yet.
func checkLastValue(n *yaml.Node) error {
	for len(n.Content) > 0 {
		n = n.Content[len(n.Content)-1]
	}
	if n.Tag == "!!null" && n.Value == "" {
		return truncated("it breaks off on line %d", n.Line)
	}
	return nil
}
