package manifest

import (
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/programs"
)

// The functions in this file list the changes that an install may make. Left out on purpose
// are the settings that let a package run its scripts (trustedDependencies,
// onlyBuiltDependencies, allowScripts, dependenciesMeta's built), load code into the package
// manager (configDependencies, patchedDependencies), or name a registry.

var (
	packageName    = regexp.MustCompile(`^(@[^/\\\s]+/)?[^./\\\s][^/\\\s]*$`)
	packageManager = regexp.MustCompile(`^(` + strings.Join(programs.JavaScriptManagers(), "|") + `)@\d+\.\d+\.\d+(-[0-9A-Za-z.]+)?(\+sha\d+\.[0-9a-f]+)?$`)
	// localCode matches yarn's protocols that run a script of the project, or apply a patch from it.
	localCode = regexp.MustCompile(`(?i)\b(exec|patch)(:|%3a)`)
)

func allowedInPackageJSON(c change) bool {
	switch {
	case c.under("dependencies", "devDependencies", "optionalDependencies", "peerDependencies"):
		return isAbsent(c.after) || isRange(c.after) && (len(c.path) == 1 || packageName.MatchString(c.path[1]))
	case c.under("overrides", "resolutions", "pnpm.overrides", "catalog", "catalogs", "workspaces.catalog", "workspaces.catalogs"):
		return isRange(c.after)
	case c.under("bundleDependencies", "bundledDependencies", "peerDependenciesMeta"):
		return true
	case c.under("dependenciesMeta.*.optional", "dependenciesMeta.*.injected", "dependenciesMeta.*.unplugged"):
		return true
	case c.under("dependenciesMeta"):
		return isEmptyTable(c.before) && isAbsent(c.after)
	case c.under("packageManager"):
		text, _ := c.after.(string)
		return len(c.path) == 1 && packageManager.MatchString(text)
	}
	return false
}

// isRange is also true of no value, and of a table of ranges, as npm's overrides have.
func isRange(v any) bool {
	switch v := v.(type) {
	case string:
		return !localCode.MatchString(v)
	case table:
		return !slices.ContainsFunc(slices.Collect(maps.Values(v)), func(v any) bool { return !isRange(v) })
	}
	return isAbsent(v)
}

// normalizePackageJSON removes the differences between base and edited that come only from
// how a package manager saves the file.
func normalizePackageJSON(base, edited table) {
	if name, _ := edited["name"].(string); base["name"] == nil && packageName.MatchString(name) {
		base["name"] = name // yarn names a project after its folder
	}
	if reflect.DeepEqual(binsOf(base), binsOf(edited)) {
		delete(base, "bin")
		delete(edited, "bin")
	}
	// Yarn drops fields that have an empty or default value.
	for key, nothing := range (table{"scripts": table{}, "browser": table{}, "workspaces": []any{}, "private": false, "main": nil, "license": nil}) {
		if _, kept := edited[key]; !kept && reflect.DeepEqual(base[key], nothing) {
			delete(base, key)
		}
	}
}

// binsOf returns bin as a table of clean paths, or as it is if it has another form.
func binsOf(manifest table) any {
	name, _ := manifest["name"].(string)
	bins, isTable := manifest["bin"].(table)
	if file, ok := manifest["bin"].(string); ok {
		if name != "" { // without one it names no command, and yarn drops it
			bins = table{path.Base(name): file}
		}
	} else if !isTable && manifest["bin"] != nil {
		return manifest["bin"]
	}
	clean := table{}
	for command, file := range bins {
		if text, ok := file.(string); ok {
			file = path.Clean(strings.ReplaceAll(text, `\`, "/"))
		}
		// A scope is no part of a command's name.
		if _, twice := bins[path.Base(command)]; !twice && path.Dir(command) == path.Dir(name) {
			command = path.Base(command)
		}
		clean[command] = file
	}
	return clean
}

func allowedInPnpmWorkspace(c change) bool {
	if c.under("allowBuilds.*") {
		// pnpm lists the packages whose scripts it skipped, for the user to decide.
		return isAbsent(c.before) && (c.after == false || c.after == "set this to true or false")
	}
	return c.under("catalog", "catalogs", "overrides")
}

func allowedInPyproject(c change) bool {
	return c.under(
		"project.dependencies", "project.optional-dependencies", "dependency-groups",
		"tool.poetry.dependencies", "tool.poetry.dev-dependencies", "tool.poetry.group", "tool.poetry.extras",
		"tool.uv.dev-dependencies", "tool.uv.constraint-dependencies", "tool.uv.override-dependencies", "tool.uv.sources",
		"tool.pdm.dev-dependencies",
	)
}

func allowedInPipfile(c change) bool { return c.under("packages", "dev-packages", "requires") }
