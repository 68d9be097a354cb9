package settings

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatCrosses(t *testing.T) {
	for _, c := range []struct {
		name  string
		value any
		want  string // what crosses, then what is reported
	}{
		{"strict-allow-scripts", "true", "true"},
		{"a-switch-of-next-year", "false", "false"},
		{"enableScripts", false, "false"},
		{"--install.ignore-scripts", "true", "true"},
		{"min-release-age", "7", "7"},
		{"npmMinimalAgeGate", "3d", "3d"},
		{"exclude-newer", "2026-01-01T00:00:00Z", "2026-01-01T00:00:00Z"},
		{"trustPolicy", "no-downgrade", "no-downgrade"},
		{"only-binary", ":all:", ":all:"},
		{"no-binary", "numpy,scipy", "numpy,scipy"},
		{"save-prefix", "", ""},
		{"allow-scripts", []any{"esbuild", "@acme/*", "@acme/a@1.0.0 || 2.0.0"}, "[esbuild @acme/* @acme/a@1.0.0 || 2.0.0]"},
		{"approvedGitRepositories", []any{}, "[]"},
		{"allowBuilds", Values{"next-auth": false, "@a/b": true}, "map[@a/b:true next-auth:false]"},
		{"install", Values{"minimumReleaseAge": int64(60), "cache": Values{"dir": "/home/ada"}}, "map[minimumReleaseAge:60]"},
		{"npmScopes", Values{"acme": Values{"npmAuthToken": "hunter", "npmAlwaysAuth": true}}, "<nil>"},
		{"npmRegistries", Values{"//host.test/hunter": Values{"enabled": true}}, "<nil>"},

		{"_authToken", "hunter", "<nil>"},
		{"allow-token", "hunter", "<nil>"},
		{"trust", Values{"apiKey": "hunter"}, "<nil>"},
		{"otp", "123456", "<nil>"},
		{"sign-git-tag", "true", "<nil>"},
		{"strict-ssl", "false", "<nil>"},
		{"script-shell", "zsh", "<nil>"},
		{"init-author-name", "Ada", "<nil>"},
		{"store-dir", "store", "<nil>"},
		{"yarnPath", "/home/ada/yarn.js", "<nil>"},
		{"plugins", []any{Values{"path": "/home/ada/plugin.js"}}, "<nil>"},
		{"dsn", "https://hunter@errors.test/1", "<nil>"},

		{"fontawesome", "hunter", "<nil> {fontawesome true}"},
		{"constraint", "/home/ada/pins.txt", "<nil> {constraint false}"},
		{"constraint", "~/pins.txt", "<nil> {constraint false}"},
		{"allow-git", "none\n_auth=x", "<nil> {allow-git false}"},
		{"allow-git", "${TOKEN}", "<nil> {allow-git false}"},
		{"allow-git", "known-secret", "<nil> {allow-git false}"},
		{"allow-scripts", []any{"a", "git+https://ada:hunter@git.test/a"}, "[a] {allow-scripts false}"},
	} {
		kept, lost := Filter(Values{c.name: c.value}, []string{"known-secret"})
		got := fmt.Sprint(kept[c.name])
		for _, loss := range lost {
			got += fmt.Sprint(" ", loss)
		}
		if got != c.want {
			t.Errorf("%s = %v: got %s, want %s", c.name, c.value, got, c.want)
		}
	}
}

func TestVariables(t *testing.T) {
	kept, lost := Variables(map[string]string{
		"NPM_CONFIG_IGNORE_SCRIPTS": "true", "npm_config_omit": "dev\n\npeer", "pnpm_config_minimum_release_age": "60",
		"YARN_ENABLE_SCRIPTS": "0", "PIP_ONLY_BINARY": ":all:", "UV_EXCLUDE_NEWER": "7 days", "PIP_CONSTRAINT": "/home/ada/pins.txt",
		"npm_config__authToken": "hunter", "npm_config_//host.test/:_authToken": "true", "YARN_NPM_AUTH_TOKEN": "hunter", "UV_PUBLISH_TOKEN": "hunter",
		"UV_INDEX_ONLY_PASSWORD": "hunter", "npm_config_cache": "/home/ada/.npm", "npm_config_global_ignore_file": "/home/ada/.npmignore",
		"npm_config_npm_version": "11.0.0", "npm_config_mine": "hunter", "IGNORE_SCRIPTS": "true",
	})
	want := "NPM_CONFIG_IGNORE_SCRIPTS=true|PIP_ONLY_BINARY=:all:|UV_EXCLUDE_NEWER=7 days|YARN_ENABLE_SCRIPTS=0|npm_config_omit=dev\n\npeer|pnpm_config_minimum_release_age=60"
	if got := strings.Join(kept, "|"); got != want || fmt.Sprint(lost) != "[{PIP_CONSTRAINT false}]" {
		t.Errorf("got %q, and lost %v", got, lost)
	}
}
