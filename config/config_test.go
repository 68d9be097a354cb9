package config

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/units"
	"github.com/fend-dev/fend/netpolicy"
)

const (
	userTOML    = "fend/config.toml"
	projectTOML = "shop/.fend.toml"
)

type fataler interface {
	Helper()
	Fatal(...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// machine is a user's home, FEND_HOME and one project, under one folder.
type machine struct {
	Sources
	base string
}

func newMachine(t testing.TB) machine {
	base := t.TempDir()
	must(t, os.Mkdir(base+"/shop", 0o700))
	return machine{Sources{base + "/fend", base + "/shop", base + "/fend/state", environ.Env{"HOME": base + "/home"}}, base}
}

func (m machine) write(t fataler, name, text string) {
	t.Helper()
	path := filepath.Join(m.base, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o700))
}

func (m machine) load(t fataler) *Config {
	t.Helper()
	c, err := Load(m.Sources)
	must(t, err)
	return c
}

func rules(t fataler, texts ...string) []netpolicy.Rule {
	t.Helper()
	parsed, err := netpolicy.ParseRules(texts)
	must(t, err)
	return parsed
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s = %v, want %s", what, got, want)
	}
}

func TestDefaults(t *testing.T) {
	c, err := Load(Sources{FendHome: t.TempDir()})
	must(t, err)
	expect(t, "host", c.Host, "{auto 5m0s 30m0s 720h0m0s 30s https://api.osv.dev   168h0m0s 2147483648 720h0m0s}")
	expect(t, "modes", []any{c.Network.Mode, c.Network.Install}, "[ask ask]")
	if c.VM != (VM{2, 2 * units.GB, 32 * units.GB}) || len(c.Untrusted)+len(c.Notices)+len(c.Npmrc()) != 0 {
		t.Errorf("got %+v", c)
	}
}

func TestLaterLayersWinAndListsAddUp(t *testing.T) {
	m := newMachine(t)
	m.write(t, userTOML, `env = ["A"]
runtime.node = 20
vm = { memory = "1GB", disk = "64 MiB" }
[network]
allow = ["a.test"]
deny = ["x.test"]
[host]
isolation = "VM"
idle_pause = "90s"
log_retention = "7d"
undo_size = "500 mb"
`)
	m.write(t, projectTOML, "\ufeffenv = ['A']\r\n[runtime]\r\nnode = '22'\r\n[vm]\r\nmemory = '512MB'\r\n[network]\r\nmode = 'deny'\r\ndeny = []\r\n")
	m.Env["FEND_IDLE_PAUSE"], m.Env["FEND_OSV_URL"], m.Env["FEND_ISOLATION"] = "1h", "http://127.0.0.1:9/", ""
	must(t, UpdateSettings(m.StateDir, func(s *Settings) error {
		s.Mode, s.Deny = netpolicy.ModeAsk, rules(t, "y.test")
		return nil
	}))
	c := m.load(t)
	if c.Node != "22" || c.VM != (VM{2, 512 * units.MB, 64 * units.MB}) || !slices.Equal(c.Env, []string{"A"}) || len(c.Untrusted) != 0 {
		t.Errorf("got %+v", c)
	}
	if want := (Host{"vm", time.Hour, 30 * time.Minute, 7 * units.Day, 30 * time.Second, "http://127.0.0.1:9", "", "", 7 * units.Day, 500 * units.MB, 30 * units.Day}); c.Host != want {
		t.Errorf("host = %+v", c.Host)
	}
	expect(t, "layers", []Layer{c.Network.Deny[0].Layer, c.Network.Deny[1].Layer, c.Network.ModeLayer}, "[config.toml fend net fend net]")
	expect(t, "policy", c.Policy(false, Flags{Allow: rules(t, "b.test")}, "https://registry.example.test/"),
		"{ask [a.test b.test] [x.test y.test] [registry.example.test:443] [] true []}")
}

