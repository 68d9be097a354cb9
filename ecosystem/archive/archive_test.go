package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"slices"
	"testing"
)

func describe(r Release, ok bool) string {
	switch {
	case !ok:
		return ""
	case r.Python:
		return r.Name + "==" + r.Version
	}
	return r.Name + "@" + r.Version
}

func TestWhatAPathNames(t *testing.T) {
	// Each path has what it names on any host, in a registry, and in an index.
	for path, want := range map[string][3]string{
		"/npm/a-b/-/a-b-1.0.0.tgz":                {"a-b@1.0.0", "a-b@1.0.0", "a-b@1.0.0"},
		"/@s/a/-/a-1.0.0-rc.1.tgz":                {"@s/a@1.0.0-rc.1", "@s/a@1.0.0-rc.1", "@s/a@1.0.0-rc.1"},
		"/@s/a/-/@s/a-1.0.0.tgz":                  {"@s/a@1.0.0", "@s/a@1.0.0", "@s/a@1.0.0"},
		"/@s/a/download/@s/a-1.0.0.tgz":           {"", "@s/a@1.0.0", "a==1.0.0"},
		"/download/@s/a/1.0.0/0123abc":            {"", "@s/a@1.0.0", ""},
		"/a/-/a-latest.tgz":                       {},
		"/a/-/other.tgz":                          {},
		"/p/A_b-1.0.post1-py3-none-any.whl":       {"A_b==1.0.post1", "A_b==1.0.post1", "A_b==1.0.post1"},
		"/a-2.1+cpu-1b-cp313-cp313-linux_x86.WHL": {"a==2.1+cpu", "a==2.1+cpu", "a==2.1+cpu"},
		"/a-1.0-py3-none-any.whl.metadata":        {},
		"/p/a-b-2-1.0rc1.tar.gz":                  {"", "", "a-b-2==1.0rc1"},
		"/p/a.b-1!2.0-dev1.zip":                   {"", "", "a.b==1!2.0-dev1"},
		"/p/a-main.tar.gz":                        {},
		"/simple/a-1.0/":                          {},
	} {
		if got := [3]string{describe(FromPath(path)), describe(InRegistry(path)), describe(InIndex(path))}; got != want {
			t.Errorf("%s: got %q, want %q", path, got, want)
		}
	}
}

func packed(t *testing.T, layers int, namesAndTexts ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	files := tar.NewWriter(&out)
	for file := range slices.Chunk(namesAndTexts, 2) {
		err := files.WriteHeader(&tar.Header{Name: file[0], Size: int64(len(file[1]))})
		if _, writeErr := files.Write([]byte(file[1])); errors.Join(err, writeErr, files.Flush()) != nil {
			t.Fatal(err, writeErr)
		}
	}
	data := out.Bytes()
	for range layers {
		var zipped bytes.Buffer
		w := gzip.NewWriter(&zipped)
		if _, err := w.Write(data); errors.Join(err, w.Close()) != nil {
			t.Fatal(err)
		}
		data = zipped.Bytes()
	}
	return data
}

func TestWhatATarballSaysOfItself(t *testing.T) {
	const manifest = `{"name": "a", "Name": "b", "version": "v1.0.0+build"}`
	for name, c := range map[string]struct {
		data    []byte
		tarball bool
		want    string
	}{
		"plain":       {packed(t, 0, "package/package.json", manifest), true, "a@1.0.0"},
		"zipped":      {packed(t, 1, "x/lib/package.json", `{"name": "c", "version": "2.0.0"}`, "x/package.json", "\ufeff"+manifest), true, "a@1.0.0"},
		"twice":       {packed(t, 2, "./package.json", manifest), true, "a@1.0.0"},
		"no manifest": {packed(t, 1, "package/index.js", ""), true, ""},
		"no version":  {packed(t, 1, "package/package.json", `{"name": "a", "version": 1}`), true, ""},
		"cut":         {packed(t, 0, "package/package.json", manifest)[:520], true, ""},
		"text":        {[]byte(manifest), false, ""},
		"bad gzip":    {[]byte("\x1f\x8b"), false, ""},
	} {
		if got := describe(FromContent(bytes.NewReader(c.data))); got != c.want || IsTarball(c.data) != c.tarball {
			t.Errorf("%s: got %q, and a tarball: %v", name, got, IsTarball(c.data))
		}
	}
}
