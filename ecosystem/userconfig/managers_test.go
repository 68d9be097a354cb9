package userconfig

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
)

func TestRestrictionsOfTheOtherManagersCross(t *testing.T) {
	home, root := t.TempDir(), t.TempDir()
	env := environ.Env{"HOME": home, "pnpm_config_strict_dep_builds": "true"}
	write := func(name, text string) {
		path := filepath.Join(home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	for name, text := range map[string]string{
		".config/pnpm/rc":                      "only-built-dependencies[]=@acme/a\n//host.test/:_authToken=hunter\nstore-dir=/hunter",
		"Library/Preferences/pnpm/config.yaml": "\ufeffminimumReleaseAge: 60 # an hour\r\nglobalDir: /hunter\r\n",
		".yarnrc":                              "# yarn lockfile v1\n\nlastUpdateCheck 1767225600000\n\"--install.ignore-scripts\" true\nsave-prefix \"~\"\nusername hunter\n",
		".yarnrc.yml":                          "enableScripts: false\nnpmAuthToken: hunter\nnetworkSettings:\n  '*.ads.test':\n    enableNetwork: false\n    httpProxy: http://hunter\n",
		".bunfig.toml":                         "preload = ['/hunter.ts']\n[install]\nminimumReleaseAge = 60\nregistry = { url = 'https://host.test', token = 'hunter' }\n",
		".config/uv/uv.toml":                   "no-build = true\n[[index]]\nurl = 'https://ada:hunter@host.test'\n[pip]\nonly-binary = [':all:']\n",
		".pip/pip.conf":                        "[global]\nrequire_virtualenv = yes\nproxy = hunter.test:80\n[install]\nonly-binary =\n  a\n  b\n",
	} {
		write(name, text)
	}
	got := LoadManagers(env, root)
	for name, want := range map[string]string{
		"pnpm-rc":          "minimum-release-age=60\nonly-built-dependencies[]=@acme/a\nstrict-dep-builds=true\n",
		"pnpm-config.yaml": "minimumReleaseAge: 60\n",
		"user-yarnrc":      "\"--install.ignore-scripts\" true\n\"save-prefix\" \"~\"\n",
		"user-yarnrc.yml":  "enableScripts: false\nnetworkSettings:\n    '*.ads.test':\n        enableNetwork: false\n",
		"bunfig.toml":      "[install]\nminimumReleaseAge = 60\n",
		"uv/uv.toml":       "no-build = true\n\n[pip]\nonly-binary = [':all:']\n",
	} {
		expect(t, name, string(got.Files[name]), want)
	}
	expect(t, "pip", fmt.Sprint(got.Pip["global"]["require-virtualenv"], got.Pip["install"]), "yesmap[only-binary:a b]")
	if all := fmt.Sprintf("%s", got); strings.Contains(all, "hunter") || len(got.Notices)+len(got.Errors) > 0 {
		t.Errorf("a secret, a notice or an error is in %s", all)
	}
	if inProject := LoadManagers(env, home); len(inProject.Files["bunfig.toml"]) > 0 {
		t.Error("a file that the project can change counts")
	}

	write(".yarnrc.yml", "enableScripts: false\nnpmAuthToken: 'hunter")
	if err := LoadManagers(env, root).Errors["yarn"]; err == nil || !strings.Contains(err.Error(), ".yarnrc.yml: line 2") || strings.Contains(err.Error(), "hunter") {
		t.Errorf("a broken file gives %v", err)
	}
}
