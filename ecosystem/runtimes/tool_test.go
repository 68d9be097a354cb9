package runtimes

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
)

// A testPackages is a registry. Publish to it before its first request.
type testPackages struct {
	*httptest.Server
	versions map[string]map[string]any
	tarballs map[string][]byte
	token    string
}

func newPackages(t *testing.T) *testPackages {
	r := &testPackages{versions: map[string]map[string]any{}, tarballs: map[string][]byte{}}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch name := req.URL.Path[1:]; {
		case req.Header.Get("Authorization") != r.token:
			w.WriteHeader(http.StatusUnauthorized)
		case r.tarballs[name] != nil:
			_, _ = w.Write(r.tarballs[name])
		default:
			_ = json.NewEncoder(w).Encode(map[string]any{"versions": r.versions[name]})
		}
	}))
	t.Cleanup(r.Close)
	for version, node := range map[string]string{"8.1.0": ">=16", "10.1.0": ">=18", "10.2.0": ">=18", "10.3.0-rc.1": "", "11.0.0": ">=22"} {
		r.publish(t, Pnpm, version, node, map[string]string{"package.json": `{"bin": {"pnpm": "./cli", "node": "cli"}}`, "cli": version})
	}
	return r
}

// publish says in the metadata that the tarball is on another host, as a caching proxy's may.
func (r *testPackages) publish(t *testing.T, name, version, node string, files map[string]string) {
	var b bytes.Buffer
	zipped := gzip.NewWriter(&b)
	w := tar.NewWriter(zipped)
	for file, content := range files {
		check(t, w.WriteHeader(&tar.Header{Name: "package/" + file, Mode: 0o644, Size: int64(len(content))}))
		_, err := w.Write([]byte(content))
		check(t, err)
	}
	check(t, w.Close(), zipped.Close())
	file, sum := fmt.Sprintf("%s/-/%s-%s.tgz", name, path.Base(name), version), sha512.Sum512(b.Bytes())
	if r.versions[name] == nil {
		r.versions[name] = map[string]any{}
	}
	r.tarballs[file], r.versions[name][version] = b.Bytes(), map[string]any{
		"engines": map[string]string{"node": node},
		"dist":    map[string]string{"tarball": testRegistry + file, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])},
	}
}

func (r *testPackages) ensure(t *testing.T, c *cache.Cache, want ToolWant, opts ToolOptions) (*Tool, error) {
	opts.Arch, opts.Registry, opts.Node = "amd64", r.URL, cmp.Or(opts.Node, "22.20.0")
	tool, err := EnsureTool(t.Context(), c, want, opts)
	if err == nil {
		t.Cleanup(tool.Release)
	}
	return tool, err
}

func TestAToolFitsTheRangeAndTheNode(t *testing.T) {
	r := newPackages(t)
	for _, tc := range []struct{ versions, prefer, node, want string }{
		{"", "", "22.20.0", "11.0.0"},
		{"", "", "20.0.0", "10.2.0"},
		{">=9", "10", "22.20.0", "10.2.0"},
		{"", "10", "16.20.0", "8.1.0"},
		{"10.3.0-rc.1", "8", "22.20.0", "10.3.0-rc.1"},
		{"11.0.0", "", "20.0.0", "11.0.0"},
		{">=11", "", "20.0.0", "no such release that runs on Node 20.0.0"},
		{"9.9.9", "10", "22.20.0", "get pnpm 9.9.9"},
		{"../x", "", "22.20.0", "not a version of pnpm"},
	} {
		want := ToolWant{Name: Pnpm, Versions: tc.versions, Prefer: tc.prefer}
		tool, err := r.ensure(t, newCache(t), want, ToolOptions{Node: tc.node})
		if err != nil && (!strings.Contains(err.Error(), tc.want) || hint.Of(err) == "") || err == nil && tool.Version != tc.want {
			t.Errorf("%+v: got %+v, %v", tc, tool, err)
		}
	}
}

