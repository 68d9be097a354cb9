package toolchain

import (
	"strings"
	"testing"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
)

func tools(lines string) string { return "[tools]\n" + lines + "\n" }

func TestMisesFilesInTheirOrder(t *testing.T) {
	files := tree{".tool-versions": "node 1"}
	env := environ.Env{"PIP_CONFIG_FILE": noPip["PIP_CONFIG_FILE"], "MISE_ENV": "ci,test"}
	for name := range strings.FieldsSeq(`.config/mise/conf.d/a.toml .config/mise/conf.d/b.toml .config/mise/config.toml .config/mise.toml
		mise/config.toml .mise/config.toml mise.toml .mise.toml mise.ci.toml mise.test.toml
		.config/mise.local.toml mise.local.toml .mise.local.toml mise.test.local.toml app/mise.toml`) {
		files[name] = tools(`node = "24"`)
		if n, err := Read(in(t, files), &config.Config{}, env, []string{"node"}); n.Node != "24" || n.NodeSource != name || err != nil {
			t.Errorf("got %s from %s, %v; want %s", n.Node, n.NodeSource, err, name)
		}
	}
}

func TestMisesWaysToWriteAVersion(t *testing.T) {
	const locked = "[[tools.node]]\nversion = \"24.2.0\"\n"
	for _, tc := range []struct{ file, lock, want string }{
		{"\ufeff" + tools("NodeJS = 'lts-jod' # ours\r"), "", "lts/jod"},
		{tools(`"core:node" = ["prefix:22", "20"]`), "", "22"},
		{tools(`node = 22`), "", "22"},
		{tools(`node = { version = "22.1", postinstall = "corepack enable" }`), "", "22.1"},
		{"[[tools.node]]\nprefix = '20'", "", "20"},
		{"tools.node = 'ours'\n[tool_alias.node.versions]\nours = '18'", "", "18"},
		{tools(`node = "system"`), "", ""},
		{tools(`"npm:node-gyp" = "9"`) + "[env]\nnode = '9'", "", ""},
		{tools(`node = "24"`), locked, "24.2.0"},
		{tools(`node = "2"`), locked, "2"},
		{tools(`node = "sub-2:lts"`), locked + `specifiers = ["sub-2:lts"]`, "24.2.0"},
		{tools(`node = "latest"`), locked + `specifiers = ["24"]`, "latest"},
	} {
		if n, err := read(t, tree{"mise.toml": tc.file, "mise.lock": tc.lock}, "node"); n.Node != tc.want || err != nil || n.Notices != nil {
			t.Errorf("%q: got %q, %v, %v; want %q", tc.file, n.Node, n.Notices, err, tc.want)
		}
	}
	for _, value := range []string{`"ref:main"`, `{ path = "~/node" }`, `"sub-2:lts"`, `"{{ env.V }}"`, `22.10`} {
		if _, err := read(t, tree{"mise.toml": tools("node = " + value)}, "node"); err == nil || !strings.Contains(err.Error(), "mise.toml") || hint.Of(err) == "" {
			t.Errorf("%s: got %v", value, err)
		}
	}
	if n, err := read(t, tree{"mise.toml": tools("node = ")}, "vi"); err != nil || len(n.Notices) != 1 || !strings.HasPrefix(n.Notices[0].Message().Text, "mise.toml: line 2") {
		t.Errorf("a broken file: got %v, %v", n.Notices, err)
	}
	for key, program := range map[string]string{"pnpm": "pnpm", `"npm:pnpm"`: "pnpm", `"aqua:yarnpkg/berry"`: "yarn", `"core:bun"`: "bun"} {
		if n, err := read(t, tree{"mise.toml": tools(key + ` = "4.1"`)}, program); err != nil || len(n.Tools) != 1 || n.Tools[0].Versions != "4.1" {
			t.Errorf("%s: got %v, %v", key, n.Tools, err)
		}
	}
}

func TestARangeThatDoesNotParseAsksForNothing(t *testing.T) {
	for _, text := range []string{">=16.0.0, <99", ">=16 && <19", "18 or later", "use nvm", strings.Repeat("1 || ", 99) + "2"} {
		manifest := strings.ReplaceAll(`{"engines": {"node": "R", "pnpm": "R"},
			"devEngines": {"runtime": {"name": "node", "version": "R"}, "packageManager": {"name": "pnpm", "version": "R"}}}`, `"R"`, `"`+text+`"`)
		n, err := read(t, tree{"app/package.json": manifest, "package.json": `{"engines": {"node": "20"}}`}, "pnpm")
		if err != nil || n.Node != "20" || len(n.Tools) != 1 || n.Tools[0].Versions != "" {
			t.Errorf("%s: got %q, %v, %v", text, n.Node, n.Tools, err)
		}
	}
	for _, text := range []string{">=18.x", ">= 14.*", "^18 ||>=20.0.0", "v18", ">=v16", "18.x.x", "~>16", "16 - 20", "=18", "*", ">=16 <19", "lts/*"} {
		if n, err := read(t, tree{"package.json": `{"engines": {"node": "` + text + `"}}`}, "node"); n.Node != text || err != nil {
			t.Errorf("%s: got %q, %v", text, n.Node, err)
		}
	}
}
