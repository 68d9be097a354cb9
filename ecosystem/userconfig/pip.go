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
	"github.com/fend-dev/fend/project"
)

// Pip is what the user's own configuration of pip names, without credentials.
type Pip struct {
	// Index is a URL, or empty if the user names none.
	Index string
	Extra []string
}

// Indexes returns the URLs that Python's packages come from. defaults are pip's
// own index, and then the host of its files.
func (p Pip) Indexes(defaults []string) []string {
	urls := append([]string{p.Index}, p.Extra...)
	isDefault := func(url string) bool { return url == "" || len(defaults) > 0 && strings.HasPrefix(url, defaults[0]) }
	if slices.ContainsFunc(urls, isDefault) {
		urls = append(urls, defaults...)
	}
	return slices.DeleteFunc(urls, func(url string) bool { return url == "" })
}

// LoadPip reads pip's files and variables, and uv's variables where those name
// no index. What the project at root can change does not count.
func LoadPip(env environ.Env, root string) (Pip, error) {
	values := map[string]npmValue{}
	for _, path := range pipFiles(env) {
		text, err := textfile.LoadSettingsText(path)
		if (text != "" || err != nil) && root != "" && project.Controls(root, path) {
			continue
		}
		if err != nil {
			return Pip{}, err
		}
		maps.Copy(values, parsePipConf(path, text))
	}
	variable := func(name string) npmValue {
		if env[name] == "" {
			return npmValue{}
		}
		return npmValue{text: env[name], source: name}
	}
	setting := func(key, name string) npmValue {
		return cmp.Or(variable(name), values["install."+key], values["global."+key])
	}
	index, err := indexURLs(cmp.Or(setting("index-url", "PIP_INDEX_URL"), variable("UV_DEFAULT_INDEX"), variable("UV_INDEX_URL")))
	if err != nil {
		return Pip{}, err
	}
	extra, err := indexURLs(setting("extra-index-url", "PIP_EXTRA_INDEX_URL"))
	return Pip{Index: cmp.Or(index...), Extra: extra}, err
}

// pipFiles lists the places of pip's files on Linux and macOS, weakest first.
func pipFiles(env environ.Env) []string {
	own := env["PIP_CONFIG_FILE"]
	if own == os.DevNull {
		return nil
	}
	files := []string{"/Library/Application Support/pip/pip.conf", "/etc/xdg/pip/pip.conf", "/etc/pip.conf"}
	if _, err := os.Stat(own); err != nil {
		home := env["HOME"]
		files = append(files, filepath.Join(home, ".pip", "pip.conf"),
			filepath.Join(cmp.Or(env["XDG_CONFIG_HOME"], filepath.Join(home, ".config")), "pip", "pip.conf"),
			filepath.Join(home, "Library", "Application Support", "pip", "pip.conf"))
	}
	return slices.DeleteFunc(append(files, own), func(path string) bool { return !filepath.IsAbs(path) })
}

// parsePipConf reads Python's dialect of ini, where an indented line continues
// a value. Its keys are "section.name".
func parsePipConf(source, text string) map[string]npmValue {
	values := map[string]npmValue{}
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
			values[key] = npmValue{line[separator+1:], source, i + 1}
		}
	}
	return values
}

func indexURLs(value npmValue) (urls []string, _ error) {
	for text := range strings.FieldsSeq(value.text) {
		u, _, err := ParseRegistry(text)
		if err != nil {
			// Falling back on the default index would fetch a stranger's package of the same name.
			return nil, hint.Wrap(fmt.Errorf("%s: Python's index: %w", value.place(), err), "write it like https://index.example.com/simple/")
		}
		urls = append(urls, u.String())
	}
	return urls, nil
}
