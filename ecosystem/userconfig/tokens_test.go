package userconfig

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
)

func TestNpmTokensOfEveryForm(t *testing.T) {
	home := t.TempDir()
	npmrc := `//A.example.test:443/:_authToken=${TOKEN}
//a.example.test/path:_auth=YWRhOnB3
//b.example.test:8443/:username=ada
//b.example.test:8443/:_password="cHc="
//c.example.test/:_auth=weaker
//c.example.test/:_authToken=stronger
//d.example.test/:_authToken=${UNSET}
//e.example.test/:_password=cHc=
_authToken=for-nobody
//f.example.test/:_authtoken=for-nobody
//g.example.test/:_authToken=“for-nobody”
`
	if err := os.WriteFile(filepath.Join(home, ".npmrc"), []byte(npmrc), 0o600); err != nil {
		t.Fatal(err)
	}
	env := environ.Env{"HOME": home, "TOKEN": "expanded"}
	tokens, notices, err := NpmTokens(env, "")
	var got []string
	for _, token := range tokens {
		got = append(got, fmt.Sprint(token.Registry, " ", token.Basic, " ", token.Value()))
	}
	expect(t, "tokens", []any{got, err}, "[[https://a.example.test/ false expanded https://a.example.test/path/ true YWRhOnB3 "+
		"https://b.example.test:8443/ true YWRhOnB3 https://c.example.test/ false stronger] <nil>]")
	if text := strings.Join(facts.Texts(notices), "\n"); len(notices) != 5 || !strings.Contains(text, ":7 is passed over: it uses a variable") || strings.Contains(text, "for-nobody") {
		t.Errorf("notices: %s", text)
	}
	if tokens, _, _ := NpmTokens(env, home); len(tokens) != 0 {
		t.Errorf("a file that the project controls gave %d tokens", len(tokens))
	}
}

func TestACredentialGoesOnlyWhereNpmWouldSendIt(t *testing.T) {
	home := t.TempDir()
	npmrc := "//registry.example.test/npm/:_authToken=${TOKEN}\n//basic.example.test:8443/:_auth=bWFkZTp1cA==\n" +
		"//login.example.test/:username=made\n//login.example.test/:_password=dXA=\n//unset.example.test/:_authToken=${UNSET}\n"
	if err := os.WriteFile(filepath.Join(home, ".npmrc"), []byte(npmrc), 0o600); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"https://registry.example.test/npm/pnpm/-/pnpm-9.0.0.tgz": "Bearer made-up",
		"https://registry.example.test/npm/../other/pnpm":         "",
		"https://registry.example.test/npmx/pnpm":                 "",
		"https://registry.example.test.other.test/npm/pnpm":       "",
		"https://basic.example.test:8443/pnpm":                    "Basic bWFkZTp1cA==",
		"https://login.example.test/pnpm":                         "Basic bWFkZTp1cA==",
		"https://unset.example.test/pnpm":                         "",
		"https://basic.example.test/pnpm":                         "",
	} {
		u, _ := url.Parse(text)
		if got := Authorization(environ.Env{"HOME": home, "TOKEN": "made-up"}, "", u); got != want {
			t.Errorf("%s gets %q, want %q", text, got, want)
		}
	}
}
