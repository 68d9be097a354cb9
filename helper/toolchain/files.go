package toolchain

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/helper/project"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/internal/units"
)

const (
	maxVersionFile = 64 * units.KB
	maxManifest    = 4 * units.MB
	// maxExtends bounds a chain of volta.extends, which may be a circle.
	maxExtends = 8
)

// files are the parts of a project that name versions.
type files struct {
	root string
	// folders run from the caller's up to the root.
	folders []folder
	notices []string
}

type folder struct {
	path     string
	manifest manifest
}

// A manifest is a package.json. Its fields are whatever their author wrote.
type manifest struct {
	path   string
	fields map[string]any
}

// An ask is a version or a range, and the place where it is written.
type ask struct{ text, source string }

func openFiles(p project.Project) *files {
	f := &files{root: p.Root}
	if p.Root == "" {
		return f
	}
	for dir := path.Clean(filepath.ToSlash(p.Subdir)); ; dir = path.Dir(dir) {
		m, err := f.manifest(path.Join(dir, "package.json"))
		if err != nil {
			// The command may be the editor that mends it.
			f.notices = append(f.notices, fmt.Sprintf("%v; any version that it asks for is ignored", err))
		}
		f.folders = append(f.folders, folder{dir, m})
		if dir == path.Dir(dir) {
			return f
		}
	}
}

func shown(text string) string { return safetext.Line(text, 200) }

// text returns "" for a file that does not exist.
func (f *files) text(name string, limit int64) (string, error) {
	data, err := project.ReadFile(f.root, name, limit)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", shown(name), err)
	}
	return text, nil
}

func (f *files) manifest(name string) (manifest, error) {
	m := manifest{path: name}
	text, err := f.text(name, maxManifest)
	if err != nil || strings.TrimSpace(text) == "" {
		return m, err
	}
	if err := json.Unmarshal([]byte(text), &m.fields); err != nil {
		return m, fmt.Errorf("%s is not a JSON object: %s", shown(name), shown(err.Error()))
	}
	return m, nil
}

func (m manifest) value(keys ...string) (value any) {
	value = m.fields
	for _, key := range keys {
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

// ask returns the zero value unless the field holds some text.
func (m manifest) ask(keys ...string) ask {
	text, _ := m.value(keys...).(string)
	if text = strings.TrimSpace(text); text == "" {
		return ask{}
	}
	return ask{text, m.place(keys...)}
}

func (m manifest) place(keys ...string) string {
	return strings.Join(keys, ".") + " in " + shown(m.path)
}

// devEngine looks for a name in one of the fields of devEngines, an object or a list of them.
func (m manifest) devEngine(field, name string) ask {
	value := m.value("devEngines", field)
	entries, ok := value.([]any)
	if !ok {
		entries = []any{value}
	}
	for _, entry := range entries {
		if object, _ := entry.(map[string]any); object["name"] == name {
			version, _ := object["version"].(string)
			return ask{strings.TrimSpace(version), m.place("devEngines", field)}
		}
	}
	return ask{}
}

// volta follows volta.extends, as far as that stays in the project.
func (f *files) volta(m manifest, name string) (ask, error) {
	for range maxExtends {
		extends := m.ask("volta", "extends")
		if pin := m.ask("volta", name); pin.text != "" || extends.text == "" {
			return pin, nil
		}
		next, err := f.manifest(path.Join(path.Dir(m.path), extends.text))
		if err == nil && next.fields == nil {
			err = fmt.Errorf("%s is missing or empty", shown(next.path))
		}
		if err != nil {
			return ask{}, hint.Wrap(fmt.Errorf("%s: %w", extends.source, err), "point it at a JSON file inside the project")
		}
		m = next
	}
	return ask{}, hint.Wrap(fmt.Errorf("%s leads through more than %d files", m.place("volta", "extends"), maxExtends), "check it for a circle")
}

// lines returns the lines of a version file that hold more than a comment.
func (f *files) lines(name string) (lines []string, _ error) {
	text, err := f.text(name, maxVersionFile)
	for line := range strings.Lines(text) {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines, err
}

// toolVersions returns the first version that the folder's .tool-versions gives under one of names.
func (f *files) toolVersions(dir folder, names ...string) (ask, error) {
	name := path.Join(dir.path, ".tool-versions")
	lines, err := f.lines(name)
	for _, line := range lines {
		words := strings.Fields(line)
		if !slices.Contains(names, strings.ToLower(words[0])) {
			continue
		}
		if len(words) == 1 {
			return ask{}, hint.Wrap(fmt.Errorf("%s gives no version for %s", shown(name), words[0]), "write the version after the name")
		}
		return ask{words[1], shown(name)}, nil
	}
	return ask{}, err
}

// A finder looks for a version in one folder.
type finder func(folder) (ask, error)

// nearest tries each finder on each folder, from the caller's upward.
func (f *files) nearest(finders ...finder) (ask, error) {
	for _, dir := range f.folders {
		for _, find := range finders {
			if found, err := find(dir); found.source != "" || err != nil {
				return found, err
			}
		}
	}
	return ask{}, nil
}
