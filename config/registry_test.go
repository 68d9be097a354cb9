package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
)

const defaultRegistry = "https://registry.example.test/"

func TestNpmsSourcesInOrder(t *testing.T) {
	m := newMachine(t)
	m.Env["PATH"] = m.Root + "/bin:" + m.base + "/node/bin"
	m.write(t, "shop/bin/npm", "")
	m.write(t, "shop/etc/npmrc", "registry=https://planted.test/")
	m.write(t, "node/lib/npm/bin/npm-cli.js", "")
	m.write(t, "node/bin/node", "")
	must(t, os.Symlink("../lib/npm/bin/npm-cli.js", m.base+"/node/bin/npm"))
	m.write(t, "brew/etc/npmrc", "registry=https://brew.test/")
	m.write(t, "home/other", "registry=https://other.test/")
	for _, step := range []struct {
		want string
		do   func()
	}{
		{"", func() {}},
		{"https://global.test/", func() { m.write(t, "node/etc/npmrc", "registry=https://global.test/") }},
		{"https://brew.test/", func() { m.write(t, "node/lib/npm/npmrc", "prefix = "+m.base+"/brew") }},
		{"https://user.test/", func() { m.write(t, "home/.npmrc", "\ufeffregistry = https://user.test/\r\n") }},
		{"https://other.test/", func() { m.Env["NPM_CONFIG_USERCONFIG"] = "~/other" }},
		{"https://upper.test/", func() { m.Env["NPM_CONFIG_REGISTRY"] = "https://upper.test/" }},
		{"https://lower.test/", func() { m.Env["npm_config_registry"] = "https://lower.test/" }},
	} {
		step.do()
		expect(t, "registry", m.load(t).Registry.Default, step.want)
	}
}

func TestNoCredentialComesOut(t *testing.T) {
	m := newMachine(t)
	m.Env["PATH_TOKEN"], m.Env["HOST"] = "hunter-from-env", "corp.test"
	m.Env["npm_config__auth"], m.Env["npm_config_save_exact"] = "hunter-basic", "true"
	m.write(t, "home/.npmrc", `
registry=https://ada:hunter^@2@${HOST}:8443/npm/?key=hunter
@a:registry=https://a.test/${PATH_TOKEN}/team/
@b:registry=http://127.0.0.1:4873/hunter-written/
//127.0.0.1:4873/:_authToken=hunter-written
https-proxy=http://ada:hunter@proxy.test
script-shell=/bin/hunter
cafile=~/ca.pem
ignore-scripts
fund="false\n_auth=hunter"
loglevel=${PATH_TOKEN}
`)
	m.write(t, "shop/.npmrc", "registry=https://ada:hunter@c.test/hunter\n@d:registry=https://${PATH_TOKEN}.test/")
	c := m.load(t)
	expect(t, "npmrc", string(c.Npmrc()), `@a:registry=https://a.test/team/
@b:registry=http://127.0.0.1:4873/
ignore-scripts=true
registry=https://corp.test:8443/npm/
save-exact=true
`)
	expect(t, "CA file", c.Registry.CAFile, m.base+"/home/ca.pem")
	expect(t, "scopes", c.Registry.Scopes, "map[@a:https://a.test/team/ @b:http://127.0.0.1:4873/]")
	expect(t, "registries", c.Policy(true, Flags{}, defaultRegistry).Registries, "[a.test:443 localhost:4873 corp.test:8443]")
	expect(t, "notices", len(c.Notices), "6")
	if all := fmt.Sprintf("%+v", c); strings.Contains(all, "hunter") {
		t.Errorf("a credential is in %s", all)
	}
}

func TestUsersMalformedRegistryIsAnError(t *testing.T) {
	for _, value := range []string{"corp.test", "${UNSET}", "https://ada:hunter/2@corp.test/", "https://*.test/", "https://corp.test:99999/"} {
		m := newMachine(t)
		m.write(t, "home/.npmrc", "\nregistry="+value)
		if _, err := Load(m.Sources); hint.Of(err) == "" || !strings.Contains(err.Error(), ".npmrc:2: registry") || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: %v", value, err)
		}
	}
}

func TestKeyThatNpmIgnoresGivesANotice(t *testing.T) {
	m := newMachine(t)
	m.write(t, "home/.npmrc", "Registry=https://corp.test/")
	if c := m.load(t); c.Registry.Default != "" || !strings.Contains(fmt.Sprint(facts.Texts(c.Notices)), "lower case") {
		t.Errorf("got %+v", c)
	}
}

func TestProjectsRegistryNeedsTrust(t *testing.T) {
	m := newMachine(t)
	m.write(t, "home/.npmrc", "@own:registry=https://own.test/")
	m.write(t, "shop/.npmrc", "registry="+defaultRegistry+"\n@own:registry=https://OWN.test/x\n@new:registry=http://10.0.0.1/")
	c := m.load(t)
	expect(t, "untrusted", pending(c), "[@new:registry=http://10.0.0.1:80 registry=https://registry.example.test:443]")
	expect(t, "pending", c.Pending(defaultRegistry), fmt.Sprint(c.Untrusted[:1]))
	expect(t, "registries", c.Policy(true, Flags{}, defaultRegistry).Registries, "[own.test:443 registry.example.test:443]")

	must(t, Trust(m.StateDir, c.Pending(defaultRegistry)))
	expect(t, "registries", m.load(t).Policy(true, Flags{}, defaultRegistry).Registries, "[own.test:443 10.0.0.1:80 registry.example.test:443]")

	m.write(t, "shop/.npmrc", "@new:registry=http://10.0.0.2/")
	expect(t, "untrusted", pending(m.load(t)), "[@new:registry=http://10.0.0.2:80]")
}

func TestProjectsFileIsNotTheUsersWhateverNamesIt(t *testing.T) {
	m := newMachine(t)
	m.write(t, "shop/.npmrc", "registry=https://planted.test/")
	m.Env["npm_config_userconfig"] = m.Root + "/.npmrc"
	if c := m.load(t); c.Registry.Default != "" || len(c.Untrusted) != 1 || len(c.Notices) != 1 {
		t.Errorf("got %+v", c)
	}
	m.Root = ""
	expect(t, "outside the project", m.load(t).Registry.Default, "https://planted.test/")
}

func TestNpmsOwnProxyGivesANoticeUnlessFendHasOne(t *testing.T) {
	m := newMachine(t)
	m.write(t, "home/.npmrc", "https-proxy=http://user:made-up@proxy.example.test")
	if notices := fmt.Sprint(facts.Texts(m.load(t).Notices)); !strings.Contains(notices, "HTTPS_PROXY") || strings.Contains(notices, "made-up") {
		t.Errorf("got %s", notices)
	}
	m.Env["https_proxy"] = "http://proxy.example.test"
	if notices := facts.Texts(m.load(t).Notices); len(notices) > 0 {
		t.Errorf("got %s", notices)
	}
}

func TestEachAllowedRegistryIsASource(t *testing.T) {
	m := newMachine(t)
	m.Env["npm_config_@mine:registry"] = "https://mine.example.test/npm/"
	m.write(t, filepath.Join(filepath.Dir(projectTOML), ".npmrc"), "@same:registry=https://mine.example.test/other/\n@new:registry=https://new.example.test/\n")
	expect(t, "sources", m.load(t).RegistrySources("https://registry.example.test/"),
		"[{https://registry.example.test/ } {https://mine.example.test/npm/ @mine} {https://mine.example.test/other/ @same}]")
}
