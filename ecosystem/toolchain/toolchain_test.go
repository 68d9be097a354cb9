package toolchain

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unicode/utf16"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/ecosystem/cmdline"
	"github.com/fend-dev/fend/ecosystem/runtimes"
	"github.com/fend-dev/fend/ecosystem/settings"
	"github.com/fend-dev/fend/ecosystem/userconfig"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/project"
)

type tree map[string]string

// noPip keeps this machine's own pip.conf out of a test.
var noPip = environ.Env{"PIP_CONFIG_FILE": os.DevNull}

// in returns a project with those files, as a caller in its folder "app" sees it.
func in(t *testing.T, files tree) project.Project {
	t.Helper()
	root := t.TempDir()
	for name, content := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return project.Project{Root: root, Subdir: "app"}
}

func read(t *testing.T, files tree, argv ...string) (Needs, error) {
	t.Helper()
	return Read(in(t, files), &config.Config{}, noPip, argv)
}

func asUTF16(text string) string {
	data := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestNodesVersionAndItsSource(t *testing.T) {
	for want, files := range map[string]tree{
		" from ":                                  {".nvmrc": "\n# nothing\n", "package.json": `{"engines": ["node >= 0.4"], "volta": 3}`},
		"lts/iron from .nvmrc":                    {".nvmrc": "mirror = x\n  lts/iron  # ours\n"},
		"lts/jod from .nvmrc":                     {".nvmrc": "# Zo\xeb\r\xe2\x80\x9cLTS-Jod\xe2\x80\x8b\xe2\x80\x9d\r"},
		"21 from .tool-versions":                  {".tool-versions": "\u200bNodeJS:\u00a021\u2060"},
		">= 21 from engines.node in package.json": {"package.json": "{\"author\": \"Zo\xeb\", \"engines\": {\"node\": \">=\u00a021\"}}"},
		">=20 from .nvmrc":                        {".nvmrc": ">=20"},
		"v20.1.0 from .node-version":              {".node-version": asUTF16("v20.1.0\r\n")},
		"lts/jod from .tool-versions":             {".tool-versions": "# nodejs 1\nnodejs-extra 2\nnode\tlts-jod 18\n"},
		"22 from app/.tool-versions":              {".nvmrc": "20", "app/.tool-versions": "nodejs 22"},
		"20 from .nvmrc":                          {".nvmrc": "20", "app/package.json": `{"engines": {"node": ">=18"}}`},
		"18.1.0 from volta.node in b.json":        {"b.json": `{"volta": {"node": "18.1.0"}}`, "app/package.json": `{"volta": {"extends": "../b.json"}}`},
		"^22 from devEngines.runtime in package.json": {
			"package.json": `{"engines": {"node": "20"}, "devEngines": {"runtime": [7, {"name": "deno"}, {"name": "node", "version": "^22"}]}}`,
		},
		">=18 from engines.node in app/package.json": {
			"package.json": `{"engines": {"node": "20"}}`, "app/package.json": "\ufeff" + `{"engines": {"node": ">=18"}}`,
		},
	} {
		n, err := read(t, files, "node")
		if got := n.Node + " from " + n.NodeSource; got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestTheUsersNodeIsOnlyADefault(t *testing.T) {
	for want, files := range map[string]tree{"runtime.node in config.toml": nil, ".nvmrc": {".nvmrc": "20"}} {
		if n, err := Read(in(t, files), &config.Config{Node: "22", NodeLayer: config.LayerUser}, noPip, nil); n.NodeSource != want || err != nil {
			t.Errorf("got %q, %v; want %q", n.NodeSource, err, want)
		}
	}
}

func TestAnUnclearVersionIsAnErrorThatNamesTheFile(t *testing.T) {
	for want, files := range map[string]tree{
		".nvmrc has 5 lines":               {".nvmrc": "<<<<<<< ours\n20\n=======\n22\n>>>>>>> theirs\n"},
		".node-version":                    {".node-version": strings.Repeat("2", int(maxVersionFile)+1)},
		".tool-versions gives no version":  {".tool-versions": "nodejs\n"},
		"leads through more than":          {"package.json": `{"volta": {"extends": "package.json"}}`},
		`"app/.fend.toml.txt" is not read`: {"app/.fend.toml.txt": ""},
		"gone.json is missing":             {"package.json": `{"volta": {"extends": "gone.json"}}`},
		"escapes":                          {"package.json": `{"volta": {"extends": "../outside.json"}}`},
		"gives a URL for yarn":             {"package.json": `{"packageManager": "yarn@https://example.test/yarn.js"}`},
	} {
		if _, err := read(t, files, "yarn"); err == nil || !strings.Contains(err.Error(), want) || hint.Of(err) == "" {
			t.Errorf("got %v, want %q and a remedy", err, want)
		}
	}
}

func TestWhatOnlyLooksLikeAPinGetsANotice(t *testing.T) {
	for want, files := range map[string]tree{
		`"app/.nvmrc.txt" is not read`:                {"app/.nvmrc.txt": "20"},
		".nvmrc names no version":                     {".nvmrc": "node=20"},
		`"Engines" in package.json has no effect`:     {"package.json": `{"Engines": {"node": "20"}}`},
		`"node\u200b" in package.json has no effect`:  {"package.json": `{"volta": {"node\u200b": "20"}}`},
		"package.json is in UTF-16, which npm cannot": {"package.json": asUTF16("{}")},
	} {
		if n, err := read(t, files, "node"); len(n.Notices) != 1 || !strings.HasPrefix(n.Notices[0].Message().Text, want) || n.Node != "" {
			t.Errorf("got %+v, %v; want %s", n, err, want)
		}
	}
}

func TestNoFileMakesItWait(t *testing.T) {
	p := in(t, nil)
	for _, name := range []string{"package.json", "yarn.lock", ".nvmrc"} {
		if err := syscall.Mkfifo(filepath.Join(p.Root, name), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := Read(p, &config.Config{}, noPip, []string{"yarn"}); (err != nil) != (name == ".nvmrc") {
			t.Errorf("with a pipe for %s: %v", name, err)
		}
	}
}

func TestWhatAProjectAsksOfItsManager(t *testing.T) {
	type want = runtimes.ToolWant
	for _, tc := range []struct {
		files tree
		want  want
	}{
		{tree{"package.json": `{"packageManager": "pnpm@9.1.0+sha512.ab"}`}, want{Name: "pnpm", Versions: "9.1.0", Prefer: "10", Hash: "sha512.ab"}},
		{tree{"package.json": `{"devEngines": {"packageManager": {"name": "bun", "version": "^1.2"}}}`}, want{Name: "bun", Versions: "^1.2"}},
		{tree{"package.json": `{"volta": {"yarn": "3.6.0"}}`}, want{Name: "yarn", Versions: "3.6.0", Prefer: "1"}},
		{tree{".tool-versions": "bun 1.1.0"}, want{Name: "bun", Versions: "1.1.0"}},
		{
			tree{"package.json": `{"engines": {"pnpm": ">=7", "yarn": "use pnpm"}}`, "pnpm-lock.yaml": "lockfileVersion: '6.0'"},
			want{Name: "pnpm", Versions: ">=7", Prefer: "8"},
		},
		{tree{"pnpm-lock.yaml": "lockfileVersion: 5.3\n"}, want{Name: "pnpm", Versions: "6"}},
		{tree{"pnpm-lock.yaml": asUTF16("lockfileVersion: 5.4\r\n")}, want{Name: "pnpm", Versions: "7"}},
		{tree{"pnpm-lock.yaml": "\ufefflockfileVersion: '9.0'\r\n" + strings.Repeat("#", 1<<20)}, want{Name: "pnpm", Versions: ">=9", Prefer: "10"}},
		{tree{"pnpm-lock.yaml": "---\nlockfileVersion: '9.0'\n"}, want{Name: "pnpm", Versions: ">=11"}},
		{tree{"yarn.lock": "# yarn lockfile v1\n", ".yarnrc.yml": "a: b"}, want{Name: "yarn", Versions: "1", Prefer: "1"}},
		{tree{"yarn.lock": "# by yarn\r\n\r\n__metadata:\r\n    version: 6\r\n"}, want{Name: "yarn", Versions: "3"}},
		{tree{"yarn.lock": "__metadata:\n  version: 8\n"}, want{Name: "yarn", Versions: ">=4", Prefer: ">=4 <4.14"}},
		{tree{"yarn.lock": "", ".yarnrc.yml": "nodeLinker: pnp"}, want{Name: "yarn", Versions: ">=2"}},
		{tree{"app/bun.lock": "{\n  \"lockfileVersion\": 2,"}, want{Name: "bun", Versions: ">=1.5"}},
	} {
		n, err := read(t, tc.files, "node")
		if err != nil || len(n.Tools) != 1 || n.Tools[0].ToolWant != tc.want || n.Tools[0].Required {
			t.Errorf("got %#v, %v; want %#v", n.Tools, err, tc.want)
		}
	}
	n, err := Read(in(t, tree{".tool-versions": "bun 1.1.0"}), &config.Config{Bun: "1.3", BunLayer: config.LayerProject}, noPip, nil)
	if err != nil || !slices.Equal(n.Tools, []Tool{{want{Name: "bun", Versions: "1.3"}, "runtime.bun in .fend.toml", true}}) {
		t.Errorf("got %#v, %v", n.Tools, err)
	}
}

func TestWhatACommandNeeds(t *testing.T) {
	for line, want := range map[string]string{
		"node|pnpm":                         "",
		"npm|install|yarn":                  "",
		"pnpx|cowsay":                       "pnpm",
		"/usr/local/bin/yarnpkg":            "yarn",
		"env|CI=1|timeout|60|bunx|vite":     "bun",
		"bash|-lc|cd a && X=1 pnpm i; yarn": "pnpm yarn",
		"sh|-c|echo pnpm":                   "",
		`sh|-c|echo "a; pnpm i"`:            "",
		`sh|-c|A="b c" 'pnpm' i`:            "pnpm",
		"sh|-c":                             "",
		"npm|i|-g|serve":                    "global",
		"yarn|global|add|serve":             "yarn global",
		"npm|ls|-g":                         "",
		"npm|rm|-g|serve":                   "",
		"python3.13|-m|pip|install|a":       "python",
		"uvx|ruff":                          "python",
		"python3|app.py":                    "",
	} {
		n, err := read(t, nil, strings.Split(line, "|")...)
		var got []string
		for _, tool := range n.Tools {
			got = append(got, tool.Name)
		}
		if len(n.Notices) > 0 {
			got = append(got, "global")
		}
		if slices.ContainsFunc(cmdline.Commands(strings.Split(line, "|")), usesPythonIndex) {
			got = append(got, "python")
		}
		if strings.Join(got, " ") != want || err != nil {
			t.Errorf("%s needs %q, %v; want %q", line, got, err, want)
		}
	}
}

func TestPythonsIndexIsTheUsersOrElsePips(t *testing.T) {
	defaults := []string{"https://index.example.test/", "https://files.example.test/"}
	home := in(t, tree{".pip/pip.conf": "[global]\nindex-url = https://ada:hunter2@corp.example.test/simple\n" +
		"[install]\nextra_index_url:\n  https://a.example.test/\n  http://b.example.test:8080/\n"}).Root
	for _, tc := range []struct {
		env        environ.Env
		root, want string
	}{
		{env: noPip, want: "index.example.test:443 files.example.test:443"},
		{env: environ.Env{"PIP_CONFIG_FILE": os.DevNull, "PIP_INDEX_URL": defaults[0] + "simple"}, want: "index.example.test:443 files.example.test:443"},
		{env: environ.Env{"HOME": home}, want: "corp.example.test:443 a.example.test:443 b.example.test:8080"},
		{env: environ.Env{"HOME": home, "PIP_INDEX_URL": "https://c.example.test", "PIP_EXTRA_INDEX_URL": " "}, want: "c.example.test:443"},
	} {
		n, err := Read(project.Project{}, &config.Config{}, tc.env, []string{"make"})
		files := map[string][]byte{}
		n.AddSettings(files, userconfig.Registry{}, "")
		if got := fmt.Sprint(userconfig.RegistryRules(n.PythonIndexes(defaults))); got != "["+tc.want+"]" || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, tc.want)
		}
		if told := fmt.Sprintf("%s %s", files, n.Env()); strings.Contains(told, "hunter2") {
			t.Errorf("the sandbox gets the password: %s", told)
		}
	}
	if n, _ := Read(project.Project{Root: home}, &config.Config{}, environ.Env{"HOME": home}, nil); strings.Contains(n.pip.Index, "corp") {
		t.Error("a file that the project can change names the index")
	}
}

func TestAnUnreadableIndexIsNotReplacedByTheDefault(t *testing.T) {
	env := environ.Env{"PIP_INDEX_URL": "corp.example.test"}
	if _, err := Read(project.Project{}, &config.Config{}, env, []string{"pip", "install", "a"}); err == nil || !strings.Contains(err.Error(), "PIP_INDEX_URL") {
		t.Errorf("got %v", err)
	}
	n, err := Read(project.Project{}, &config.Config{}, env, []string{"bash"})
	if err != nil || !strings.Contains(string(n.pipConf()), "no-index = true") {
		t.Errorf("got %v and\n%s", err, n.pipConf())
	}
}

func TestSettingsLeaveNoVariableToExpand(t *testing.T) {
	files := map[string][]byte{}
	Needs{}.AddSettings(files, userconfig.Registry{Scopes: map[string]string{"@corp": "http://corp.example.test/$HOME/"}}, "https://registry.example.test/")
	const want = `enableTelemetry: false
npmRegistryServer: "https://registry.example.test"
npmScopes:
  "corp":
    npmRegistryServer: "http://corp.example.test/%24HOME"
unsafeHttpWhitelist:
  - "corp.example.test"
`
	if got := string(files[settings.YarnBerryFile]); got != want {
		t.Errorf("got\n%s", got)
	}
	if got := string(files[settings.YarnClassicFile]); !strings.Contains(got, `registry "https://registry.example.test/"`) {
		t.Errorf("yarn 1 is left with its own default:\n%s", got)
	}
}