func TestACachedToolServesWithoutTheRegistry(t *testing.T) {
	r, c := newPackages(t), newCache(t)
	_, err := r.ensure(t, c, ToolWant{Name: Pnpm, Versions: "11"}, ToolOptions{})
	check(t, err)
	r.Close()
	if tool, err := r.ensure(t, c, ToolWant{Name: Pnpm, Versions: ">=9", Prefer: "10"}, ToolOptions{}); err != nil || tool.Version != "11.0.0" {
		t.Errorf("got %+v, %v", tool, err)
	}
	if tool, err := r.ensure(t, c, ToolWant{Name: Pnpm, Versions: "10"}, ToolOptions{}); err == nil {
		t.Errorf("got %s for 10", tool.Version)
	}
}

func TestAToolIsVerified(t *testing.T) {
	r, c := newPackages(t), newCache(t)
	r.tarballs["pnpm/-/pnpm-10.1.0.tgz"] = r.tarballs["pnpm/-/pnpm-10.2.0.tgz"]
	r.versions[Pnpm]["8.1.0"] = map[string]any{}
	r.publish(t, berryPackage, "4.0.0", "", map[string]string{"package.json": `{"bin": {"yarn": "bin/yarn.js"}}`, "bin/yarn.js": "berry"})
	for want, problem := range map[ToolWant]string{
		{Name: Pnpm, Versions: "10.1.0"}:                      "does not match its checksum",
		{Name: Pnpm, Versions: "8.1.0"}:                       "gives no SHA-512",
		{Name: Pnpm, Versions: "10.2.0", Hash: "sha256.00ff"}: "does not have the hash",
		{Name: Pnpm, Versions: "10.2.0", Hash: fmt.Sprintf("sha512.%x", sha512.Sum512(r.tarballs["pnpm/-/pnpm-10.2.0.tgz"]))}: "<nil>",
		{Name: Yarn, Versions: "4.0.0", Hash: fmt.Sprintf("sha224.%X", sha256.Sum224([]byte("berry")))}:                       "<nil>",
	} {
		if _, err := r.ensure(t, c, want, ToolOptions{}); !strings.Contains(fmt.Sprint(err), problem) {
			t.Errorf("%#v: got %v, want %s", want, err, problem)
		}
	}
	if layers := c.List(); len(layers) != 2 {
		t.Errorf("the cache has %v", layers)
	}
}

func TestAToolHasLaunchersForOnlyItsOwnCommands(t *testing.T) {
	r, scoped, c := newPackages(t), newPackages(t), newCache(t)
	r.publish(t, Pnpm, "12.0.0", "", map[string]string{"package.json": `{"bin": {"pnpm": "pnpm", "node": "pnpm"}}`, "pnpm": "stand-in"})
	r.publish(t, pnpmPrograms["amd64"], "12.0.0", "", map[string]string{"package.json": "{}", "pnpm": "native"})
	scoped.publish(t, bunPackages["amd64"], "1.3.0", "", map[string]string{"bin/bun": "bun"})
	scoped.token = "Bearer made-up"
	opts := ToolOptions{Scopes: map[string]string{"@oven": scoped.URL}}
	if _, err := r.ensure(t, c, ToolWant{Name: Bun}, opts); !strings.Contains(fmt.Sprint(err), "401") {
		t.Errorf("without the token: %v", err)
	}
	opts.Authorization = func(u *url.URL) string { return map[string]string{scoped.URL: scoped.token}["http://"+u.Host] }
	bun, bunErr := r.ensure(t, c, ToolWant{Name: Bun}, opts)
	pnpm, pnpmErr := r.ensure(t, c, ToolWant{Name: Pnpm}, opts)
	check(t, bunErr, pnpmErr)

	if files := contents(t, &Node{Layer: pnpm.Layer}); files["lib/node_modules/pnpm/pnpm"] != "native" {
		t.Errorf("pnpm has %q", files)
	}
	if files := contents(t, &Node{Layer: bun.Layer}); files["libexec/bunx"] != "->../lib/node_modules/bun/bin/bun" {
		t.Errorf("bun has %q", files)
	}
	ofPnpm, pnpmErr := pnpm.Launchers()
	ofBun, bunErr := bun.Launchers()
	check(t, bunErr, pnpmErr)
	if len(ofPnpm) != 1 || ofPnpm["bin/pnpm"] == nil || !strings.Contains(string(ofBun["bin/bunx"]), "exec /usr/local/libexec/bunx") {
		t.Errorf("got %q and %q", ofPnpm, ofBun)
	}
}
