// Package sources finds the registries that a project's files or a command name. Downloads
// from those are audited, but finding a registry never allows it. A false match is thus
// harmless, so this looks for likely patterns in the text and does not parse each tool's
// settings.
package sources

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/environ"
)

// A Source is a URL below which packages are served. It has no credentials and no query.
type Source struct {
	URL    string
	Python bool
}

// maxSources bounds what a project can make the gateway keep.
const maxSources = 200

// A finder collects sources, each once.
type finder struct {
	env   environ.Env
	found []Source
}

var (
	// anyURL has the scheme, and then the host and the path.
	anyURL = regexp.MustCompile(`(?i)(https?://)(?:[^\s/"']*@)?([^\s"'\\,;?#<>|&)}]+)`)
	// variable is ${NAME}, with npm's "?" or yarn's default, or $NAME.
	variable = regexp.MustCompile(`\$\{(\w+)\??(?::?-([^}]*))?\}|\$(\w+)`)
)

func (f *finder) add(url string, python bool) {
	if s := (Source{url, python}); len(f.found) < maxSources && !slices.Contains(f.found, s) {
		f.found = append(f.found, s)
	}
}

// addURLs adds every URL in text as a source, after expanding variables.
func (f *finder) addURLs(text string, python bool) {
	text = variable.ReplaceAllStringFunc(text, func(use string) string {
		m := variable.FindStringSubmatch(use)
		if value, set := f.env[m[1]+m[3]]; set {
			return value
		}
		return m[2]
	})
	for _, m := range anyURL.FindAllStringSubmatch(text, maxSources) {
		f.add(strings.ToLower(m[1])+m[2], python)
	}
}

// value is what follows a flag or a variable's name: one word, or several in quotes.
const value = `(?:=|\s+)(\\?"[^"]*"|'[^']*'|\S+)`

var (
	npmOption = regexp.MustCompile(`(?i)(?:(?:--(?:config\.)?|\bset\s+|(?:npm|bun)_config_)(?:@[\w.~-]+:)?reg(?:istry)?|` +
		`\b(?:YARN|COREPACK)_(?:NPM_)?REGISTRY(?:_SERVER)?|\bnpmRegistryServer)` + value)
	pythonOption = regexp.MustCompile(`(?:--(?:extra-)?index-url|--default-index|--find-links|\.index-url|` +
		`\b(?:PIP|UV)_(?:(?:EXTRA_)?INDEX_URL|(?:DEFAULT_)?INDEX|FIND_LINKS))` + value)
	// Other programs have these flags too, as in `curl -i`.
	shortPythonOption = regexp.MustCompile(`(?:^|\s)(?:-i|-f|--index)` + value)
	pythonInstaller   = regexp.MustCompile(`\b(?:pip[\dx.]*|uvx?|pipenv)\s[^;&|\n]*`)
)

// addCommands takes the flags and variables of shell commands.
func (f *finder) addCommands(text string) {
	f.addValues(npmOption, text, false)
	f.addValues(pythonOption, text, true)
	for _, command := range pythonInstaller.FindAllString(text, maxSources) {
		f.addValues(shortPythonOption, command, true)
	}
	f.addTarballs(text)
}

func (f *finder) addValues(option *regexp.Regexp, text string, python bool) {
	for _, m := range option.FindAllStringSubmatch(text, maxSources) {
		f.addURLs(m[1], python)
	}
}

// tarballURL has what comes before the package's name.
var tarballURL = regexp.MustCompile(`(?i)(https?://[^\s"']+?/)(?:(?:@|%40)[^/\s"']+(?:/|%2f))?[^/\s"']+/-/[^\s"']+\.tgz`)

// addTarballs takes the registry of each URL in npm's layout of tarballs.
func (f *finder) addTarballs(text string) {
	last := "\x00"
	for line := range strings.Lines(text) {
		// A lockfile has thousands from one registry, and the pattern is slow.
		if !strings.Contains(line, "/-/") || (strings.Contains(line, last) && strings.Count(line, "://") == 1) {
			continue
		}
		for _, m := range tarballURL.FindAllStringSubmatch(line, -1) {
			last = m[1]
			f.addURLs(last, false)
		}
	}
}

// Find returns the sources that a command names in its arguments and in env, and
// that files of the project at root name. subdir is the command's folder. What
// cannot be read names nothing.
func Find(root, subdir string, argv []string, env environ.Env) []Source {
	f := &finder{env: env}
	f.addCommands(strings.Join(argv, " "))
	for name, text := range env {
		if strings.Contains(text, "://") {
			f.addCommands(name + "='" + text + "'")
		}
	}
	if project, err := os.OpenRoot(root); err == nil {
		defer project.Close()
		f.addProject(project, subdir)
	}
	return f.found
}
