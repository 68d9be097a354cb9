// Package environ holds a caller's environment. The helper outlives its
// callers and may be started by launchd, so it never consults its own.
package environ

import (
	"os"
	"path/filepath"
	"strings"
)

// Env maps the names of variables to their values. It may hold secrets: never
// log or store it.
type Env map[string]string

// Parse reads NAME=VALUE pairs, as os.Environ gives them.
func Parse(pairs []string) Env {
	env := make(Env, len(pairs))
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok && name != "" {
			env[name] = value
		}
	}
	return env
}

// LookPath returns the program called name on env's PATH. It passes over
// relative entries and those for which skip, which may be nil, returns true:
// a project must not be able to supply a program that the host runs.
func (env Env) LookPath(name string, skip func(path string) bool) (string, bool) {
	for _, dir := range filepath.SplitList(env["PATH"]) {
		path := filepath.Join(dir, name)
		if !filepath.IsAbs(dir) || strings.Contains(path, "/node_modules/") {
			continue
		}
		// skip comes last because it can cost many system calls.
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 && (skip == nil || !skip(path)) {
			return path, true
		}
	}
	return "", false
}
