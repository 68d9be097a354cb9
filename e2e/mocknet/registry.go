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
	"sync/atomic"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
)

// A Registry is a server that speaks npm's protocol, as far as installs need it.
type Registry struct {
	*Server
	releases record[release]
	maxAge   atomic.Int64
}

type release struct {
	name, version string
	manifest      map[string]any
	tarball       []byte
	published     time.Time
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
// It is dated a year back, so that no minimum release age withholds it.
func (r *Registry) Publish(t *testing.T, files harness.Files) {
	t.Helper()
	r.PublishAged(t, 365*24*time.Hour, files)
}

// PublishAged is [Registry.Publish] for a release of the given age.
func (r *Registry) PublishAged(t *testing.T, age time.Duration, files harness.Files) {
	t.Helper()
	added := release{published: time.Now().Add(-age).UTC().Truncate(time.Millisecond)}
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

// AllowCaching lets clients reuse metadata for five minutes without asking, as the public registry does.
func (r *Registry) AllowCaching() { r.maxAge.Store(300) }

// Serve answers as the registry, for a handler that stands in front of it.
func (r *Registry) Serve(w http.ResponseWriter, request *http.Request) {
	var releases []release
	for _, release := range r.releases.all() {
		switch request.URL.Path {
		case release.tarballPath():
			w.Header().Set("Content-Type", "application/octet-stream")
			_, _ = w.Write(release.tarball)
			return
		case "/" + release.name:
			releases = append(releases, release)
		}
	}
	w.Header().Set("Content-Type", "application/json")
	if len(releases) == 0 {
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"error": "Not found"}`)
		return
	}
	document, modified := r.metadata(request, releases)
	if Abbreviated(request.Header) {
		w.Header().Set("Content-Type", abbreviatedType)
		delete(document, "time")
		document["modified"] = modified
	}
	body, _ := json.Marshal(document)
	etag := fmt.Sprintf(`"%.16x"`, sha512.Sum512(body))
	w.Header().Set("ETag", etag)
	w.Header().Set("Last-Modified", modified.Format(http.TimeFormat))
	w.Header().Set("Cache-Control", fmt.Sprintf("public, max-age=%d", r.maxAge.Load()))
	w.Header().Set("Vary", "Accept-Encoding, Accept")
	switch {
	case request.Header.Get("If-None-Match") == etag:
		w.WriteHeader(http.StatusNotModified)
	case strings.Contains(request.Header.Get("Accept-Encoding"), "gzip"):
		w.Header().Set("Content-Encoding", "gzip")
		compressor := gzip.NewWriter(w)
		_, _ = compressor.Write(body)
		_ = compressor.Close()
	default:
		_, _ = w.Write(body)
	}
}

const abbreviatedType = "application/vnd.npm.install-v1+json"

// Abbreviated reports whether a request asks for the short form of metadata, which has no times.
func Abbreviated(header http.Header) bool {
	return strings.Contains(header.Get("Accept"), abbreviatedType)
}

// metadata returns the full form for the releases of one package.
func (r *Registry) metadata(request *http.Request, releases []release) (document map[string]any, modified time.Time) {
	origin := "http://" + request.Host
	if request.TLS != nil {
		origin = "https://" + request.Host
	}
	name := releases[0].name
	versions, tags, times := map[string]any{}, map[string]string{}, map[string]time.Time{"created": releases[0].published}
	for _, release := range releases {
		sum := sha512.Sum512(release.tarball)
		manifest := maps.Clone(release.manifest)
		manifest["dist"] = map[string]string{
			"tarball": origin + release.tarballPath(), "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
		}
		versions[release.version], times[release.version], tags["latest"] = manifest, release.published, release.version
		if release.published.After(modified) {
			modified = release.published
		}
	}
	times["modified"] = modified
	return map[string]any{"name": name, "dist-tags": tags, "versions": versions, "time": times}, modified
}
