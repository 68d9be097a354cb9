package userconfig

import (
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"path/filepath"
	"slices"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/project"
)

// ProjectNpmrc is the name of npm's settings file in a project.
const ProjectNpmrc = ".npmrc"

const maxProjectRegistries = 100

// A ProjectRegistry is a registry that a project's .npmrc names.
type ProjectRegistry struct {
	// Key is "registry" or "@scope:registry".
	Key string
	URL *url.URL
	// Rule matches the host and port of URL.
	Rule netpolicy.Rule
}

// Source returns the registry's URL and scope.
func (r ProjectRegistry) Source() RegistrySource { return sourceOf(r.Key, r.URL) }

// ProjectRegistries returns the registries in the .npmrc at root, sorted by key. It never
// fails: a line that it cannot read is left out, with a notice. It does not
// expand variables, which would let a project put the user's secrets into a host name.
func ProjectRegistries(root string) (registries []ProjectRegistry, notices Notices) {
	values, err := readProjectNpmrc(root)
	if err != nil {
		notices.add(facts.ProjectNpmrcUnreadable{Err: err})
	}
	notices.addMisspelt(values)
	maps.DeleteFunc(values, func(name string, _ rawValue) bool { return !isRegistryKey(name) })
	if len(values) > maxProjectRegistries {
		notices.add(facts.TooManyRegistries{File: ProjectNpmrc, Max: maxProjectRegistries})
		return nil, notices
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		u, rule, err := ParseRegistry(values[name].text)
		if err != nil {
			notices.add(facts.RegistryUnusable{Place: values[name].location(), Key: name, Err: err})
			continue
		}
		registries = append(registries, ProjectRegistry{name, u, rule})
	}
	return registries, notices
}

// readProjectNpmrc refuses UTF-16, because npm in the sandbox gets this file unconverted and
// cannot read that encoding.
func readProjectNpmrc(root string) (map[string]rawValue, error) {
	data, err := project.ReadFile(root, ProjectNpmrc, textfile.MaxSettingsSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if textfile.IsUTF16(data) {
		return nil, hint.Wrap(errors.New(ProjectNpmrc+" is in UTF-16: npm cannot read it, and applies none of its settings"), "save it as UTF-8")
	}
	return readNpmrc(filepath.Join(root, ProjectNpmrc), data)
}
