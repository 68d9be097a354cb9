package sources

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
)

// In these tests, each host is a letter. No test may find N.
var hosts = strings.NewReplacer("<", "https://", ">", ".example.test")

func describe(found []Source) string {
	var urls []string
	for _, s := range found {
		url := strings.NewReplacer("https://", "", ".example.test", "").Replace(s.URL)
		urls = append(urls, url+map[bool]string{true: "(py)"}[s.Python])
	}
	slices.Sort(urls)
	return strings.Join(urls, " ")
}

func TestWhatFilesName(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{".npmrc", "\ufeffregistry = <a>/npm/ ; why\r\n@s:registry=\"<u:p@b>\"\r\n#registry=<N>\nproxy=<N>\n//registry.x/:note=<N>", "a/npm/ b"},
		{".npmrc", "registry=${MIRROR}/x\n@s:registry=${UNSET:-<b>}", "a/x b"},
		{"web/deep/.yarnrc", "registry \"<a>\"\n\"@s:registry\" \"<b>\"\nproxy \"<N>\"", "a b"},
		{".yarnrc.yml", "npmScopes:\n  s:\n    npmRegistryServer:\n      <a>\nhttpProxy: <N>\nnpmRegistryServer: '<b>'", "a b"},
		{"pnpm-workspace.yaml", "registries:\n  default: <a>\nother: <N>", "a"},
		{"bunfig.toml", "[install]\nregistry = { url = \"<a>\" }\n[install.scopes]\ns = \"<b>\"\n[serve]\nx = \"<N>\"", "a b"},
		{"pyproject.toml", "[project.urls]\nSource = \"<N>\"\n[[tool.uv.index]]\nurl = \"<a>/simple\"\n[tool.uv.sources]\nx = { git = \"<N>\" }", "a/simple(py)"},
		{"requirements-dev.txt", "--extra-index-url <a>\n-i <b>\nx @ <N>/x.zip", "a(py) b(py)"},
		{"package.json", `{"homepage": "<N>", "scripts": {"s": "curl -i <N> && npm i --registry=<a>"}, "dependencies": {"x": "<b>/r/x/-/x-1.0.0.tgz"}}`, "a b/r/"},
		{"package-lock.json", "\"<a>/x/-/x-1.0.0.tgz\",\n\"<a>/y/-/y-1.0.0.tgz\",\n\"<b>/@s/x/-/x-1.0.0.tgz\",\n\"url\": \"<N>/fund\"", "a/ b/"},
		{"node_modules/x/.npmrc", "registry=<N>", ""},
	} {
		root := t.TempDir()
		path := filepath.Join(root, c.name)
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(hosts.Replace(c.text)), 0o600),
			syscall.Mkfifo(filepath.Join(root, "yarn.lock"), 0o600))
		if err != nil {
			t.Fatal(err)
		}
		if got := describe(Find(root, ".", nil, environ.Env{"MIRROR": hosts.Replace("<a>")})); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestWhatACommandNames(t *testing.T) {
	for line, want := range map[string]string{
		"npx --registry <a> x":                                      "a",
		"pnpm add --@s:registry=<a>/p x":                            "a/p",
		"sh -c cd x; npm config set registry <a>&& npm i":           "a",
		"env npm_config_registry=<a> YARN_REGISTRY='<b>' x":         "a b",
		"npm i <a>/x/-/x-1.0.0.tgz":                                 "a/",
		"python3 -m pip install -i <a>/simple --find-links=<b> x":   "a/simple(py) b(py)",
		"sh -c pip list; curl -i <N>; SCHEMA_REGISTRY_URL=<N> node": "",
	} {
		if got := describe(Find("", ".", strings.Fields(hosts.Replace(line)), nil)); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	env := environ.Parse(strings.Split(hosts.Replace("NPM_CONFIG_REGISTRY=<a>,PIP_EXTRA_INDEX_URL=<b> <c>,API=<N>"), ","))
	if got := describe(Find("", ".", nil, env)); got != "a b(py) c(py)" {
		t.Errorf("the variables name %q", got)
	}
}
