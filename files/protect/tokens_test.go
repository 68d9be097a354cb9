package protect

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"
	"go.yaml.in/yaml/v3"
	"pgregory.net/rapid"
)

func TestTokenFilesAreKnownByName(t *testing.T) {
	for rel, want := range map[string]TokenFile{
		"a/.NPMRC": npmSettings, ".yarnrc.yml": yamlSettings, ".git/config": gitConfiguration,
		".yarnrc": npmSettings, "a/bunfig.toml": tomlSettings, "Cargo.toml": 0,
		"node_modules/a/.npmrc": 0, ".git/FETCH_HEAD": 0, "config": 0,
	} {
		if got := New(nil).TokenFile(rel); got != want {
			t.Errorf("%s is of kind %d", rel, got)
		}
	}
}

// stripped has, for each kind, files and what a command sees of them.
var stripped = map[TokenFile]map[string]string{
	npmSettings: {
		"a=1\r\n//registry.example.test/:_authToken=SECRET\r\nb=2":                       "a=1\r\nb=2",
		"\ufeff_auth = SECRET==":                                                         "",
		"; //a.test/:_password=\"SECRET\"\nkey=\"SECRET\"\n":                             "",
		"fund=false\r//a.test/:_authToken=SECRET\r":                                      "fund=false\r",
		"//a.test/:_password\u00a0=SECRET\n\u200bkey\xa0=SECRET":                         "",
		"\xff\xfe_\x00SECRET":                                                            "",
		"registry=https://ada:a SECRET@a.test ; ask me@a.test\n":                         "registry=https://a.test ; ask me@a.test\n",
		"_authToken=${T}\nproxy=http://${U}:${P}@a.test/@a\n_auth=SECRET":                "_authToken=${T}\nproxy=http://${U}:${P}@a.test/@a\n",
		"\"//a.test/:_authToken\" SECRET\n_password \"SECRET==\"\nignore-scripts true\n": "ignore-scripts true\n",
		"_authToken \"${T}\"\n# a token here\nregistry \"https://ada:SECRET@a.test\"\n":  "_authToken \"${T}\"\n# a token here\nregistry \"https://a.test\"\n",
	},
	tomlSettings: {
		`a = { url = "https://a.test", token = "SEC\"RET" }`:                           `a = { url = "https://a.test", token = "" }`,
		`a={url="https://a.test",username="me@a",password='SECRET'}`:                   `a={url="https://a.test",username="me@a",password=""}`,
		"[install.registry]\r\n\"token\" = \"\"\"SECRET\"\"\"\r\n# token = SECRET\r\n": "[install.registry]\r\n\"token\" = \"\"\r\n# token = \"\"\r\n",
		"a.token = \"$T\"\nb.password = \"$SECRET!\"\n":                                "a.token = \"$T\"\nb.password = \"\"\n",
		"a = \"https://ada:SECRET@a.test\"\nb = 'https://a.test/:_authToken=SECRET'":   "a = \"https://a.test\"\nb = 'https://a.test/:_authToken='",
	},
	yamlSettings: {
		"npmAuthToken: \"${TOKEN:-SECRET}\"\nnpmAuthIdent: \"${T:-}\"\n": "npmAuthIdent: \"${T:-}\"\n",
		"a:\n  npmAuthIdent: >-\n    SECRET\n\n    SECRET\n\n  b: 1\n":   "a:\n\n  b: 1\n",
		"a:\n# npmAuthToken: SECRET\n  b: 1\n":                           "a:\n  b: 1\n",
		"a: # npmAuthToken: SECRET\n  b: 1\n":                            "a:\n  b: 1\n",
		"a: {b: {npmAuthToken: SECRET, c: 1}}\n":                         "a: {b: {c: 1}}\n",
		"a: {\n  b: 1,\n  \"npmAuthToken\": \"SECRET\" }\n":              "a: {\n  b: 1,\n  }\n",
		"npmAuthIdent: ada:SECRET,SECRET\n":                              "",
		"npmRegistryServer: 'https://ada:SECRET@a.test'\n":               "npmRegistryServer: 'https://a.test'\n",
	},
	gitConfiguration: {
		"[remote \"o\"]\r\n\turl = https://ada:SECRET@a.test/a\r\n":          "[remote \"o\"]\r\n\turl = https://a.test/a\r\n",
		"[url \"https://SECRET@a.test/\"]\n\tinsteadOf = a:\n":               "[url \"https://a.test/\"]\n\tinsteadOf = a:\n",
		"a = \"http://SECRET@a.test http://SECRET:@@b.test\"":                "a = \"http://a.test http://b.test\"",
		"url = https://SEC\\\nRET@a.test/\\\na\n":                            "url = https://a.test/\\\na\n",
		"url = ssh://git:SECRET@a.test/a\nurl = ssh://git@a.test/@a":         "url = ssh://a.test/a\nurl = ssh://git@a.test/@a",
		"[http] extraHeader = a\\\r\n SECRET\r\n[core]\n":                    "[http]\r\n[core]\n",
		"\t# token = SECRET\\\n\thooksPath = x ; token = SECRET\n":           "\thooksPath = x\n",
		"proxy = ada:SECRET@a.test\nhelper = store\n":                        "helper = store\n",
		"helper = \"!echo password=SECRET\"\n[branch \"token=1\"]":           "[branch \"token=1\"]",
		"up = \"!f() { a; \\\ntoken=SECRET; }; f\"\nst = status":             "st = status",
		"helper = \"!f() { echo \\\"password=$T\\\"; }; f\"\ntoken=SECRET\n": "helper = \"!f() { echo \\\"password=$T\\\"; }; f\"\n",
	},
}

