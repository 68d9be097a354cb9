package project

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/gitconfig"
	"github.com/fend-dev/fend/internal/textfile"
)

const (
	maxIdentityLength = 256
	// maxGitFiles ends includes that lead in a circle.
	maxGitFiles = 64
)

// identity returns GIT_AUTHOR_NAME, GIT_AUTHOR_EMAIL, GIT_COMMITTER_NAME and
// GIT_COMMITTER_EMAIL as git on the host would settle them in root, leaving out
// those that nothing sets. It reads git's files itself, runs nothing, and follows
// includes only in the user's own files.
func (r repository) identity(env environ.Env, root string) map[string]string {
	config := gitConfig{home: env["HOME"], root: root, repo: r, values: map[string]string{}}
	for _, path := range userGitFiles(env) {
		config.read(path)
	}
	for _, setting := range config.repo.settings {
		config.values[setting.Name] = setting.Value
	}
	identity := map[string]string{}
	for _, role := range []string{"author", "committer"} {
		for field, fallback := range map[string]string{"name": "", "email": env["EMAIL"]} {
			name := strings.ToUpper("git_" + role + "_" + field)
			value := cmp.Or(env[name], config.values[role+"."+field], config.values["user."+field], fallback)
			if value != "" && len(value) <= maxIdentityLength && utf8.ValidString(value) && !strings.ContainsFunc(value, unicode.IsControl) {
				identity[name] = value
			}
		}
	}
	return identity
}

// userGitFiles returns the system's and the user's files, weakest first.
func userGitFiles(env environ.Env) []string {
	var files []string
	if slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(env["GIT_CONFIG_NOSYSTEM"])) {
		files = append(files, cmp.Or(env["GIT_CONFIG_SYSTEM"], "/etc/gitconfig"))
	}
	if global, ok := env["GIT_CONFIG_GLOBAL"]; ok {
		return append(files, global)
	}
	xdg := cmp.Or(env["XDG_CONFIG_HOME"], filepath.Join(env["HOME"], ".config"))
	return append(files, filepath.Join(xdg, "git", "config"), filepath.Join(env["HOME"], ".gitconfig"))
}

// gitConfig gathers the settings of the user's files.
type gitConfig struct {
	home, root string
	repo       repository
	values     map[string]string
	files      int
}

func (c *gitConfig) read(path string) {
	if c.files++; c.files > maxGitFiles || !filepath.IsAbs(path) {
		return
	}
	data, err := textfile.Load(path, maxGitFileSize)
	if err != nil {
		return
	}
	// A user's settings may include a file in the project, or be kept in one.
	ownedByProject := Controls(c.root, path)
	if ownedByProject && !Contains(c.root, path) {
		return
	}
	dir := filepath.Dir(path)
	for _, setting := range gitconfig.Parse(string(data)) {
		c.values[setting.Name] = setting.Value
		if !ownedByProject && c.includes(setting.Name, dir) {
			c.read(resolve(dir, c.expandHome(setting.Value)))
		}
	}
}

// includes reports whether the setting called name, in a file in dir, is an include that applies.
func (c *gitConfig) includes(name, dir string) bool {
	condition, conditional := strings.CutPrefix(name, "includeif.")
	condition, isPath := strings.CutSuffix(condition, ".path")
	if !conditional || !isPath {
		return name == "include.path"
	}
	kind, pattern, _ := strings.Cut(condition, ":")
	if strings.HasSuffix(pattern, "/") && kind != "hasconfig" {
		pattern += "**"
	}
	switch kind {
	case "gitdir":
		return c.repo.gitDir != "" && matchGlob(c.gitDirPattern(pattern, dir), c.repo.gitDir)
	case "gitdir/i":
		return c.repo.gitDir != "" && matchGlob(strings.ToLower(c.gitDirPattern(pattern, dir)), strings.ToLower(c.repo.gitDir))
	case "onbranch":
		return c.repo.branch != "" && matchGlob(pattern, c.repo.branch)
	case "hasconfig":
		pattern, ok := strings.CutPrefix(pattern, "remote.*.url:")
		return ok && slices.ContainsFunc(c.repo.settings, func(s gitconfig.Setting) bool {
			return strings.HasPrefix(s.Name, "remote.") && strings.HasSuffix(s.Name, ".url") && matchGlob(pattern, s.Value)
		})
	}
	return false
}

// gitDirPattern anchors a pattern, and resolves the symlinks of its literal
// start, as they are resolved in the path that it has to match.
func (c *gitConfig) gitDirPattern(pattern, dir string) string {
	if pattern = c.expandHome(pattern); strings.HasPrefix(pattern, "./") {
		pattern = dir + pattern[1:]
	}
	if !filepath.IsAbs(pattern) {
		return "**/" + pattern
	}
	literal := pattern[:strings.IndexAny(pattern+"*", "*?[")]
	literal = literal[:strings.LastIndexByte(literal, '/')]
	if resolved, err := filepath.EvalSymlinks(literal); err == nil && literal != "" {
		return resolved + pattern[len(literal):]
	}
	return pattern
}

func (c *gitConfig) expandHome(path string) string {
	if strings.HasPrefix(path, "~/") {
		return strings.TrimSuffix(c.home, "/") + path[1:]
	}
	return path
}
