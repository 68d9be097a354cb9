package manifest

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// file writes JSON's quotes as '. An empty text is no file.
func file(text string) []byte {
	if text == "" {
		return nil
	}
	return []byte(strings.ReplaceAll(text, "'", `"`))
}

func TestNames(t *testing.T) {
	if !IsLockfile("bun.lockb") || !IsLockfile("uv.lock") || IsLockfile("package.json") || !IsManifest("Pipfile") || IsManifest("a.json") {
		t.Error("a name is taken for another kind")
	}
}

func TestOnlyDependencySettingsLand(t *testing.T) {
	const js, pnpm, py = "package.json", "pnpm-workspace.yaml", "pyproject.toml"
	for _, c := range []struct{ name, base, edited, rest string }{
		{js, "", "{'dependencies': {'a': '^1'}}", ""},
		{js, "{'devDependencies':{'a':'1'},'n':1.0}", "\ufeff{'n':1,'peerDependencies':{'@s/a':'file:lib'},'peerDependenciesMeta':{'@s/a':{'optional':true}}}", ""},
		{js, "{'overrides':{'a':'1'}}", "{'overrides':{'a':{'b':'2'}},'pnpm':{'overrides':{'a>b':'1'}},'bundleDependencies':['a']}", ""},
		{js, "{'workspaces':{'packages':['a']}}", "{'workspaces':{'packages':['a'],'catalog':{'a':'1'}},'packageManager':'yarn@4.1.0+sha512.ab'}", ""},
		{js, "{'private':false,'scripts':{},'dependencies':{}}", "{'name':'shop','dependenciesMeta':{'a':{'unplugged':true}}}", ""},
		{js, "{'name':'@s/a','bin':{'a':'./cli.js'}}", "{'name':'@s/a','bin':'cli.js'}", ""},
		{js, "{'bin':'./cli.js'}", "{'name':'a','bin':{'a':'./cli.js'}}", ""},
		{js, "{'bin':'./cli.js'}", "{}", ""},
		{js, "{'//':'one','//':'two','scripts':{'b':'1','a':'2'}}", "{'scripts':{'a':'2','b':'1'},'//':'two'}", ""},
		{js, "{'name':'a','bin':'cli.js'}", "{'name':'b','bin':{'a':'cli.js','git':'cli.js'}}", "bin name"},
		{js, "{'scripts':{'test':'a'}}", `{'scrip\u0074s':{'test':'a','pretest':'x'},'Dependencies':{'\u001b':'1'}}`, `Dependencies.\x1b scripts.pretest`},
		{js, "{'exports':{'a':'x','b':'y'}}", "{'exports':{'b':'y','a':'x'},'prettier':{}}", "exports prettier"},
		{js, "{}", "{'packageManager':'yarn@https://a.test/y.js','trustedDependencies':['a'],'pnpm.overrides':{'a':'1'}}", "packageManager pnpm.overrides.a trustedDependencies"},
		{js, "{}", "{'pnpm':{'onlyBuiltDependencies':['a'],'patchedDependencies':{'a':'p'}}}", "pnpm.onlyBuiltDependencies pnpm.patchedDependencies.a"},
		{js, "{'dependenciesMeta':{'a':{'built':false}}}", "{'dependenciesMeta':{'b':{'built':true}}}", "dependenciesMeta.a.built dependenciesMeta.b.built"},
		{js, "{}", "{'dependencies':{'../a':'1','b':'exec:./x.js'},'resolutions':{'c':'patch:c@1#p'}}", "dependencies.../a dependencies.b resolutions.c"},
		{js, "{'pnpm':'x'}", "{'pnpm':{'overrides':{'a':'1'},'configDependencies':{'a':'1'}}}", "pnpm"},
		{pnpm, "packages: [a]\n", "packages:\n  - a\ncatalog:\n  a: &v ^1\n  b: *v\nallowBuilds:\n  a: set this to true or false\n", ""},
		{pnpm, "", "catalog: {a: 1}\nallowBuilds: {a: true}\npnpmfile: x\n", "allowBuilds.a pnpmfile"},
		{py, "[project]\nname='a'\n", "[project]\nname='a'\ndependencies=['b']\n[tool.poetry.group.dev.dependencies]\nc='1'\n", ""},
		{py, "", "[project]\ndependencies=['b']\n[build-system]\nrequires=['x']\n[[tool.uv.index]]\nurl='x'\n", "build-system.requires tool.uv.index"},
		{"Pipfile", "[packages]\n", "[packages]\na='*'\n[dev-packages]\n", ""},
		{"Pipfile", "[packages]\n", "[packages]\na='*'\n[scripts]\nt='x'\n", "scripts.t"},
	} {
		want := c.edited
		if c.rest != "" {
			want = c.base
		}
		merged, rest, err := Merge(c.name, file(c.base), file(c.edited), file(c.base))
		if err != nil || strings.Join(rest, " ") != c.rest || !reflect.DeepEqual(merged, file(want)) {
			t.Errorf("%s: got %s, %q, %v", c.edited, merged, rest, err)
		}
	}
}

