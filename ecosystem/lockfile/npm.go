package lockfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
)

// object is used instead of structs, because encoding/json matches their fields in any
// letter case: a "Link" that npm ignores could then hide a package.
type object = map[string]any

func decodeJSON(text string) (object, error) {
	var value any
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		syntax, ok := errors.AsType[*json.SyntaxError](err)
		if !ok {
			return nil, fmt.Errorf("not valid JSON: %w", err)
		}
		line := 1 + strings.Count(text[:max(syntax.Offset-1, 0)], "\n")
		if errors.Is(json.NewDecoder(strings.NewReader(strings.TrimSpace(text))).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF) {
			return nil, truncated("the JSON breaks off on line %d", line)
		}
		return nil, fmt.Errorf("line %d is not valid JSON: %w", line, err)
	}
	top, _ := value.(object)
	if top["lockfileVersion"] == nil && top["packages"] == nil && top["dependencies"] == nil {
		return nil, errors.New("not a lockfile: it has neither a lockfileVersion nor packages")
	}
	return top, nil
}

// section returns the object at key, which may be absent.
func section(parent object, key string) (object, error) {
	child, ok := parent[key].(object)
	if !ok && parent[key] != nil {
		return nil, fmt.Errorf("%q is not an object", key)
	}
	return child, nil
}

type npmEntry struct {
	name, version, resolved string
	fields                  object
}

func readNpmEntry(key string, value any) (npmEntry, error) {
	var e npmEntry
	var ok bool
	if e.fields, ok = value.(object); !ok {
		return e, malformed(key)
	}
	e.name, _ = e.fields["name"].(string)
	e.resolved, _ = e.fields["resolved"].(string) // false for a bundled package
	if e.version, ok = e.fields["version"].(string); !ok && e.fields["version"] != nil {
		return e, malformed(key)
	}
	return e, nil
}

func malformed(key string) error { return fmt.Errorf("the entry %.200q is malformed", key) }

// tarballVersion returns the version in a URL that is laid out as a registry's.
func tarballVersion(name, url string) string {
	dir, file := path.Split(url)
	version, named := strings.CutPrefix(file, path.Base(name)+"-")
	version, packed := strings.CutSuffix(version, ".tgz")
	if !named || !packed || !strings.Contains(dir, "/-/") {
		return ""
	}
	return version
}

// appendTo adds e, installed as folder, if it is from a registry. An entry with
// no version at all is a note of something that npm did not install.
func (e npmEntry) appendTo(packages []Package, folder string, details Details) []Package {
	name := cmp.Or(e.name, folder)
	name, version, ok := Unalias(name, cmp.Or(e.version, tarballVersion(name, e.resolved)))
	scheme, _, isURL := strings.Cut(e.resolved, ":")
	local := isURL && (strings.HasPrefix(scheme, "git") || scheme == "file" || scheme == "bitbucket" || scheme == "ssh")
	if !ok || version == "" || local {
		return packages
	}
	p := release(name, version)
	integrity, _ := e.fields["integrity"].(string)
	details.add(p, Detail{Integrity: integrity, Platforms: PlatformsOf(e.fields)})
	return append(packages, p)
}

func parseNpm(text string, details Details) ([]Package, error) {
	top, err := decodeJSON(text)
	if err != nil {
		return nil, err
	}
	entries, err := section(top, "packages")
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return npmTree(nil, top, details)
	}
	urls := urlDependencies(entries)
	var packages []Package
	for key, value := range entries {
		e, err := readNpmEntry(key, value)
		if err != nil {
			return nil, err
		}
		const modules = "/node_modules/"
		i := strings.LastIndex("/"+key, modules)
		if i < 0 || e.fields["link"] == true {
			continue
		}
		folder := key[i+len(modules)-1:]
		// Another copy under the same name may well be the registry's.
		if asked := urls[folder]; asked[e.resolved] || (asked != nil && e.resolved != "" && tarballVersion(cmp.Or(e.name, folder), e.resolved) == "") {
			continue
		}
		packages = e.appendTo(packages, folder, details)
	}
	return packages, nil
}

// urlDependencies returns, by name, the URLs that entries depend on.
func urlDependencies(entries object) map[string]map[string]bool {
	urls := map[string]map[string]bool{}
	for _, value := range entries {
		entry, _ := value.(object)
		for _, kind := range []string{"dependencies", "devDependencies", "optionalDependencies", "peerDependencies"} {
			specs, _ := entry[kind].(object)
			for name, value := range specs {
				if spec, _ := value.(string); strings.HasPrefix(spec, "https://") || strings.HasPrefix(spec, "http://") {
					if urls[name] == nil {
						urls[name] = map[string]bool{}
					}
					urls[name][spec] = true
				}
			}
		}
	}
	return urls
}

// npmTree reads the nested form of version 1. The JSON decoder bounds its depth.
func npmTree(packages []Package, parent object, details Details) ([]Package, error) {
	entries, err := section(parent, "dependencies")
	if err != nil {
		return nil, err
	}
	for folder, value := range entries {
		e, err := readNpmEntry(folder, value)
		if err != nil {
			return nil, err
		}
		if packages, err = npmTree(e.appendTo(packages, folder, details), e.fields, details); err != nil {
			return nil, err
		}
	}
	return packages, nil
}
