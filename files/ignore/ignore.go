// Package ignore says which of a project's paths git's ignore rules cover. It
// needs no repository, and reads only the folders on the way to a path.
package ignore

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/fend-dev/fend/internal/gitconfig"
	"github.com/fend-dev/fend/internal/textfile"
)

const (
	maxFileSize = 256 << 10
	// maxRules counts all files, and maxFolders those that are remembered.
	maxRules, maxFolders = 20_000, 100_000
	maxDepth             = 128
	// maxWork bounds the characters that one path may take to match. Past it, the path is not ignored.
	maxWork = 20_000_000
)

// A Matcher reads each ignore file once. It is safe for concurrent use.
type Matcher struct {
	root   *os.Root
	gitDir string

	mu              sync.Mutex
	top             *folder
	global, exclude []rule
	ignoreCase      bool
	rules, folders  int
	work            int
}

type folder struct {
	rules    []rule
	children map[string]*folder
	// real is false for a symlink, for a folder that does not exist, and below those.
	real     bool
	excluded bool
}

// New returns the rules of the project at root. gitDir is the absolute path of
// the folder that has the repository's info/exclude and config, or empty.
func New(root *os.Root, gitDir string) *Matcher { return &Matcher{root: root, gitDir: gitDir} }

// AddGlobal adds the user's global excludes file, over which all other rules win.
func (m *Matcher) AddGlobal(content []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.global, m.top = append(m.global, parse(string(content))...), nil
}

// Ignored reports whether the rules cover rel, a clean path with slashes, or a
// folder above it. Tracked files count like any other.
func (m *Matcher) Ignored(rel string, isFolder bool) bool {
	names := strings.Split(rel, "/")
	if len(names) > maxDepth || slices.ContainsFunc(names, func(name string) bool { return name == "" || name == "." || name == ".." }) {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.top == nil {
		m.start()
	}
	m.work = 0
	ancestors := []*folder{m.top}
	for i := range len(names) - 1 {
		next := m.folderAt(ancestors, names[:i+1])
		if next.excluded || m.work > maxWork {
			return next.excluded
		}
		ancestors = append(ancestors, next)
	}
	return m.decide(ancestors, names, isFolder)
}

func (m *Matcher) start() {
	m.rules, m.folders = 0, 0
	m.top = &folder{real: true, rules: m.load(m.root, ".gitignore")}
	if m.gitDir == "" {
		return
	}
	git, err := os.OpenRoot(m.gitDir + "/.") // with "/." a FIFO fails to open, instead of blocking
	if err != nil {
		return
	}
	defer git.Close()
	if isFolder(git, "info") {
		m.exclude = m.load(git, "info/exclude")
	}
	config, _ := read(git, "config")
	for _, s := range gitconfig.Parse(config) {
		if s.Name == "core.ignorecase" {
			m.ignoreCase = s.Value == "true"
		}
	}
}

// folderAt returns the folder whose path is names.
func (m *Matcher) folderAt(ancestors []*folder, names []string) *folder {
	parent, name := ancestors[len(ancestors)-1], names[len(names)-1]
	if known := parent.children[name]; known != nil {
		return known
	}
	f := &folder{excluded: m.decide(ancestors, names, true)}
	if rel := path.Join(names...); !f.excluded && parent.real && isFolder(m.root, rel) {
		f.real, f.rules = true, m.load(m.root, rel+"/.gitignore")
	}
	if m.folders < maxFolders && m.work <= maxWork {
		if m.folders++; parent.children == nil {
			parent.children = map[string]*folder{}
		}
		parent.children[name] = f
	}
	return f
}

// decide takes the last rule that matches, in the nearest file that has one.
func (m *Matcher) decide(ancestors []*folder, names []string, isFolder bool) bool {
	rel := path.Join(names...)
	if m.ignoreCase {
		rel = lower(rel)
	}
	files := [][]rule{m.global, m.exclude}
	below := []string{rel, rel}
	for _, f := range ancestors {
		files, below = append(files, f.rules), append(below, rel)
		_, rel, _ = strings.Cut(rel, "/")
	}
	for i, rules := range slices.Backward(files) {
		for _, r := range slices.Backward(rules) {
			name := below[i]
			if !r.anchored {
				name = path.Base(name)
			}
			if m.work += r.cost(name); m.work > maxWork {
				return false
			}
			if r.matches(name, isFolder, m.ignoreCase) {
				return !r.negated
			}
		}
	}
	return false
}

// load reads the rules of an ignore file. A file over a limit is treated as "!*", which
// ignores nothing. That is the safe guess, since installs may write to ignored paths.
func (m *Matcher) load(root *os.Root, rel string) []rule {
	text, whole := read(root, rel)
	if text == "" && whole {
		return nil
	}
	if whole && m.rules < maxRules {
		rules := parse(text)
		if m.rules += len(rules); m.rules <= maxRules {
			return rules
		}
	}
	return parse("!*")
}

func isFolder(root *os.Root, rel string) bool {
	info, err := root.Lstat(rel)
	return err == nil && info.IsDir()
}

// read returns nothing for what is not a regular file, as git does for a symlink.
func read(root *os.Root, rel string) (text string, whole bool) {
	named, err := root.Lstat(rel)
	if err != nil || named.Mode()&fs.ModeType != 0 {
		return "", true
	}
	file, err := textfile.OpenRegular(root.OpenFile, rel)
	if err != nil {
		return "", false
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !os.SameFile(named, opened) {
		return "", false
	}
	data, err := textfile.ReadAll(file, maxFileSize)
	return string(data), err == nil
}
