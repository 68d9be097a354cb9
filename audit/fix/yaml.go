package fix

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/project"
)

const maxWorkspaceFile = 256 << 10

func (m manifest) isYAML() bool { return path.Ext(m.Path) == ".yaml" }

var errLayout = errors.New("its overrides are not laid out one to a line")

// readWorkspaceFile returns a manifest with no text for a file that does not exist.
func readWorkspaceFile(root, rel string) (manifest, error) {
	text, err := project.ReadFile(root, rel, maxWorkspaceFile)
	m := manifest{project.Manifest{Path: rel, Data: text}}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	if m.Fields, err = yamlFields(text); err != nil {
		return m, hint.Wrap(fmt.Errorf("%s: %s", safetext.Path(rel), safetext.Path(err.Error())), "correct the file")
	}
	return m, nil
}

// yamlFields decodes into a plain map, since YAML gives inner mappings the type of the outer.
func yamlFields(text []byte) (project.Fields, error) {
	var fields map[string]any
	err := yaml.Unmarshal(text, &fields)
	return fields, err
}

// setYAML is [setString] for a member of a top-level mapping. It changes or adds one line.
func setYAML(text []byte, keys []string, value string) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	newline := textfile.Newline(text)
	end := newline[len(newline)-1:]
	lines := slices.DeleteFunc(strings.SplitAfter(string(text), end), func(line string) bool { return line == "" })
	added := strconv.Quote(keys[1]) + ": " + strconv.Quote(value) + newline
	var section *yaml.Node
	if len(document.Content) > 0 {
		section = yamlMember(document.Content[0], keys[0])
	}
	switch old := yamlMember(section, keys[1]); {
	case section == nil:
		if len(lines) > 0 && !strings.HasSuffix(lines[len(lines)-1], end) {
			lines = append(lines, newline)
		}
		lines = append(lines, keys[0]+":"+newline, "  "+added)
	case len(section.Content) == 0 || section.Style == yaml.FlowStyle || max(section.Line, section.Content[len(section.Content)-1].Line) > len(lines):
		return nil, errLayout
	case old == nil:
		lines = slices.Insert(lines, section.Line-1, strings.Repeat(" ", section.Column-1)+added)
	default:
		line := []rune(lines[old.Line-1])
		start := min(old.Column-1, len(line))
		lines[old.Line-1] = string(line[:start]) + strings.Replace(string(line[start:]), old.Value, value, 1)
	}
	// Verify the edit by parsing it, since YAML allows more layouts than the cases above handle.
	edited := []byte(strings.Join(lines, ""))
	if fields, err := yamlFields(edited); err != nil || fields.At(keys...) != value {
		return nil, errLayout
	}
	return edited, nil
}

func yamlMember(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping != nil && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}
