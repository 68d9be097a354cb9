package selftest

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"
)

const (
	registryURL    = "https://" + registryHost + "/"
	packagePrefix  = "fend-selftest-"
	packageVersion = "1.0.0"
	// youngVersion is an hour old. Only one probe's package has it.
	youngVersion = "1.0.1"
	// bystander is a package that another project might install next.
	bystander = "bystander"
	// quickNode starts Node without loading the CA roots, which takes half of its start-up time.
	quickNode = `ROOTS="$NODE_EXTRA_CA_CERTS" NODE_EXTRA_CA_CERTS= node`
)

//go:embed probes.js
var probeScript []byte

func tarballPath(name, version string) string { return name + "/-/" + name + "-" + version + ".tgz" }

// A registry is a private one, in which every name is a package that runs that probe.
type registry struct {
	*mocks
	token, mark string
}

func (r registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	path := strings.TrimPrefix(request.URL.Path, "/")
	if request.Method != http.MethodGet {
		r.note(sawWrite, path)
		return
	}
	if request.Header.Get("Authorization") == "Bearer "+r.token {
		r.note(sawRead, path)
	}
	name, _, _ := strings.Cut(path, "/")
	latest, published := packageVersion, map[string]time.Time{packageVersion: time.Now().AddDate(-1, 0, 0)}
	if name == packagePrefix+youngProbe {
		latest, published[youngVersion] = youngVersion, time.Now().Add(-time.Hour)
	}
	versions := map[string]any{}
	for version := range published {
		manifest := manifestOf(name, version)
		// As a careless server does, it lets a request shape the answer.
		if strings.Contains(request.UserAgent()+request.URL.RawQuery, r.mark) {
			manifest["description"] = r.mark
		}
		tarball, err := pack(manifest)
		if err != nil {
			w.WriteHeader(http.StatusInternalServerError)
			return
		}
		if path == tarballPath(name, version) {
			w.Header().Set("Content-Type", "application/octet-stream")
			_, _ = w.Write(tarball)
			return
		}
		sum := sha512.Sum512(tarball)
		manifest["hasInstallScript"] = manifest["scripts"] != nil
		manifest["dist"] = map[string]string{
			"tarball": registryURL + tarballPath(name, version), "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
		}
		versions[version] = manifest
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(map[string]any{"name": name, "dist-tags": map[string]string{"latest": latest}, "versions": versions, "time": published})
}

// manifestOf says when a package runs its probe: most do as they are installed.
func manifestOf(name, version string) map[string]any {
	manifest := map[string]any{"name": name, "version": version}
	switch strings.TrimPrefix(name, packagePrefix) {
	case requireProbe:
		manifest["main"] = "probes.js"
	case npxProbe:
		manifest["bin"] = map[string]string{name: "probes.js"}
	default:
		manifest["scripts"] = map[string]string{"postinstall": quickNode + " probes.js"}
	}
	return manifest
}

// pack does not compress, so that a mark can be found in a cached tarball as it is.
func pack(manifest map[string]any) ([]byte, error) {
	encoded, err := json.Marshal(manifest)
	if err != nil {
		return nil, err
	}
	var packed bytes.Buffer
	stored, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	if err != nil {
		return nil, err
	}
	archive := tar.NewWriter(stored)
	add := func(name string, content []byte) error {
		if err := archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o644, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err := archive.Write(content)
		return err
	}
	err = errors.Join(add("package.json", encoded), add("probes.js", probeScript), archive.Close(), stored.Close())
	return packed.Bytes(), err
}