func TestStripLeavesCredentialsOutAndRestoreKeepsThem(t *testing.T) {
	for kind, files := range stripped {
		for text, want := range files {
			got := kind.Strip([]byte(text))
			if string(got) != want {
				t.Errorf("%q became %q", text, got)
			}
			if err := yaml.Unmarshal(got, new(any)); kind == yamlSettings && err != nil {
				t.Errorf("%q: %v", got, err)
			}
			if err := toml.Unmarshal(got, new(any)); kind == tomlSettings && err != nil {
				t.Errorf("%q: %v", got, err)
			}
			for _, same := range []string{want, text} {
				if back := kind.Restore([]byte(text), []byte(same)); string(back) != text {
					t.Errorf("%q, saved as %q, became %q", text, same, back)
				}
			}
			back := string(kind.Restore([]byte(text), []byte("# new\n"+want)))
			if !strings.Contains(text, "\x00") && (strings.Count(back, "RET") != strings.Count(text, "RET") || !strings.Contains(back, "# new\n")) {
				t.Errorf("%q with a new comment became %q", text, back)
			}
		}
	}
}

func TestATokenOfSeveralLinesHidesTheFile(t *testing.T) {
	text := []byte("a = 1\ntoken = '''\nSECRET'''\n")
	if got := tomlSettings.Strip(text); len(got) > 0 {
		t.Errorf("a command sees %q", got)
	}
	if got := tomlSettings.Restore(text, []byte("a = 2\n")); string(got) != string(text) {
		t.Errorf("an edit left %q", got)
	}
}

func TestRestoreAppliesAnEditAsAPatch(t *testing.T) {
	const (
		npm    = "a=1\n//a.test/:_authToken=SECRET\nb=2\n"
		yarn   = "npmScopes:\n    a:\n        npmAuthToken: SECRET\n    b:\n        x: 1\n        npmAuthIdent: >-\n            OTHER\n"
		remote = "[remote \"o\"]\n\turl = https://SECRET@a.test/a\n"
		http   = "[http]\n\tx = 1\n\textraheader = SECRET\n[core]\n\ty = 2\n"
	)
	for _, c := range []struct {
		name                   string
		kind                   TokenFile
		original, edited, want string
	}{
		{"neighbours change", npmSettings, npm, "z=0\na=3\nb=4", "z=0\na=3\n//a.test/:_authToken=SECRET\nb=4"},
		{"all else goes", npmSettings, npm, "", "//a.test/:_authToken=SECRET\n"},
		{"no last newline", npmSettings, "a=1\n_auth=SECRET", "a=1\nb=2\n", "a=1\n_auth=SECRET\nb=2\n"},
		{"too long", npmSettings, strings.Repeat("\n", maxSettingsLines) + npm, "a=2\n", strings.Repeat("\n", maxSettingsLines) + npm},
		{"own value", npmSettings, npm, "//a.test/:_authToken = ${T}\n", ""},
		{"checked out", npmSettings, npm + "_auth=OTHER\n", "c=3\n" + npm, "c=3\n" + npm + "_auth=OTHER\n"},
		{"another host's token", npmSettings, npm, "//b.test/:_authToken=NEW\n", "//a.test/:_authToken=SECRET\n//b.test/:_authToken=NEW\n"},
		{
			"sorted and reindented", yamlSettings, yarn, "npmScopes:\n  \"b\":\n    x: 2\n  a: null\nz: 1\n",
			"npmScopes:\n  \"b\":\n    x: 2\n    npmAuthIdent: >-\n        OTHER\n  a:\n    npmAuthToken: SECRET\nz: 1\n",
		},
		{"parents are gone", yamlSettings, yarn, "npmScopes:\n  c:\n    x: 1\nother:\n  a:\n", ""},
		{"a sibling grows", yamlSettings, "p:\nnpmAuthToken: SECRET\n", "p:\n- a: 1\n  # c\nq: 1\n", "p:\n- a: 1\n  # c\nnpmAuthToken: SECRET\nq: 1\n"},
		{"sections swap", gitConfiguration, http, "[core]\n\ty = 2\n[HTTP]\n[z]\n", "[core]\n\ty = 2\n[HTTP]\n\textraheader = SECRET\n[z]\n"},
		{"section is gone", gitConfiguration, http, "[core]\n\tx = 1\n", ""},
		{"open value", gitConfiguration, http, "[http]\n\tx = 1\\\n", "[http]\n\textraheader = SECRET\n\tx = 1\\\n"},
		{"second value", gitConfiguration, "[c]\nhelper = store\nhelper = !x SECRET\n", "[c]\nhelper = cache\n", "[c]\nhelper = cache\nhelper = !x SECRET\n"},
		{"new path", gitConfiguration, remote, "[remote \"o\"]\nurl=https://a.test/b\n", "[remote \"o\"]\nurl=https://SECRET@a.test/b\n"},
		{"renamed", gitConfiguration, remote, "[remote \"p\"]\n\turl = https://a.test/a\n", strings.Replace(remote, `"o"`, `"p"`, 1)},
		{"second remote", gitConfiguration, remote, "[remote \"p\"]\n\turl = https://a.test/a\n[remote \"o\"]\n\turl = https://a.test/a\n", "[remote \"p\"]\n\turl = https://a.test/a\n" + remote},
		{"new host", gitConfiguration, remote, "[remote \"o\"]\n\turl = https://a.test\".b.test\"/a\n", ""},
		{"new port", gitConfiguration, remote, "[remote \"o\"]\n\turl = https://a.test:1/a\n", ""},
		{"new scheme", gitConfiguration, remote, "[remote \"o\"]\n\turl = http://a.test/a\n", ""},
		{"in a path", gitConfiguration, remote, "[remote \"o\"]\n\turl = https://b.test/https://a.test/a\n", ""},
		{"own login", gitConfiguration, remote, "[remote \"o\"]\n\turl = https://new@a.test/a\n", ""},
	} {
		if c.want == "" {
			c.want = c.edited
		}
		if got := c.kind.Restore([]byte(c.original), []byte(c.edited)); string(got) != c.want {
			t.Errorf("%s: got %.300q, want %.300q", c.name, got, c.want)
		}
	}
}

