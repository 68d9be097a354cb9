package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

func inUTF16(ascii string) string {
	return "\xff\xfe" + strings.Join(strings.Split(ascii, ""), "\x00") + "\x00"
}

// The values are those of npm 11 for the same bytes.
func TestScriptsAreOffWhereNpmHasThemOff(t *testing.T) {
	for text, want := range map[string]bool{
		"ignore-scripts=“true”":                 true,
		"ignore-scripts=true\u200b":             true,
		"ignore-scripts=${UNSET}":               true,
		"\u00a0ignore-scripts\u00a0=\u00a0true": true,
		"ignore-scripts\ufeff=true":             true,
		"a=1\rignore-scripts=true\r":            true,
		"; caf\xe9\nignore-scripts=true":        true,
		"\ufeff[a]\nignore-scripts=true":        true,
		"[a]b]\nignore-scripts=true":            true,
		" [a]\nignore-scripts=true":             true,
		"[a]\u00a0\nignore-scripts=true":        false,
		"\u200bignore-scripts=true":             false,
		"Ignore-Scripts=true":                   false,
	} {
		m := newMachine(t)
		m.write(t, "home/.npmrc", text)
		if got := string(m.load(t).Npmrc()); (got == "ignore-scripts=true\n") != want {
			t.Errorf("%q: the sandbox gets %q", text, got)
		}
	}
}

func TestNoSettingIsLostInSilence(t *testing.T) {
	const off = "network.mode = 'off'\n"
	for _, c := range []struct{ name, text, want string }{
		{"shop/.fend.toml.txt", off, `"shop/.fend.toml.txt" is not read, as its name is not exactly .fend.toml: put`},
		{"fend/config.toml.txt", off, `stop: "fend/config.toml.txt" is not read`},
		{"shop/fend.toml", off, `"fend.toml" is not read`},
		{projectTOML, "\n# ours\u2028" + off, "stop: shop/.fend.toml:2: a comment hides what follows the invisible character U+2028"},
		{projectTOML, "network.mode = 'off\u200b'", "the value holds the invisible character U+200B"},
		{projectTOML, "files.deny_read = ['“keys/**”']", `the deny pattern "“keys/**”" holds the curly quote`},
		{projectTOML, "files.deny_read = ['a.key, b.key']", "put each pattern in quotes of its own"},
		{projectTOML, "```toml\n" + off, "remove the lines of ```"},
		{userTOML, "files.deny_write = ['my\u00a0keys/**']", "holds the invisible character U+00A0"},
		{userTOML, "host.osv_url = 'https://a.test/\u200b'", "the value holds the invisible character U+200B"},
		{"home/.npmrc.txt", "ignore-scripts=true", `"home/.npmrc.txt" is not read`},
		{"home/.npmrc", inUTF16("ignore-scripts=true"), "home/.npmrc is in UTF-16"},
		{"home/.npmrc", "ignore_scripts=true", "home/.npmrc:1: the key has no effect, as npm's keys are in lower case"},
		{"home/.npmrc", "\xa0ignore-scripts=true", "it holds a character that is not in UTF-8: write ignore-scripts="},
		{"home/.npmrc", "min-release-age=“7”", "its value holds the curly quote"},
		{"home/.npmrc", "registry=“https://a.test/”", "stop: home/.npmrc:1: registry: the URL holds the curly quote"},
		{"shop/.npmrc", inUTF16("ignore-scripts=true"), "applies none of its settings"},
		{"shop/.npmrc", "ignoreScripts: true", "write ignore-scripts="},
		{"shop/.npmrc", "\u200b@a:registry=https://a.test/", "U+200B: write @a:registry="},
	} {
		m := newMachine(t)
		m.write(t, c.name, c.text)
		config, err := Load(m.Sources)
		got := fmt.Sprintf("stop: %v (%s)", err, hint.Of(err))
		if err == nil {
			got = strings.Join(facts.Texts(config.Notices), "\n")
		}
		if got = strings.ReplaceAll(got, m.base+"/", ""); !strings.Contains(got, c.want) {
			t.Errorf("%s of %q: got %q, want %q", c.name, c.text, got, c.want)
		}
	}
}

func TestWhatIsMeantGetsNoNotice(t *testing.T) {
	m := newMachine(t)
	m.write(t, "shop/Zoë’s keys/a", "")
	m.write(t, projectTOML, "# one\u2028# two\u2028\nfiles.deny_read = [\"Zoë’s keys/**\"]")
	m.write(t, "shop/.npmrc", "; Zo\xeb\n@Old:registry=https://a.test/\nnode-linker=hoisted\nsave-exact=true")
	if c := m.load(t); len(c.Notices) > 0 || len(c.Untrusted) != 1 {
		t.Errorf("got %q and %v", facts.Texts(c.Notices), c.Untrusted)
	}
}
