// Package manifest separates what an install may change in a project's manifest,
// its dependency settings, from the rest. It does no I/O. Start with [Merge].
package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"
	"github.com/fend-dev/fend/internal/safetext"
)

const (
	maxSize    = 1 << 20
	maxDepth   = 32
	maxKeys    = 5000 // in one table
	maxChanges = 5000
	// maxRest and maxRestName bound the names that Merge returns.
	maxRest, maxRestName = 50, 100
)

var lockfiles = programs.Collect(func(p programs.Program) string { return p.Lockfiles })

// IsDeletedWhenEmpty reports whether a package manager deletes this lockfile with the last dependency.
func IsDeletedWhenEmpty(name string) bool { return name == "bun.lock" || name == "bun.lockb" }

// IsLockfile reports whether a package manager keeps its lockfile under this base name.
func IsLockfile(name string) bool { return slices.Contains(lockfiles, name) }

// IsManifest reports whether [Merge] knows files of this base name.
func IsManifest(name string) bool {
	_, ok := formats[name]
	return ok
}

type table = map[string]any

// A format is one kind of manifest.
type format struct {
	// parse is strict for a file that an install wrote: it refuses whatever two tools could read differently.
	parse func(data []byte, strict bool) (table, error)
	// allowed reports whether a change is to a dependency setting, which an install may make.
	allowed func(c change) bool
	// normalize, if set, removes the differences that come only from how a package manager saves the file.
	normalize func(base, edited table)
	// apply, if set, makes some of the changes to a file and keeps its formatting.
	apply func(current []byte, changes []change, edited table) ([]byte, error)
}

var formats = map[string]format{
	"package.json":        {parseJSON, allowedInPackageJSON, normalizePackageJSON, applyJSON},
	"pnpm-workspace.yaml": {parse: parseYAML, allowed: allowedInPnpmWorkspace},
	"pyproject.toml":      {parse: parseTOML, allowed: allowedInPyproject},
	"Pipfile":             {parse: parseTOML, allowed: allowedInPipfile},
}

// Merge applies to current, the host's file, the changes to dependency settings that an
// install made from base to edited. base and current are nil if there is no file, and so is
// merged if there is still none. rest names the changes that were not applied: those to
// other settings, and those to a setting that the user has changed meanwhile. It is safe to
// print. A YAML or TOML file gets all of the changes or none. After an error, the caller
// must not write the file.
func Merge(name string, base, edited, current []byte) (merged []byte, rest []string, err error) {
	f, known := formats[name]
	untouched := bytes.Equal(base, current) && (base == nil) == (current == nil)
	switch {
	case !known:
		return nil, nil, errors.New("it is not a manifest")
	case max(len(base), len(edited), len(current)) > maxSize:
		return nil, nil, errors.New("it is too large to compare")
	case bytes.Equal(base, edited) && base != nil:
		return current, nil, nil
	case len(bytes.TrimSpace(edited)) == 0:
		return nil, nil, errors.New("the install left it empty")
	case !untouched && (current == nil || f.apply == nil):
		return nil, nil, errors.New("it was also changed outside the sandbox")
	}
	before, baseErr := f.parse(base, false)
	after, editedErr := f.parse(edited, true)
	now, currentErr := f.parse(current, false)
	for _, err := range []error{editedErr, baseErr, currentErr} {
		if err != nil {
			return nil, nil, fmt.Errorf("it cannot be compared: %s", safetext.Line(err.Error(), 200))
		}
	}
	if f.normalize != nil {
		f.normalize(before, after)
	}
	changes := compare(nil, nil, before, after)
	if len(changes) > maxChanges {
		return nil, nil, errors.New("it has too many changes to compare")
	}
	var accepted []change
	for _, c := range changes {
		switch users := lookUp(now, c.path); {
		case !untouched && reflect.DeepEqual(users, c.after):
		case f.allowed(c) && reflect.DeepEqual(users, c.before):
			accepted = append(accepted, c)
		case f.allowed(c) && isEmptyTable(c.after): // the user has filled it meanwhile
		case len(rest) < maxRest:
			rest = append(rest, safetext.Line(strings.Join(c.path[:min(len(c.path), 3)], "."), maxRestName))
			rest = slices.Compact(rest)
		}
	}
	switch {
	case untouched && rest == nil:
		return edited, nil, nil
	case f.apply == nil || accepted == nil:
		return current, rest, nil
	}
	if merged, err = f.apply(current, accepted, after); err != nil {
		return nil, nil, err
	}
	return merged, rest, nil
}

// A change is to one value. A table that has keys is compared key by key.
type change struct {
	path          []string
	before, after any
}

// absent stands for a key that is not there, since null is a value.
type absent struct{}

func isAbsent(v any) bool {
	_, ok := v.(absent)
	return ok
}

func isEmptyTable(v any) bool {
	t, ok := v.(table)
	return ok && len(t) == 0
}

// under reports whether the change is at or below one of the dotted paths, in which * is any key.
func (c change) under(paths ...string) bool {
	return slices.ContainsFunc(paths, func(dotted string) bool {
		want := strings.Split(dotted, ".")
		return len(c.path) >= len(want) && slices.EqualFunc(want, c.path[:len(want)], func(w, key string) bool { return w == "*" || w == key })
	})
}

func compare(changes []change, path []string, before, after any) []change {
	was, wasTable := before.(table)
	is, isTable := after.(table)
	if (wasTable || isAbsent(before)) && (isTable || isAbsent(after)) && len(was)+len(is) > 0 && len(path) < maxDepth {
		keys := slices.AppendSeq(slices.Collect(maps.Keys(was)), maps.Keys(is))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			changes = compare(changes, append(slices.Clip(path), key), lookUp(was, []string{key}), lookUp(is, []string{key}))
		}
	} else if !reflect.DeepEqual(before, after) {
		changes = append(changes, change{path, before, after})
	}
	return changes
}

// lookUp returns the value at path. If something on the way is not a table, the result equals no setting.
func lookUp(v any, path []string) any {
	for _, key := range path {
		t, ok := v.(table)
		if !ok {
			return errors.ErrUnsupported
		}
		if v, ok = t[key]; !ok {
			return absent{}
		}
	}
	return v
}
