package project

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func saved(t *testing.T, files map[string]string) string {
	t.Helper()
	root, err := filepath.EvalSymlinks(t.TempDir())
	for name, text := range files {
		if err == nil {
			err = os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o700)
		}
		if err == nil {
			err = os.WriteFile(filepath.Join(root, name), []byte(text), 0o600)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return root
}

func TestTheRootIsTheOneThatNpmOrAMacSees(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{ManifestFile, "\ufeff{\r\"workspaces\": [\"app\"]}", "app"},
		{ManifestFile, "{\"author\": \"Zo\xeb\", \"workspaces\": [\"app\"]}", "app"},
		{ManifestFile, `{"Workspaces": ["app"]}`, "."},
		{ManifestFile, `{"workspaces": {"Packages": ["app"]}}`, "."},
		{".Fend.toml", "", "app"},
		{".fend.toml.txt", "", "."}, // which a sandbox could create
	} {
		root := saved(t, map[string]string{c.name: c.text, "app/package.json": "{}"})
		if p, err := Find(Search{Dir: root + "/app"}); p.Subdir != c.want {
			t.Errorf("%s of %q: got %+v, %v", c.name, c.text, p, err)
		}
	}
}

func TestAManifestsFaultIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"{\n“a”: 1}":        "line 2 holds the curly quote U+201C",
		"{\r\n\r\n\u00a0}":  "line 3 holds the invisible character U+00A0",
		"{\n\"a\": 1,\n}\n": "line 3: invalid character '}' looking for beginning of object key string",
		"[]":                "it holds another kind of value",
	} {
		_, err := ReadManifest(saved(t, map[string]string{"a": text}), "a")
		if fmt.Sprint(err) != "a is not a JSON object: "+want {
			t.Errorf("%q: %v", text, err)
		}
	}
}
