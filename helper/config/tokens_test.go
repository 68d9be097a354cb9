package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/environ"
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
	if text := strings.Join(notices, "\n"); len(notices) != 3 || !strings.Contains(text, ":7 is passed over: it uses a variable") || strings.Contains(text, "for-nobody") {
		t.Errorf("notices: %s", text)
	}
	if tokens, _, _ := NpmTokens(env, home); len(tokens) != 0 {
		t.Errorf("a file that the project controls gave %d tokens", len(tokens))
	}
}

func TestEachAllowedRegistryIsASource(t *testing.T) {
	m := newMachine(t)
	m.Env["npm_config_@mine:registry"] = "https://mine.example.test/npm/"
	m.write(t, filepath.Join(filepath.Dir(projectTOML), ".npmrc"), "@same:registry=https://mine.example.test/other/\n@new:registry=https://new.example.test/\n")
	expect(t, "sources", m.load(t).RegistrySources("https://registry.example.test/"),
		"[{https://registry.example.test/ } {https://mine.example.test/npm/ @mine} {https://mine.example.test/other/ @same}]")
}