func TestNoEditBringsATokenIntoView(t *testing.T) {
	pieces := []string{
		"\n", "\r", "\\", "\\\n", " ", "    ", "\"", "'", "#", " #", ";", "{", "}", ",", "[", "]", "[http]\n", "a:\n", "a: |\n", "- ", ":", "=", "/", "@",
		"ssh", "://", "https://a.test", "${", "npmAuthToken", "helper = password=$A", "\x00", "\ufeff",
	}
	for kind, files := range stripped {
		var originals []string
		for text := range files {
			originals = append(originals, text)
		}
		slices.Sort(originals)
		rapid.Check(t, func(t *rapid.T) {
			original := []byte(strings.Join(rapid.SliceOfN(rapid.SampledFrom(originals), 1, 3).Draw(t, "files"), "\n"))
			edited := string(kind.Strip(original))
			for range rapid.IntRange(1, 5).Draw(t, "edits") {
				from := rapid.IntRange(0, len(edited)).Draw(t, "from")
				to := min(from+rapid.IntRange(0, 6).Draw(t, "removed"), len(edited))
				edited = edited[:from] + rapid.SampledFrom(pieces).Draw(t, "piece") + edited[to:]
			}
			restored := kind.Restore(original, []byte(edited))
			if seen := string(kind.Strip(restored)); strings.Contains(seen, "RET") {
				t.Fatalf("%q, saved as %q, became %q and is seen as %q", original, edited, restored, seen)
			}
		})
	}
}

func TestStoredLoginsAreSecret(t *testing.T) {
	account := func() ([]byte, error) {
		return []byte(`{"type": "service_account", "private_key": "-----BEGIN PRIVATE KEY-----\n"}`), nil
	}
	labels := func() ([]byte, error) { return []byte(`{"private_key": "Your key", "client_secret": "Secret"}`), nil }
	tooLarge := func() ([]byte, error) { return nil, errors.New("too large") }
	unread := func() ([]byte, error) {
		t.Error("a file was read that its name settles")
		return nil, nil
	}
	for _, c := range []struct {
		names   string
		content func() ([]byte, error)
		secret  bool
	}{
		{`infra/prod.tfvars a.auto.tfvars.json terraform.tfstate terraform.tfstate.1.backup .netrc .git-credentials .MCP.json
			.cursor/mcp.json a/.codex/config.toml .pypirc .pgpass .aws/credentials .dev.vars.staging`, unread, true},
		{`terraform.tfvars.example example.tfvars .mcp.example.json key.sample.json main.tf config.toml credentials
			package.json a/tsconfig.app.json package-lock.json node_modules/a/key.json`, unread, false},
		{"shop-4f2a9c.json", account, true},
		{"en.json", labels, false},
		{"data.json", tooLarge, false},
	} {
		for rel := range strings.FieldsSeq(c.names) {
			if got := parse(rel).secretReason(c.content) != ""; got != c.secret {
				t.Errorf("%s: secret is %v", rel, got)
			}
		}
	}
	if IsSecret("locales/en.json", unread) || !IsSecret("serviceAccount.json", account) || !IsSecret(".mcp.json", unread) {
		t.Error("IsSecret does not go by the name's hints")
	}
}
