package userconfig

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/textfile"
)

// Pip holds the package indexes in the user's own pip configuration, without credentials.
type Pip struct {
	// Index is a URL, or empty if the user has set none.
	Index string
	Extra []string
}

// Indexes returns the URLs that Python's packages come from. defaults are pip's default index,
// followed by the host that serves its files. They are included if that index is in use.
func (p Pip) Indexes(defaults []string) []string {
	urls := append([]string{p.Index}, p.Extra...)
	isDefault := func(url string) bool { return url == "" || len(defaults) > 0 && strings.HasPrefix(url, defaults[0]) }
	if slices.ContainsFunc(urls, isDefault) {
		urls = append(urls, defaults...)
	}
	return slices.DeleteFunc(urls, func(url string) bool { return url == "" })
}

// LoadPip reads pip's files and variables. If those set no index, it reads uv's variables.
// It ignores files that the project at root can change.
func LoadPip(env environ.Env, root string) (Pip, error) {
	values := map[string]rawValue{}
	for _, path := range pipFiles(env) {
		text, err := textfile.LoadSettingsText(path)
		if (text != "" || err != nil) && inProject(root, path) {
			continue
		}
		if err != nil {
			return Pip{}, err
		}
		maps.Copy(values, parsePipConf(path, text))
	}
	variable := func(name string) rawValue {
		if env[name] == "" {
			return rawValue{}
		}
		return rawValue{text: env[name], source: name}
	}
	setting := func(key, name string) rawValue {
		return cmp.Or(variable(name), values["install."+key], values["global."+key])
	}
	index, err := indexURLs(cmp.Or(setting("index-url", "PIP_INDEX_URL"), variable("UV_DEFAULT_INDEX"), variable("UV_INDEX_URL")))
	if err != nil {
		return Pip{}, err
	}
	extra, err := indexURLs(setting("extra-index-url", "PIP_EXTRA_INDEX_URL"))
	return Pip{Index: cmp.Or(index...), Extra: extra}, err
}

// pipFiles returns the paths of pip's files on Linux and macOS. A later file overrides an earlier one.
func pipFiles(env environ.Env) []string {
	custom := env["PIP_CONFIG_FILE"]
	if custom == os.DevNull {
		return nil
	}
	files := []string{"/Library/Application Support/pip/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/pip.conf"}
	if _, err := os.Stat(custom); err != nil {
		home := env["HOME"]
		files = append(files, filepath.Join(home, ".pip", "pip.conf"),
			filepath.Join(cmp.Or(env["XDG_CONFIG_HOME"], filepath.Join(home, ".config")), "pip", "pip.conf"),
			filepath.Join(home, "Library", "Application Support", "pip", "pip.conf"))
	}
	return slices.DeleteFunc(append(files, custom), func(path string) bool { return !filepath.IsAbs(path) })
}

// parsePipConf reads Python's dialect of ini, where an indented line continues
// a value. Its keys are "section.name".
func parsePipConf(source, text string) map[string]rawValue {
	values := map[string]rawValue{}
	section, key, keyIndent := "", "", 0
	for i, raw := range strings.Split(text, "\n") {
		line := strings.TrimSpace(raw)
		indent := len(raw) - len(strings.TrimLeft(raw, " \t"))
		switch separator := strings.IndexAny(line, "=:"); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case key != "" && indent > keyIndent:
			value := values[key]
			value.text += " " + line
			values[key] = value
		case line[0] == '[':
			section, key = strings.Trim(line, "[]"), ""
		case separator > 0:
			name := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(line[:separator])), "_", "-")
			key, keyIndent = section+"."+strings.TrimPrefix(name, "--"), indent
			values[key] = rawValue{line[separator+1:], source, i + 1}
		}
	}
	return values
}

func indexURLs(value rawValue) (urls []string, _ error) {
	for text := range strings.FieldsSeq(value.text) {
		u, _, err := ParseRegistry(text)
		if err != nil {
			// Falling back on the default index would fetch a stranger's package of the same name.
			return nil, hint.Wrap(fmt.Errorf("%s: Python's index: %w", value.location(), err), "write it like https://index.example.com/simple/")
		}
		urls = append(urls, u.String())
	}
	return urls, nil
}
