package runtimes

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/fend-dev/fend/internal/hint"
)

func TestWantPicksARelease(t *testing.T) {
	for want, version := range map[string]string{
		"":             "24.10.0",
		"lts/*":        "24.10.0",
		"lts/Iron":     "20.12.0",
		"node":         "25.1.0",
		"25":           "25.1.0",
		"22":           "22.2.0",
		"v20":          "20.12.0",
		"20.11":        "20.11.1",
		" v20.11.1\r":  "20.11.1",
		">=18":         "24.10.0",
		"^20 || ^22.1": "22.2.0",
		">= 20 < 22":   "20.12.0",
	} {
		m, c := newMirror(t), newCache(t)
		node, err := m.ensure(t, c, NodeOptions{Want: want})
		check(t, err)
		if program := contents(t, node)[nodeProgram]; node.Version != version || program != "node-v"+version+"-linux-x64" {
			t.Errorf("%q: got %s from %s, want %s", want, node.Version, program, version)
		}
		before := m.requests.Load()
		if again, err := m.ensure(t, c, NodeOptions{Want: want}); err != nil || again.ID != node.ID || m.requests.Load() != before {
			t.Errorf("%q: the second call did not use the cache (error %v)", want, err)
		}
	}
}

func TestCacheNeverSubstitutes(t *testing.T) {
	m, c := newMirror(t), newCache(t)
	for _, step := range []struct{ arch, want, program string }{
		{"amd64", "20.11.1", "node-v20.11.1-linux-x64"},
		{"amd64", "20", "node-v20.11.1-linux-x64"},
		{"amd64", "25", "node-v25.1.0-linux-x64"},
		{"amd64", "", "node-v24.10.0-linux-x64"},
		{"amd64", "20.12", "node-v20.12.0-linux-x64"},
		{"arm64", "24", "node-v24.10.0-linux-arm64"},
	} {
		node, err := m.ensure(t, c, NodeOptions{Arch: step.arch, Want: step.want})
		check(t, err)
		if got := contents(t, node)[nodeProgram]; got != step.program {
			t.Errorf("%q: got %s, want %s", step.want, got, step.program)
		}
	}
}

func TestUnobtainableNodeIsNamed(t *testing.T) {
	for name, tc := range map[string]struct {
		want, cause string
		edit        func(*testMirror)
	}{
		"no such version":  {"19", "no such release", func(*testMirror) {}},
		"no such platform": {"22.3.0", "no such release for linux-x64", func(*testMirror) {}},
		"hostile version":  {"lts/hostile", "no such release", func(*testMirror) {}},
		"not a version":    {"banana!", "not a version", func(*testMirror) {}},
		"no mirror":        {"22", "404", func(m *testMirror) { m.url += "-absent" }},
		"unlisted":         {"22", "does not list", func(m *testMirror) { m.editSums = func(string) string { return "" } }},
		"tampered": {"22", "checksum", func(m *testMirror) {
			m.editSums = strings.NewReplacer("arm64", "x64", "x64", "arm64").Replace
		}},
		"climbing path": {"22", "not a path inside", func(m *testMirror) {
			m.editFiles = func(files map[string]string) { files[npmDir+"/../../../../../x"] = "" }
		}},
		"no npm": {"22", "has no " + commands["npm"], func(m *testMirror) {
			m.editFiles = func(files map[string]string) { delete(files, commands["npm"]) }
		}},
	} {
		m, c := newMirror(t), newCache(t)
		tc.edit(m)
		_, err := m.ensure(t, c, NodeOptions{Want: tc.want})
		if err == nil || !strings.Contains(err.Error(), tc.cause) || !strings.Contains(err.Error(), tc.want) || hint.Of(err) == "" || len(c.List()) != 0 {
			t.Errorf("%s: got %v (hint %q) and layers %v", name, err, hint.Of(err), c.List())
		}
	}
}

func TestOverlayHoldsOnlyNodesOwnFiles(t *testing.T) {
	link, prefix := install(t, installation("20.5.0", portable.bytes(t)))
	check(t, os.Symlink(filepath.Join(prefix, "etc/npmrc"), filepath.Join(prefix, npmDir, "link")))
	for _, host := range []string{link, ""} {
		m := newMirror(t)
		node, err := m.ensure(t, newCache(t), NodeOptions{HostNode: host})
		check(t, err)
		files := contents(t, node)
		for name, content := range files {
			if content == "canary" {
				t.Errorf("host %q: the overlay has %s", host, name)
			}
		}
		if files["bin/npm"] != "->../"+commands["npm"] || files["bin/corepack"] != "" || node.DefaultRegistry != testRegistry {
			t.Errorf("host %q: registry %q, files %q", host, node.DefaultRegistry, files)
		}
		if fromHost := m.requests.Load() == 0; fromHost != (host != "") {
			t.Errorf("host %q: %d requests", host, m.requests.Load())
		}
		if env := node.Env(); !slices.Equal(env, []string{"npm_package_config_node_gyp_nodedir=/usr/local", "npm_config_nodedir=/usr/local"}) {
			t.Errorf("host %q: Env() = %q", host, env)
		}
	}
}

