package sources

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/fend-dev/fend/internal/textfile"
)

// The search of a project stops at either of these limits. The nearest folders come first.
const (
	maxFolders = 2000
	maxBytes   = 64 << 20
)

// readers has what to do with the text of each file that may name a source.
var readers = map[string]func(*finder, string){
	".npmrc":              settings(`(?i)^[^=]*registry["']?\s*=`, false),
	".yarnrc":             settings(`(?i)registry`, false),
	".yarnrc.yml":         settings(`npmRegistryServer`, false),
	"pnpm-workspace.yaml": settings(`(?i)registr(y|ies)`, false),
	"bunfig.toml":         settings(`registry|scopes`, false),
	"pip.conf":            settings(`index[-_]url|find[-_]links`, true),
	"uv.toml":             settings(`index|find-links`, true),
	"pyproject.toml":      settings(`^\[+\s*tool\.(uv\.index|poetry\.source|pdm\.source)\b|\b(index-url|find-links)\s*=`, true),
	"Pipfile":             settings(`^\[+source`, true),
	"requirements.txt":    settings(`^(-i|-f|--(extra-)?index-url|--find-links)`, true),
	"package.json":        (*finder).addCommands,
	"package-lock.json":   (*finder).addTarballs,
	"npm-shrinkwrap.json": (*finder).addTarballs,
	"pnpm-lock.yaml":      (*finder).addTarballs,
	"yarn.lock":           (*finder).addTarballs,
	"bun.lock":            (*finder).addTarballs,
}

// settings takes the URLs of each line that matches pattern, and of what stands
// under such a line: the rest of its [section], or the lines that are indented more.
func settings(pattern string, python bool) func(*finder, string) {
	names := regexp.MustCompile(pattern)
	return func(f *finder, text string) {
		type parent struct {
			indent int
			named  bool
		}
		var parents []parent
		inSection := false
		for raw := range strings.Lines(text) {
			line := strings.TrimSpace(raw)
			if line == "" || line[0] == '#' || line[0] == ';' {
				continue
			}
			indent, named := len(raw)-len(strings.TrimLeft(raw, " \t")), names.MatchString(line)
			for len(parents) > 0 && parents[len(parents)-1].indent >= indent {
				parents = parents[:len(parents)-1]
			}
			if line[0] == '[' {
				inSection = named
			}
			named = named || (len(parents) > 0 && parents[len(parents)-1].named)
			if parents = append(parents, parent{indent, named}); named || inSection {
				f.addURLs(line, python)
			}
		}
	}
}

// addProject searches the folders from subdir up, and then the rest, shallow ones first.
func (f *finder) addProject(project *os.Root, subdir string) {
	var waiting []string
	seen := map[string]bool{}
	visit := func(dir string) {
		if !seen[dir] && len(seen) < maxFolders {
			seen[dir], waiting = true, append(waiting, dir)
		}
	}
	for dir := path.Clean(subdir); !seen[dir] && len(seen) < maxFolders; dir = path.Dir(dir) {
		visit(dir)
	}
	for room := int64(maxBytes); len(waiting) > 0 && room > 0; waiting = waiting[1:] {
		entries, _ := fs.ReadDir(project.FS(), waiting[0])
		for _, entry := range entries {
			name := entry.Name()
			if entry.IsDir() && name[0] != '.' && name != "node_modules" && name != "site-packages" {
				visit(path.Join(waiting[0], name))
			}
			if read := readerOf(name); read != nil {
				data, _ := textfile.LoadWith(project.OpenFile, path.Join(waiting[0], name), max(room, 0))
				text, _ := textfile.DecodeLoosely(data)
				read(f, text)
				room -= int64(len(data))
			}
		}
	}
}

func readerOf(name string) func(*finder, string) {
	if strings.HasPrefix(name, "requirements") && strings.HasSuffix(name, ".txt") {
		name = "requirements.txt"
	}
	return readers[name]
}
