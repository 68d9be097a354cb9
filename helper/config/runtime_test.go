package config

import (
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
)

func TestACredentialGoesOnlyWhereNpmWouldSendIt(t *testing.T) {
	home := t.TempDir()
	npmrc := "//registry.example.test/npm/:_authToken=${TOKEN}\n//basic.example.test:8443/:_auth=bWFkZTp1cA==\n"
	if err := os.WriteFile(filepath.Join(home, ".npmrc"), []byte(npmrc), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"https://registry.example.test/npm/pnpm/-/pnpm-9.0.0.tgz": "Bearer made-up",
		"https://registry.example.test/npm/../other/pnpm":         "",
		"https://registry.example.test/npmx/pnpm":                 "",
		"https://registry.example.test.other.test/npm/pnpm":       "",
		"https://basic.example.test:8443/pnpm":                    "Basic bWFkZTp1cA==",
		"https://basic.example.test/pnpm":                         "",
	} {
		u, _ := url.Parse(text)
		if got := Authorization(environ.Env{"HOME": home, "TOKEN": "made-up"}, "", u); got != want {
			t.Errorf("%s gets %q, want %q", text, got, want)
		}
	}
}