func TestHostNodeIsUsedOnlyIfItFitsAndRuns(t *testing.T) {
	program := func(edit func(*testProgram)) string {
		p := portable
		edit(&p)
		return p.bytes(t)
	}
	sound := portable.bytes(t)
	for name, tc := range map[string]struct{ want, program, without, version string }{
		"no pin":             {"", sound, "", "20.5.0"},
		"fitting range":      {"^20", sound, "", "20.5.0"},
		"fitting line":       {"lts/iron", sound, "", "20.5.0"},
		"other version":      {"22", sound, "", "22.2.0"},
		"older LTS":          {"lts/*", sound, "", "24.10.0"},
		"no headers":         {"20", sound, headersDir + "/node_version.h", "20.12.0"},
		"no npm":             {"20", sound, commands["npm"], "20.12.0"},
		"not ELF":            {"20", "\xcf\xfa\xed\xfe", "", "20.12.0"},
		"other architecture": {"20", program(func(p *testProgram) { p.machine = elf.EM_AARCH64 }), "", "20.12.0"},
		"musl":               {"20", program(func(p *testProgram) { p.loader = "/lib/ld-musl-x86_64.so.1" }), "", "20.12.0"},
		"unbundled library":  {"20", program(func(p *testProgram) { p.library = "libnode.so.115" }), "", "20.12.0"},
		"newer glibc":        {"20", program(func(p *testProgram) { p.version = "GLIBC_2.42" }), "", "20.12.0"},
		"older glibc":        {"20", program(func(p *testProgram) { p.version = "GLIBC_2.9" }), "", "20.5.0"},
	} {
		files := installation("20.5.0", tc.program)
		delete(files, tc.without)
		link, _ := install(t, files)
		node, err := newMirror(t).ensure(t, newCache(t), NodeOptions{Want: tc.want, HostNode: link})
		check(t, err)
		if node.Version != tc.version {
			t.Errorf("%s: got %s, want %s", name, node.Version, tc.version)
		}
	}
}

func TestAliasOfACachedReleaseIsLearnedOnce(t *testing.T) {
	m, c := newMirror(t), newCache(t)
	link, _ := install(t, installation("24.10.0", portable.bytes(t)))
	copied, err := m.ensure(t, c, NodeOptions{HostNode: link})
	check(t, err)
	for range 2 {
		if node, err := m.ensure(t, c, NodeOptions{Want: "lts/*"}); err != nil || node.ID != copied.ID || m.requests.Load() != 1 {
			t.Errorf("%d requests (error %v), want the copy and one request for the list", m.requests.Load(), err)
		}
	}
}

func TestDefaultRegistryInEachLayoutOfNpm(t *testing.T) {
	const other = "  browser: {\n    default: 'https://other.example.test/',\n  },\n"
	for file, source := range map[string]string{
		"lib/config/defaults.js":                                     "    registry: '" + testRegistry + "',\n",
		"lib/utils/config.js":                                        "  registry: '" + testRegistry + "',\n",
		"lib/utils/config/definitions.js":                            "define('registry', {\n  default: '" + testRegistry + "',\n",
		"node_modules/@npmcli/config/lib/definitions/definitions.js": "  registry: new Definition('registry', {\n    default: '" + testRegistry + "',\n",
	} {
		if got, err := defaultRegistry(fstest.MapFS{npmDir + "/" + file: {Data: []byte(other + source)}}); got != testRegistry {
			t.Errorf("%s: got %q (error %v)", file, got, err)
		}
		if got, err := defaultRegistry(fstest.MapFS{npmDir + "/" + file: {Data: []byte(other)}}); err == nil {
			t.Errorf("%s without the setting: got %q", file, got)
		}
	}
}

func TestOldGypVariableIsLeftOutOnlyWhereNpmWarnsOfIt(t *testing.T) {
	const oldGyp, newGyp = "npm_config_", "npm_package_config_node_gyp_"
	for _, tc := range []struct {
		config, gyp string
		want        bool
	}{
		{"", oldGyp, true},
		{"checkUnknown", oldGyp, true},
		{"checkUnknown", newGyp, false},
		{"internalEnv = ['nodedir'] checkUnknown", newGyp, true},
	} {
		got := setsOldGypVariable(fstest.MapFS{
			npmDir + "/node_modules/@npmcli/config/lib/index.js": {Data: []byte(tc.config)},
			npmDir + "/node_modules/node-gyp/lib/node-gyp.js":    {Data: []byte(tc.gyp)},
		})
		if got != tc.want {
			t.Errorf("%+v: got %v", tc, got)
		}
	}
}
