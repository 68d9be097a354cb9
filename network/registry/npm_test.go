package registry

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha512"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/network/inject"
)

func packageArchive(t *testing.T, manifest string) []byte {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	files := tar.NewWriter(zipped)
	check(t, files.WriteHeader(&tar.Header{Name: "package/package.json", Mode: 0o644, Size: int64(len(manifest))}))
	fmt.Fprint(files, manifest)
	check(t, errors.Join(files.Close(), zipped.Close()))
	return out.Bytes()
}

func TestNpmInstallsPrivatelyAndPublishesOnlyWithConsent(t *testing.T) {
	if _, err := exec.LookPath("npm"); err != nil || testing.Short() {
		t.Skip("needs npm, and a few seconds")
	}
	packed := packageArchive(t, `{"name":"@acme/ui","version":"1.0.0"}`)
	digest := sha512.Sum512(packed)
	m := newMock(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case strings.HasSuffix(r.URL.Path, ".tgz"):
			must(w.Write(packed))
		case r.URL.Path == "/npm/@acme/ui":
			fmt.Fprintf(w, `{"name":"@acme/ui","dist-tags":{"latest":"1.0.0"},"versions":{"1.0.0":{"name":"@acme/ui","version":"1.0.0",
				"dist":{"tarball":"https://%s/npm/@acme/ui/-/ui-1.0.0.tgz","integrity":"sha512-%s"}}}}`, r.Host, base64.StdEncoding.EncodeToString(digest[:]))
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusNotFound)
		default:
			fmt.Fprint(w, "{}")
		}
	})
	cache := newCache(t.TempDir(), 1<<20)
	npm := func(mayWrite func(context.Context, Request) error, args ...string) (string, error) {
		guard := &Guard{Token: giving("Bearer " + token), MayWrite: mayWrite, Cache: cache}
		p := newProject(t, m, guard, func(target *inject.Target, listening *net.TCPAddr) {
			target.Port = uint16(listening.Port)
			guard.Registries = []Registry{must(Parse(fmt.Sprintf("https://%s/npm/", listening)))}
		})
		registryOrigin := t.TempDir()
		for name, text := range map[string]string{
			"ca.pem":       string(p.ca),
			"package.json": `{"name":"@acme/shop","version":"1.0.0"}`,
			// npm will not try to publish without some token.
			".npmrc": fmt.Sprintf("registry=https://%s/npm/\n//%[1]s/npm/:_authToken=dummy\ncafile=%s/ca.pem\nupdate-notifier=false\n", p.addr, registryOrigin),
		} {
			check(t, os.WriteFile(filepath.Join(registryOrigin, name), []byte(text), 0o600))
		}
		cmd := exec.CommandContext(t.Context(), "npm", args...)
		cmd.Dir, cmd.Env = registryOrigin, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + registryOrigin, "npm_config_globalconfig=" + registryOrigin + "/none"}
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	arrived := func(method string) (n int) {
		for _, r := range m.received.all() {
			if r.Method == method {
				n++
			}
		}
		return n
	}

	if out, err := npm(nil, "install", "@acme/ui"); err != nil || !strings.Contains(out, "found 0 vulnerabilities") {
		t.Fatalf("install: %v\n%s", err, out)
	}
	equal(t, "audits", arrived("POST"), 1)
	if out, err := npm(nil, "publish"); err == nil || !strings.Contains(out, "fend: refused PUT /npm/@acme%2fshop: the sandbox may only read") {
		t.Errorf("publish without consent: %v\n%s", err, out)
	}
	equal(t, "publications", arrived("PUT"), 0)
	if out, err := npm(func(context.Context, Request) error { return nil }, "publish"); err != nil {
		t.Errorf("publish with consent: %v\n%s", err, out)
	}
	equal(t, "publications", arrived("PUT"), 1)
}
