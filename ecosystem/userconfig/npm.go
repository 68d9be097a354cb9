package userconfig

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/textfile"
	"github.com/fend-dev/fend/project"
)

// npmConfig is the user's own npm configuration, credentials and all. It must
// not outlive the exported function that reads it.
type npmConfig struct {
	env    environ.Env
	root   string
	values map[string]npmValue
	// skipped are the files that were ignored because the project can change them.
	skipped []string
	// notices tell of files that npm itself does not read.
	notices []facts.Fact
}

// readNpmConfig follows npm: the environment wins over the user's file, that
// over the global file, and that over the file that came with npm.
func readNpmConfig(env environ.Env, root string) (*npmConfig, error) {
	n := &npmConfig{env: env, root: root, values: npmVariables(env)}
	npm, _ := env.LookPath("npm", n.inProject)
	builtin, err := n.readFile(builtinNpmrc(npm))
	if err != nil {
		return n, err
	}
	path := func(name, fallback string) string {
		return n.path(cmp.Or(n.values[name].text, builtin[name].text, fallback))
	}
	userFile := path("userconfig", "~/.npmrc")
	user, err := n.readFile(userFile)
	if err != nil {
		return n, err
	}
	if userFile != "" && len(user) == 0 {
		if found := textfile.FindMisnamed(filepath.Dir(userFile), filepath.Base(userFile)); len(found) > 0 {
			n.notices = append(n.notices, facts.Misnamed{File: found[0]})
		}
	}
	n.addWeaker(user)
	prefix := path("prefix", cmp.Or(env["PREFIX"], npmPrefix(npm)))
	if prefix != "" {
		prefix = filepath.Join(prefix, "etc", "npmrc")
	}
	global, err := n.readFile(path("globalconfig", prefix))
	n.addWeaker(global)
	n.addWeaker(builtin)
	return n, err
}

func npmVariables(env environ.Env) map[string]npmValue {
	const prefix = "npm_config_"
	var names []string
	for name, value := range env {
		if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) && value != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names) // so that lower case wins over upper, every time
	values := map[string]npmValue{}
	for _, name := range names {
		key := strings.ToLower(name[len(prefix):])
		values[key[:1]+strings.ReplaceAll(key[1:], "_", "-")] = npmValue{text: strings.TrimSpace(env[name]), source: name}
	}
	return values
}

// builtinNpmrc is where Homebrew and Debian say where their global file is.
func builtinNpmrc(npm string) string {
	script, err := filepath.EvalSymlinks(npm)
	if err != nil || filepath.Base(script) != "npm-cli.js" {
		return ""
	}
	return filepath.Join(script, "..", "..", "npmrc")
}

// npmPrefix is the folder above the one that really holds the node beside npm.
func npmPrefix(npm string) string {
	if npm == "" {
		return ""
	}
	if node, err := filepath.EvalSymlinks(filepath.Join(npm, "..", "node")); err == nil {
		return filepath.Join(node, "..", "..")
	}
	return filepath.Join(npm, "..", "..")
}

func (n *npmConfig) inProject(path string) bool {
	return n.root != "" && project.Controls(n.root, path)
}

func (n *npmConfig) readFile(path string) (map[string]npmValue, error) {
	if path == "" {
		return nil, nil
	}
	data, err := textfile.LoadSettings(path)
	if (len(data) > 0 || err != nil) && n.inProject(path) {
		n.skipped = append(n.skipped, path)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if textfile.IsUTF16(data) {
		n.notices = append(n.notices, facts.NpmrcInUTF16{Path: path})
	}
	return readNpmrc(path, data)
}

func (n *npmConfig) addWeaker(values map[string]npmValue) {
	for name, value := range values {
		name = expand(name, n.env)
		plain := strings.TrimSuffix(name, listSuffix)
		_, set := n.values[plain]
		if _, setAsList := n.values[plain+listSuffix]; !set && !setAsList {
			n.values[name] = value
		}
	}
}

// path returns a setting as an absolute path, or "". npm takes a relative one
// from its current folder, which for a sandboxed command is in the project.
func (n *npmConfig) path(text string) string {
	text = expand(text, n.env)
	if rest, ok := strings.CutPrefix(text, "~/"); ok && n.env["HOME"] != "" {
		text = filepath.Join(n.env["HOME"], rest)
	}
	if !filepath.IsAbs(text) {
		return ""
	}
	return text
}

// credentials returns the values that must not reach the sandbox: those of the settings that
// authenticate, and of the variables that are named like them.
func (n *npmConfig) credentials() []string {
	var found []string
	add := func(name, value string) {
		name = strings.ToLower(name)
		if len(value) >= 8 && slices.ContainsFunc([]string{"auth", "token", "password", "secret", "key"},
			func(word string) bool { return strings.Contains(name, word) }) {
			found = append(found, value)
		}
	}
	for name, value := range n.values {
		if setting := name[strings.LastIndexByte(name, ':')+1:]; strings.HasPrefix(setting, "_") {
			add(setting, expand(value.text, n.env))
		}
		for name, variable := range n.env {
			if strings.Contains(value.text, "${"+name) {
				add(name, variable)
			}
		}
	}
	return found
}

func (n *npmConfig) names() []string { return slices.Sorted(maps.Keys(n.values)) }

func (v npmValue) place() string {
	if v.line == 0 {
		return safetext.Path(v.source)
	}
	return fmt.Sprintf("%s:%d", safetext.Path(v.source), v.line)
}
