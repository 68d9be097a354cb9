package project

import (
	"cmp"
	"path/filepath"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/textfile"
)

// GlobalExcludes returns the ignore rules that the user has for every repository.
// A file that the project at root could have written does not count.
func GlobalExcludes(env environ.Env, root string) []byte {
	config := gitConfig{home: env["HOME"], root: root, repo: findRepository(root), values: map[string]string{}}
	for _, path := range userGitFiles(env) {
		config.read(path)
	}
	xdg := cmp.Or(env["XDG_CONFIG_HOME"], filepath.Join(env["HOME"], ".config"))
	path := config.expandHome(cmp.Or(config.values["core.excludesfile"], filepath.Join(xdg, "git", "ignore")))
	if !filepath.IsAbs(path) || Controls(root, path) {
		return nil
	}
	content, _ := textfile.Load(path, maxGitFileSize) // without these rules, more changes are held, which is safe
	return content
}
