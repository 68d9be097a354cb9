package project

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
)

const (
	// ManifestFile is the name of npm's manifest.
	ManifestFile    = "package.json"
	maxManifestSize = 4 << 20
)

// Fields holds a package.json, or settings like it. It is a map because encoding/json matches a struct's
// fields in any letter case, and npm does not.
type Fields map[string]any

// At returns the value that keys lead to, or nil.
func (f Fields) At(keys ...string) any {
	var value any = map[string]any(f)
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

// Text is [Fields.At] for a string. Anything else is "".
func (f Fields) Text(keys ...string) string {
	text, _ := f.At(keys...).(string)
	return text
}

// Workspaces returns the patterns of the members, in npm's form or in yarn's.
func (f Fields) Workspaces() []string {
	if patterns := f.Texts("workspaces"); patterns != nil {
		return patterns
	}
	return f.Texts("workspaces", "packages")
}

// Texts returns the strings in the list that keys lead to.
func (f Fields) Texts(keys ...string) (texts []string) {
	items, _ := f.At(keys...).([]any)
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// A Manifest is a package.json of a project.
type Manifest struct {
	// Path is relative to the project's root.
	Path string
	// Data is the file, byte for byte.
	Data []byte
	// Fields is nil for a file that holds nothing.
	Fields
}

// ReadManifest reads rel as [ReadFile] does. It takes all that npm takes, and UTF-16.
func ReadManifest(root, rel string) (m Manifest, err error) {
	m.Path = rel
	if m.Data, err = ReadFile(root, rel, maxManifestSize); err != nil {
		return m, err
	}
	text, err := textfile.DecodeLoosely(m.Data)
	if err != nil {
		return m, fmt.Errorf("%s: %w", safetext.Path(rel), err)
	}
	if strings.TrimSpace(text) == "" {
		return m, nil
	}
	if err := json.Unmarshal([]byte(text), &m.Fields); err != nil {
		return m, hint.Wrap(fmt.Errorf("%s is not a JSON object: %s", safetext.Path(rel), faultIn(text, err)), "correct the file")
	}
	return m, nil
}

func faultIn(text string, err error) string {
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return "it holds another kind of value"
	}
	at := max(syntax.Offset-1, 0)
	number := 1 + strings.Count(text[:at], "\n")
	line, _, _ := strings.Cut(text[strings.LastIndexByte(text[:at], '\n')+1:], "\n")
	if odd := textfile.Oddity(line); odd != "" {
		return fmt.Sprintf("line %d holds %s", number, odd)
	}
	return fmt.Sprintf("line %d: %s", number, safetext.Path(err.Error()))
}