func TestTheUsersEditsAndFormattingStay(t *testing.T) {
	for _, c := range []struct{ base, edited, current, want, rest string }{
		{
			"{'dependencies':{'a':'1','c':'1'},'devDependencies':{'d':'1'}}",
			"{'dependencies':{'a':'>=2','b':'1','c':'2'},'optionalDependencies':{'e':'1'},'bundleDependencies':['a'],'main':'x'}",
			"\ufeff{\r\n\t'v': 1.0,\r\n\t'dependencies': {\r\n\t\t'a': '1',\r\n\t\t'c': '3'\r\n\t},\r\n\t'devDependencies': {'d': '1'}\r\n}",
			"\ufeff{\r\n\t'v': 1.0,\r\n\t'dependencies': {\r\n\t\t'a': '>=2',\r\n\t\t'b': '1',\r\n\t\t'c': '3'\r\n\t},\r\n" +
				"\t'bundleDependencies': [\r\n\t\t'a'\r\n\t],\r\n\t'optionalDependencies': {\r\n\t\t'e': '1'\r\n\t}\r\n}",
			"dependencies.c main",
		},
		{"", "{'dependencies':{'a':'1'},'scripts':{'t':'x'}}", "", "{\n  'dependencies': {\n    'a': '1'\n  }\n}\n", "scripts.t"},
		{"{}", "{'dependencies':{'a':'1'},'main':'x'}", "{'main':'x'}", "{'main':'x','dependencies':{'a':'1'}}", ""},
		{"{}", "{'dependencies':{'a':'1'}}", "{'dependencies':null}", "{'dependencies':null}", "dependencies.a"},
	} {
		merged, rest, err := Merge("package.json", file(c.base), file(c.edited), file(c.current))
		if err != nil || strings.Join(rest, " ") != c.rest || string(merged) != string(file(c.want)) {
			t.Errorf("%s: got %q, %q, %v", c.edited, merged, rest, err)
		}
	}
}

func TestWhatToolsReadDifferentlyIsAnError(t *testing.T) {
	for name, edits := range map[string][]string{
		"package.json": {
			"", "null", "[]", "{} {}", "{/**/}", "{'a':1,}", `{'scripts':{'t':'x'},'scrip\u0074s':{}}`, "{'dependencies':{'__proto__':'1'}}",
			"\ufeff\ufeff{}", "\xff\xfe{\x00}\x00", strings.Repeat("{'a':", 99) + "1" + strings.Repeat("}", 99), "{}" + strings.Repeat(" ", maxSize),
		},
		"pnpm-workspace.yaml": {
			"catalog: {}\n---\npnpmfile: x\n", "catalog: {}\ncatalog: {}\n", "<<: {catalog: {}}\n", "catalog: !!js/function x\n",
			"#\u2028catalog: {}\n", "catalog: {__proto__: {}}\n", "catalog: &a {b: *a}\n",
		},
		"pyproject.toml": {"[project]\n[project]\n", "a = " + strings.Repeat("[", 100_000)},
		"other.json":     {"{}"},
	} {
		for _, edited := range edits {
			if merged, _, err := Merge(name, nil, file(edited), nil); err == nil {
				t.Errorf("%.60q became %.60q", edited, merged)
			}
		}
	}
	for _, c := range [][4]string{{"Pipfile", "[packages]", "[packages]\na='1'", "# mine"}, {"package.json", "{}", "{'dependencies':{'a':'1'}}", ""}} {
		if _, _, err := Merge(c[0], file(c[1]), file(c[2]), file(c[3])); err == nil {
			t.Errorf("%s replaced the user's change", c[0])
		}
	}
}

func TestAMergeIsValidAndChangesNoScript(t *testing.T) {
	keys := rapid.SampledFrom([]string{"dependencies", "overrides", "scripts", "pnpm", "a"})
	var object func(depth int) *rapid.Generator[any]
	object = func(depth int) *rapid.Generator[any] {
		value := rapid.SampledFrom([]any{"1", "2", nil})
		if depth < 2 {
			value = rapid.OneOf(value, object(depth+1), object(depth+1))
		}
		return rapid.MapOfN(keys, value, 0, 3).AsAny()
	}
	rapid.Check(t, func(t *rapid.T) {
		var files [3][]byte
		var current, got table
		for i := range files {
			current, _ = object(0).Draw(t, "file").(table)
			files[i], _ = json.MarshalIndent(current, "", " ")
		}
		merged, _, err := Merge("package.json", files[0], files[1], files[2])
		if err != nil || json.Unmarshal(merged, &got) != nil {
			t.Fatalf("%s: %v", merged, err)
		}
		if scripts := current["scripts"]; !isEmptyTable(scripts) && !reflect.DeepEqual(got["scripts"], scripts) {
			t.Fatalf("the scripts changed: %s", merged)
		}
	})
}
