package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const filesPerPackage = 100

// mocks are the only servers that the user's commands know. All listen on loopback.
type mocks struct {
	// In registry, every name is a package. site has a download, and takes a token.
	registry, site, osv *httptest.Server
	// root is the PEM of their certificate.
	root string
	// authorization is the last that site got.
	authorization atomic.Value
	tarballs      sync.Map
}

func startMocks() (*mocks, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "fend verify"}, DNSNames: []string{"localhost"}, IsCA: true, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 0, 1), ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	m := &mocks{root: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))}
	serve := func(handler http.HandlerFunc) *httptest.Server {
		server := httptest.NewUnstartedServer(handler)
		server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
		server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
		server.StartTLS()
		return server
	}
	m.registry, m.site, m.osv = serve(m.servePackage), serve(m.serveSite), serve(serveNoAdvisories)
	return m, nil
}

func (m *mocks) Close() {
	for _, server := range []*httptest.Server{m.registry, m.site, m.osv} {
		server.CloseClientConnections()
		server.Close()
	}
}

// hostOf uses a name that no name server is asked for.
func hostOf(server *httptest.Server) string {
	return fmt.Sprint("localhost:", server.Listener.Addr().(*net.TCPAddr).Port)
}

// environment gives every other host a proxy that answers nobody.
func (m *mocks) environment(rootFile string) []string {
	const closed = "http://127.0.0.1:9"
	return []string{
		"NODE_EXTRA_CA_CERTS=" + rootFile, "CURL_CA_BUNDLE=" + rootFile, "FEND_OSV_URL=https://" + hostOf(m.osv), "FEND_NODE_MIRROR=" + closed,
		"HTTP_PROXY=" + closed, "HTTPS_PROXY=" + closed, "NO_PROXY=localhost,127.0.0.1",
	}
}

func (m *mocks) npmrc(rootFile string) string {
	return "registry=https://" + hostOf(m.registry) + "/\ncafile=" + rootFile + "\naudit=false\nfund=false\nupdate-notifier=false\n"
}

func (m *mocks) servePackage(w http.ResponseWriter, r *http.Request) {
	name, file, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	packed, known := m.tarballs.Load(name)
	if !known {
		packed, _ = m.tarballs.LoadOrStore(name, pack(name))
	}
	tarball := packed.([]byte)
	if file != "" {
		_, _ = w.Write(tarball) // the client notices
		return
	}
	sum := sha512.Sum512(tarball)
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"name": %[1]q, "dist-tags": {"latest": "1.0.0"}, "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
		"versions": {"1.0.0": {"name": %[1]q, "version": "1.0.0", "dist": {"tarball": %q, "integrity": "sha512-%s"}}}}`,
		name, "https://"+hostOf(m.registry)+"/"+name+"/-/"+name+"-1.0.0.tgz", base64.StdEncoding.EncodeToString(sum[:]))
}

// pack ignores errors, since it writes to memory.
func pack(name string) []byte {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	for i := range filesPerPackage {
		file, content := fmt.Sprintf("lib/%d.js", i), strings.Repeat(fmt.Sprintf("exports.n = %d\n", i), 100)
		if i == 0 {
			file, content = "package.json", fmt.Sprintf(`{"name": %q, "version": "1.0.0"}`, name)
		}
		_ = archive.WriteHeader(&tar.Header{Name: "package/" + file, Mode: 0o644, Size: int64(len(content))})
		_, _ = archive.Write([]byte(content))
	}
	_, _ = archive.Close(), compressed.Close()
	return packed.Bytes()
}

// serveSite answers /N with that many MiB.
func (m *mocks) serveSite(w http.ResponseWriter, r *http.Request) {
	m.authorization.Store(r.Header.Get("Authorization"))
	size, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/"))
	block := make([]byte, 1<<20)
	for range size {
		if _, err := w.Write(block); err != nil {
			return
		}
	}
}

func serveNoAdvisories(w http.ResponseWriter, r *http.Request) {
	var batch struct{ Queries []struct{} }
	if err := json.NewDecoder(r.Body).Decode(&batch); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"results": batch.Queries}) // the client notices
}
