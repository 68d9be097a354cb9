// Package starter drafts a project's .fend.toml from the files and dependencies that the project has.
// Start with [Write].
package starter

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/project"
)

// draft has every setting commented out, so it needs no approval.
const draft = `# fend's settings for this project. Remove a # to use a line.
# What is marked * widens the sandbox, and counts once "fend trust" has approved it.

# * More of your variables to pass to every command.
# env = %s

[runtime]
# %s
# node = "22"
# More Debian packages.
# packages = %s

[vm]
# cpus = 2
# memory = %q

[network]
# For a host that has no rule: allow, log, ask, deny or off. "fend net suggest"
# draws a list of rules from the log.
# mode = "deny"
# * Hosts that commands may connect to.
# allow = %s
# * Hosts, or paths of them, that commands may only download from.
# allow_read = ["downloads.example.com/tools"]

[files]
# Kept from every command.
# deny_read = %s
# Read-only, beside git's files, editor settings and workflows.
# deny_write = %s
`

// Config returns the file for the project at root.
func Config(root string) []byte {
	uses := dependencies(root)
	node := "Without this, any Node will do."
	if pins := existing(root, ".nvmrc", ".node-version", ".tool-versions"); len(pins) > 0 {
		node = "This would win over " + pins[0] + ", which sets Node's version now."
	}
	packages, memory, allow := []string{"jq"}, "2GB", []string{"api.example.com:443"}
	if uses("puppeteer", "puppeteer-core", "playwright", "@playwright/test", "karma") {
		packages = []string{"chromium"}
	}
	if uses("next", "nuxt", "@angular/core", "gatsby") {
		memory = "4GB"
	}
	for _, database := range [][]string{{"localhost:5432", "pg", "postgres"}, {"localhost:3306", "mysql", "mysql2"},
		{"localhost:6379", "redis", "ioredis"}, {"localhost:27017", "mongodb", "mongoose"}} {
		if uses(database[1:]...) {
			allow = append(allow, database[0])
		}
	}
	return fmt.Appendf(nil, draft, list(variables(root)), node, list(packages), memory, list(allow),
		list(folders(root, "secrets", "certs", ".terraform")), list(folders(root, "migrations", "prisma/migrations", "db/migrations")))
}

// list takes only strings that Go and TOML quote alike.
func list(items []string) string { return `["` + strings.Join(items, `", "`) + `"]` }

func existing(root string, names ...string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		_, err := os.Lstat(filepath.Join(root, name))
		return err != nil
	})
}

// folders returns patterns for those that exist, or for the first as an example.
func folders(root string, names ...string) (patterns []string) {
	example := names[0] + "/**"
	for _, name := range existing(root, names...) {
		patterns = append(patterns, name+"/**")
	}
	if patterns == nil {
		return []string{example}
	}
	return patterns
}

// read returns nothing for a file that cannot be read, which only makes a plainer draft.
func read(root, name string) string {
	content, _ := project.ReadFile(root, name, 1<<20)
	text, _ := textfile.DecodeLoosely(content)
	return text
}

func dependencies(root string) (uses func(names ...string) bool) {
	manifest, _ := project.ReadManifest(root, project.ManifestFile)
	return func(names ...string) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			return manifest.At("dependencies", name) != nil || manifest.At("devDependencies", name) != nil
		})
	}
}

var (
	assignment = regexp.MustCompile(`(?m)^(?:export )?([A-Z][A-Z0-9_]{0,40})=`)
	secretName = regexp.MustCompile(`KEY|SECRET|TOKEN|PASS|AUTH|CRED|URL|URI|DSN`)
)

// variables takes names from the project's sample env file, but none that may hold a secret.
func variables(root string) []string {
	const most = 8
	names := map[string]bool{"NODE_ENV": true, "PORT": true}
	for _, match := range assignment.FindAllStringSubmatch(cmp.Or(read(root, ".env.example"), read(root, ".env.sample")), -1) {
		if len(names) < most && !secretName.MatchString(match[1]) {
			names[match[1]] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}