func TestMistakesNameTheLineAndTheRemedy(t *testing.T) {
	for _, c := range []struct{ text, cause, remedy string }{
		{"[network]\nmdoe = 'ask'", `:2: unknown key "network.mdoe"`, `"mode" under [network]`},
		{"[network]\nMode = 'ask'", ":2: unknown key", `"mode" under [network]`},
		{"\n[Network]", `:2: unknown table "Network"`, "[network]"},
		{"[networks]", ":1: unknown table", "[network]"},
		{"[env]\nA = 'b'", ":1: unknown table", `"env", above the first table`},
		{"[network.allow]", ":1: unknown table", `"allow" under [network]`},
		{"[[network]]", ":1: [[network]]", "write [network]"},
		{"[vm]\nenv = []", ":2: unknown key", `"env", above the first table`},
		{"memory = '2GB'", ":1: unknown key", `"memory" under [vm]`},
		{"vm = { cpu = 1 }", ":1: unknown key", `"cpus" under [vm]`},
		{`"network.mode" = "off"`, ":1: unknown key", `"mode" under [network]`},
		{"network = 'off'", ":1: network is a table", "mode, install, allow, allow_read, builtin, deny"},
		{"[network]\nmode = 'ask'\n\nmode = 'off'", ":4: network.mode is already set, on line 2", "keep one"},
		{"[vm]\n[network]\n[vm]", ":3: not valid TOML", "each table once"},
		{"[network]\nmode = 'block'", ":2: network.mode: unknown network mode", "allow, log, ask, deny or off"},
		{"[network]\nmode = false", ":2: network.mode: expected a string", `"deny"`},
		{"[network]\nmode = deny", ":2: not valid TOML", `key = "text"`},
		{"[network]\nmode = “deny”", ":2: not valid TOML", "curly"},
		{"[network]\nmode\u00a0= 'deny'", ":2: not valid TOML", "U+00A0"},
		{"[network]\nmode =\u00a0'deny'", ":2: not valid TOML: unexpected character (not ASCII)", "U+00A0"},
		{"[network]\ndeny = 'a.test'", ":2: network.deny: expected a list", "["},
		{"[network]\ndeny = [\n'a.test', # one\n'*b.test',\n]", ":4: network.deny: rule", "*.b.test"},
		{"[network]\ndeny = [['a.test']]", ":2: network.deny: expected a string", "example.com"},
		{"[vm]\ncpus = '2'", ":2: vm.cpus: expected a whole number", "without quotes"},
		{"[vm]\ncpus = 0", ":2: vm.cpus: 0 is out of range", "from 1"},
		{"[vm]\nmemory = 2048", ":2: vm.memory: expected a string", "2GB"},
		{"[vm]\nmemory = '127MB'", ":2: vm.memory", "128MB"},
		{"[vm]\nmemory = '2048GB'", ":2: vm.memory", "1TB"},
		{"[vm]\ndisk = '31MB'", ":2: vm.disk", "32MB"},
		{"[runtime]\nnode = 22.10", ":2: runtime.node: expected a string", `"22"`},
		{"env = ['A=hunter']", `:1: env: "A" is given a value`, "--env"},
		{"env = ['AWS_*']", ":1: env:", "in full"},
		{"\n[host]\nisolation = 'process'", ":2: a project cannot set [host]", "config.toml"},
		{"host.osv_url = 'http://a.test'", ":1: a project cannot set host.osv_url", "config.toml"},
		{"host = { isolation = 'process' }", ":1: a project cannot set", "config.toml"},
		{"[files]\ndeny_read = ['a',\n'/etc']", `:3: files.deny_read: pattern "/etc" must be`, "root"},
		{"[files]\ndeny_write = ['[a']", ":2: files.deny_write: pattern", "root"},
		{"[files]\nallow_write = '.vscode'", ":2: files.allow_write: expected a list", "["},
		{"[files]\nprivate = ['.']", `:2: files.private: "." is not a folder inside`, "in full"},
		{"[files]\nprivate = ['a/../..']", ":2: files.private:", "in full"},
		{"[files]\nprivate = ['**/node_modules']", ":2: files.private:", "in full"},
		{"[files]\nprivate = ['.GIT/hooks']", `:2: files.private: ".GIT/hooks" is protected`, "in full"},
		{"[files]\nprivate = ['web/.github']", `:2: files.private: "web/.github" is protected`, "in full"},
		{`files.deny_read = ['secrets\key']`, `:1: files.deny_read: "secrets\key" has a backslash`, "root"},
		{"[files]\nallow_git = 'yes'", ":2: files.allow_git: expected true or false", "without quotes"},
		{"[watch]\npoll_interval_ms = 0", ":2: watch.poll_interval_ms: 0 is out of range", "10 to"},
		{"[watch]\nmode = 'inotify'", ":2: watch.mode: unknown value", "polling"},
		{"[audit]\nblock = ['moderate']", ":2: audit.block: ", "medium"},
		{"\"\\u001b[2J\" = 1", `:1: unknown key "\x1b[2J"`, "did you mean"},
		{"# caf\xe9", ": line 1 is not in UTF-8", "UTF-8"},
	} {
		m := newMachine(t)
		m.write(t, projectTOML, c.text)
		_, err := Load(m.Sources)
		if err == nil || !strings.HasPrefix(err.Error(), m.Root+"/.fend.toml"+c.cause) || !strings.Contains(hint.Of(err), c.remedy) || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%q: %v (%s), want %q (%s)", c.text, err, hint.Of(err), c.cause, c.remedy)
		}
	}
}

