//go:build linux

package mocknet

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

// A Registry is a server that speaks npm's protocol, as far as installs need it.
type Registry struct {
	*Server
	releases record[release]
}

type release struct {
	name, version string
	manifest      map[string]any
	tarball       []byte
}

func (r release) tarballPath() string {
	return fmt.Sprintf("/%s/-/%s-%s.tgz", r.name, path.Base(r.name), r.version)
}

// NewRegistry starts an empty registry, with a name below registry.example.test.
func NewRegistry(t *testing.T) *Registry {
	t.Helper()
	return RegistryOn(newServer(t, fmt.Sprintf("r%d.registry.example.test", names.Add(1)), lease(t, publicIPv4, publicIPv6)))
}

// RegistryOn makes a server a registry, on the paths that have no handler.
func RegistryOn(server *Server) *Registry {
	r := &Registry{Server: server}
	server.handler.Store(new(http.HandlerFunc(r.Serve)))
	return r
}

// URL is the registry's, over HTTPS and with a slash at the end.
func (r *Registry) URL() string { return "https://" + r.Name + "/" }

// Adopt writes a ~/.npmrc that makes it the user's registry.
func (r *Registry) Adopt(t *testing.T, user *harness.User) {
	t.Helper()
	user.In(user.Home).Write(t, harness.Files{".npmrc": "registry=" + r.URL() + "\n"})
}

// Publish adds the package that files make up, as the latest version of its name.
func (r *Registry) Publish(t *testing.T, files harness.Files) {
	t.Helper()
	var added release
	harness.Check(t, json.Unmarshal([]byte(files["package.json"]), &added.manifest))
	added.name, added.version = fmt.Sprint(added.manifest["name"]), fmt.Sprint(added.manifest["version"])
	scripts, _ := added.manifest["scripts"].(map[string]any)
	if scripts["preinstall"] != nil || scripts["install"] != nil || scripts["postinstall"] != nil {
		added.manifest["hasInstallScript"] = true
	}

	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		header := &tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(files[name]))}
		if strings.HasPrefix(files[name], "#!") {
			header.Mode = 0o755
		}
		harness.Check(t, archive.WriteHeader(header))
		_, err := archive.Write([]byte(files[name]))
		harness.Check(t, err)
	}
	harness.Check(t, errors.Join(archive.Close(), compressor.Close()))
	added.tarball = packed.Bytes()
	r.releases.add(added)
}

// Serve answers as the registry, for a handler that stands in front of it.
func (r *Registry) Serve(w http.ResponseWriter, request *http.Request) {
	origin := "http://" + request.Host
	if request.TLS != nil {
		origin = "https://" + request.Host
	}
	var latest release
	versions := map[string]any{}
	for _, release := range r.releases.all() {
		switch request.URL.Path {
		case release.tarballPath():
			w.Header().Set("Content-Type", "application/octet-stream")
			_, _ = w.Write(release.tarball)
			return
		case "/" + release.name:
			sum := sha512.Sum512(release.tarball)
			manifest := maps.Clone(release.manifest)
			manifest["dist"] = map[string]string{
				"tarball": origin + release.tarballPath(), "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
			}
			latest, versions[release.version] = release, manifest
		}
	}
	w.Header().Set("Content-Type", "application/json")
	if len(versions) == 0 {
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"error": "Not found"}`)
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]any{
		"name": latest.name, "dist-tags": map[string]string{"latest": latest.version}, "versions": versions,
	})
}
