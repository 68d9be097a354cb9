package toolchain

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/project"
)

const (
	maxVersionFile = 64 * units.KB
	// maxExtends bounds a chain of volta.extends, which may be a circle.
	maxExtends = 8
)

// files are the parts of a project that name versions.
type files struct {
	root string
	// folders run from the caller's up to the root.
	folders []folder
	notices []facts.Fact
	// miseEnv is the caller's MISE_ENV.
	miseEnv string
}

type folder struct {
	path     string
	manifest manifest
	// mise returns the folder's files of mise, the strongest first.
	mise func() []miseFile
}

// A manifest is a package.json. Its fields are whatever their author wrote.
type manifest struct{ project.Manifest }

// A versionSpec is a version or a range, and the place where it is written.
type versionSpec struct{ text, source string }

// onlyIf drops a range that does not parse, since npm at most warns of one.
func (a versionSpec) onlyIf(parses func(string) bool) versionSpec {
	if a.text != "" && !parses(a.text) {
		return versionSpec{}
	}
	return a
}

func openFiles(p project.Project) *files {
	f := &files{root: p.Root}
	if p.Root == "" {
		return f
	}
	for dir := path.Clean(filepath.ToSlash(p.Subdir)); ; dir = path.Dir(dir) {
		m, err := f.manifest(path.Join(dir, project.ManifestFile))
		if err != nil {
			// This is no error, since the command may be the editor that repairs the file.
			f.notice(facts.VersionFileUnreadable{Err: err})
		}
		f.noticeMistakes(m)
		f.folders = append(f.folders, folder{dir, m, sync.OnceValue(func() []miseFile { return f.readMise(dir) })})
		if dir == path.Dir(dir) {
			return f
		}
	}
}

func (f *files) notice(fact facts.Fact) {
	if !slices.Contains(facts.Texts(f.notices), fact.Message().Text) {
		f.notices = append(f.notices, fact)
	}
}

func shown(text string) string { return safetext.Line(text, 200) }

// manifest has no fields for a file that does not exist.
func (f *files) manifest(name string) (manifest, error) {
	m, err := project.ReadManifest(f.root, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return manifest{m}, err
}

// versionSpec returns the zero value unless the field holds some text.
func (m manifest) versionSpec(keys ...string) versionSpec {
	text := versionText(m.At(keys...))
	if text == "" {
		return versionSpec{}
	}
	return versionSpec{text, m.place(keys...)}
}

func versionText(value any) string {
	text, _ := value.(string)
	return strings.TrimSpace(textfile.Plain(text))
}

func (m manifest) place(keys ...string) string {
	return strings.Join(keys, ".") + " in " + shown(m.Path)
}

// devEngine looks for a name in one of the fields of devEngines, an object or a list of them.
func (m manifest) devEngine(field, name string) versionSpec {
	value := m.At("devEngines", field)
	entries, ok := value.([]any)
	if !ok {
		entries = []any{value}
	}
	for _, entry := range entries {
		if object, _ := entry.(map[string]any); object["name"] == name {
			return versionSpec{versionText(object["version"]), m.place("devEngines", field)}
		}
	}
	return versionSpec{}
}

// volta follows volta.extends, as far as that stays in the project.
func (f *files) volta(m manifest, name string) (versionSpec, error) {
	for range maxExtends {
		extends := m.versionSpec("volta", "extends")
		if pin := m.versionSpec("volta", name); pin.text != "" || extends.text == "" {
			return pin, nil
		}
		next, err := f.manifest(path.Join(path.Dir(m.Path), m.Text("volta", "extends")))
		if err == nil && next.Fields == nil {
			err = fmt.Errorf("%s is missing or empty", shown(next.Path))
		}
		if err != nil {
			return versionSpec{}, hint.Wrap(fmt.Errorf("%s: %w", extends.source, err), "point it at a JSON file inside the project")
		}
		m = next
	}
	return versionSpec{}, hint.Wrap(fmt.Errorf("%s leads through more than %d files", m.place("volta", "extends"), maxExtends), "check it for a circle")
}

// lines returns the lines of a version file, without comments, blank lines and invisible characters.
func (f *files) lines(name string) (lines []string, _ error) {
	data, err := project.ReadFile(f.root, name, maxVersionFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text, err := textfile.DecodeLoosely(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", shown(name), err)
	}
	for line := range strings.Lines(textfile.Plain(text)) {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines, nil
}

// punctuation is what people carry over from other formats, as in nodejs = "22".
var punctuation = strings.NewReplacer(`"`, " ", "'", " ", " = ", " ", ": ", " ")

// toolVersions returns the first version that the folder's .tool-versions gives under one of names.
func (f *files) toolVersions(dir folder, names ...string) (versionSpec, error) {
	name := path.Join(dir.path, ".tool-versions")
	lines, err := f.lines(name)
	for _, line := range lines {
		words := strings.Fields(punctuation.Replace(line))
		if len(words) == 0 || !slices.Contains(names, strings.ToLower(words[0])) {
			continue
		}
		if len(words) == 1 {
			return versionSpec{}, hint.Wrap(fmt.Errorf("%s gives no version for %s", shown(name), words[0]), "write the version after the name")
		}
		return versionSpec{strings.TrimPrefix(words[1], "prefix:"), shown(name)}, nil
	}
	return versionSpec{}, err
}

// A finder looks for a version in one folder.
type finder func(folder) (versionSpec, error)

// nearest tries each finder on each folder, from the caller's upward.
func (f *files) nearest(finders ...finder) (versionSpec, error) {
	for _, dir := range f.folders {
		for _, find := range finders {
			if found, err := find(dir); found.source != "" || err != nil {
				return found, err
			}
		}
	}
	return versionSpec{}, nil
}
