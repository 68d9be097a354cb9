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

// npmConfig is the user's own npm configuration, including its credentials. Only the exported
// function that reads it may hold it, so that the credentials cannot leak through a result.
type npmConfig struct {
	env    environ.Env
	root   string
	values map[string]rawValue
	// skipped are the files that were ignored because the project can change them.
	skipped []string
	// notices report files that npm itself would not read, because of their name or encoding.
	notices []facts.Fact
}

// readNpmConfig reads npm's settings in npm's order of priority: the environment first, then
// the user's file, the global file, and the file that came with npm.
func readNpmConfig(env environ.Env, root string) (*npmConfig, error) {
	n := &npmConfig{env: env, root: root, values: npmVariables(env)}
	npm, _ := env.LookPath("npm", func(path string) bool { return inProject(root, path) })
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
	n.addDefaults(user)
	prefix := path("prefix", cmp.Or(env["PREFIX"], npmPrefix(npm)))
	if prefix != "" {
		prefix = filepath.Join(prefix, "etc", "npmrc")
	}
	global, err := n.readFile(path("globalconfig", prefix))
	n.addDefaults(global)
	n.addDefaults(builtin)
	return n, err
}

func npmVariables(env environ.Env) map[string]rawValue {
	const prefix = "npm_config_"
	var names []string
	for name, value := range env {
		if len(name) > len(prefix) && strings.EqualFold(name[:len(prefix)], prefix) && value != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names) // so that lower case wins over upper, every time
	values := map[string]rawValue{}
	for _, name := range names {
		key := strings.ToLower(name[len(prefix):])
		values[key[:1]+strings.ReplaceAll(key[1:], "_", "-")] = rawValue{text: strings.TrimSpace(env[name]), source: name}
	}
	return values
}

// builtinNpmrc returns the path of the npmrc that came with npm, or "". Homebrew and Debian
// use that file to set the path of the global one.
func builtinNpmrc(npm string) string {
	script, err := filepath.EvalSymlinks(npm)
	if err != nil || filepath.Base(script) != "npm-cli.js" {
		return ""
	}
	return filepath.Join(script, "..", "..", "npmrc")
}

// npmPrefix returns npm's default prefix, such as /usr/local for /usr/local/bin/node. It uses
// the node in npm's folder, with symlinks resolved.
func npmPrefix(npm string) string {
	if npm == "" {
		return ""
	}
	if node, err := filepath.EvalSymlinks(filepath.Join(npm, "..", "node")); err == nil {
		return filepath.Join(node, "..", "..")
	}
	return filepath.Join(npm, "..", "..")
}

// inProject reports whether the project at root, if there is one, can change the file at path.
func inProject(root, path string) bool { return root != "" && project.Controls(root, path) }

func (n *npmConfig) readFile(path string) (map[string]rawValue, error) {
	if path == "" {
		return nil, nil
	}
	data, err := textfile.LoadSettings(path)
	if (len(data) > 0 || err != nil) && inProject(n.root, path) {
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

// addDefaults adds those of values that are not set yet.
func (n *npmConfig) addDefaults(values map[string]rawValue) {
	for name, value := range values {
		name = expand(name, n.env)
		plain := strings.TrimSuffix(name, listSuffix)
		_, set := n.values[plain]
		if _, setAsList := n.values[plain+listSuffix]; !set && !setAsList {
			n.values[name] = value
		}
	}
}

// path returns a setting as an absolute path, or "". A relative path gives "" too: npm would
// resolve it from the current folder, which for a sandboxed command is in the project.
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

// credentials returns the values that must not reach the sandbox: those of settings such as
// _authToken, and of variables such as ${NPM_TOKEN} that a setting uses.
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

// location returns "file:line" or the variable's name, for a message.
func (v rawValue) location() string {
	if v.line == 0 {
		return safetext.Path(v.source)
	}
	return fmt.Sprintf("%s:%d", safetext.Path(v.source), v.line)
}