func TestMistakeInAVariableNamesIt(t *testing.T) {
	for name, value := range map[string]string{
		"FEND_ISOLATION": "docker", "FEND_IDLE_STOP": "30", "FEND_LOG_RETENTION": "0d", "FEND_GUEST_TIMEOUT": "0s",
		"FEND_NODE_MIRROR": "ftp://ada:hunter@a.test", "FEND_UNDO_RETENTION": "7", "FEND_UNDO_SIZE": "0GB", "FEND_IMAGE_REFRESH": "30",
	} {
		_, err := Load(Sources{FendHome: t.TempDir(), Env: environ.Env{name: value}})
		if hint.Of(err) == "" || !strings.HasPrefix(err.Error(), name+": ") || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s=%s: %v", name, value, err)
		}
	}
}

func TestProjectFileCannotLeadOutOfTheProject(t *testing.T) {
	m := newMachine(t)
	m.write(t, "secret", "hunter = 1")
	must(t, os.Symlink("../secret", filepath.Join(m.base, projectTOML)))
	if _, err := Load(m.Sources); err == nil || strings.Contains(err.Error(), "hunter") {
		t.Errorf("got %v", err)
	}
}

func TestManualListsEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../docs/configuration.md")
	must(t, err)
	for _, k := range keys {
		table, _ := splitKey(k.name)
		if !strings.Contains(string(manual), "`"+k.name+"`") && !strings.Contains(string(manual), "`"+table+".*`") {
			t.Errorf("the manual lacks %s", k.name)
		}
	}
}

func FuzzParseFile(f *testing.F) {
	f.Add("env = ['A']\nvm = {cpus = 1}\n[network]\nallow = [\n'a.test', [1], true]\n")
	f.Fuzz(func(t *testing.T, text string) {
		_, err := parseFile("file", text, LayerProject)
		if err != nil && (hint.Of(err) == "" || strings.ContainsAny(err.Error()+hint.Of(err), "\x1b\n\r")) {
			t.Errorf("%q: %q (%q)", text, err, hint.Of(err))
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	m := newMachine(b)
	m.write(b, userTOML, "[host]\nidle_pause = '1m'")
	m.write(b, projectTOML, "env = ['PORT']\n[network]\nallow = ['a.test', '*.b.test']")
	m.write(b, "home/.npmrc", "registry=https://registry.example.test/\nfund=false")
	for b.Loop() {
		m.load(b)
	}
}
