package lockfile

import "strings"

// splitSpec splits "name@rest", where the name may have a scope.
func splitSpec(spec string) (name, rest string, ok bool) {
	if spec == "" {
		return "", "", false
	}
	name, rest, ok = strings.Cut(spec[1:], "@")
	return spec[:1] + name, rest, ok
}

// Unalias returns the real name and the range, tag or version of the dependency
// name, given as spec. It reports false for one that is not from a registry.
func Unalias(name, spec string) (realName, wanted string, ok bool) {
	if target, isAlias := strings.CutPrefix(spec, "npm:"); isAlias {
		if aliased, rest, hasRange := splitSpec(target); hasRange {
			name, spec = aliased, rest
		} else if strings.IndexAny(target, "0123456789^~<>=*") == 0 {
			spec = target
		} else {
			name, spec = target, ""
		}
	}
	return name, spec, !isLocation(spec)
}

// isLocation reports whether spec is a URL, a path or user/repo, and not a version or a range.
func isLocation(spec string) bool {
	return strings.ContainsAny(spec, ":/") || strings.HasPrefix(spec, ".")
}

// release drops the prefixes that package managers accept before a version.
func release(name, version string) Package {
	return Package{Name: name, Version: strings.TrimLeft(strings.TrimSpace(version), "=v ")}
}

// references detects a lockfile that was truncated between two entries. Entries are sorted
// by name, so truncation loses the last names and no others. If an earlier name is missing
// too, the file is incomplete for another reason, and is accepted.
type references struct {
	present, wanted map[string]bool
	greatest        string
}

func newReferences() *references {
	return &references{present: map[string]bool{}, wanted: map[string]bool{}}
}

func (r *references) have(name string) {
	r.present[name] = true
	r.greatest = max(r.greatest, name)
}

func (r *references) want(name string) { r.wanted[name] = true }

func (r *references) check() error {
	first := ""
	for name := range r.wanted {
		switch {
		case r.present[name]:
		// The rest of a key, which follows the name, can put "a-b" before "a".
		case name < r.greatest && !strings.HasPrefix(r.greatest, name):
			return nil
		case first == "" || name < first:
			first = name
		}
	}
	if first != "" {
		return missingEntryError(first)
	}
	return nil
}

// A missingEntryError is the name of the first entry that truncation has lost.
type missingEntryError string

func (e missingEntryError) Error() string {
	return truncated("it ends before the entry for %s", string(e)).Error()
}
