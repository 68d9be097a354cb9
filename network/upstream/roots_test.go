package upstream

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/facts"
)

func selfSigned(t *testing.T, name string) (cert, key []byte) {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().AddDate(1, 0, 0)}
	cert, err = x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err = x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	return cert, key
}

func bundle(certs ...[]byte) []byte { return encode(certs, nil) }

func writeFile(t *testing.T, parts ...[]byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "roots.pem")
	must(t, os.WriteFile(path, slices.Concat(parts...), 0o600))
	return path
}

func TestRootsAreCertificatesOnlyAndEachOnce(t *testing.T) {
	public, _ := selfSigned(t, "public")
	distrusted, _ := selfSigned(t, "in the image alone")
	company, key := selfSigned(t, "company")
	windows, _ := selfSigned(t, "saved on Windows")
	files := rootFiles{
		writeFile(t, []byte("# caf\xe9\n"), bundle(public, company),
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: key})),
		writeFile(t, []byte("\ufeff"), bytes.ReplaceAll(bundle(windows, company), []byte("\n"), []byte("\r\n"))),
	}
	for name, c := range map[string]struct {
		store rootStore
		all   []byte
	}{
		"host with roots": {storeOf(public), bundle(public, company, windows)},
		"host without":    {storeOf(), bundle(public, distrusted, company, windows)},
	} {
		u, err := newUpstream(settings{roots: files}, c.store)
		must(t, err)
		if _, extra := u.Roots(nil); !bytes.Equal(extra, bundle(public, company, windows)) {
			t.Errorf("%s, with an image that has no roots: extra is\n%s", name, extra)
		}
		all, extra := u.Roots(bundle(public, distrusted))
		if !bytes.Equal(all, c.all) || !bytes.Equal(extra, bundle(company, windows)) || len(facts.Texts(u.Notices())) != 0 {
			t.Errorf("%s: notices %q, all:\n%s\nextra:\n%s", name, facts.Texts(u.Notices()), all, extra)
		}
	}
}

func TestUselessFileOfRootsGivesANotice(t *testing.T) {
	u, err := newUpstream(settings{roots: rootFiles{"relative.pem", t.TempDir() + "/missing", writeFile(t, []byte("text"))}}, storeOf())
	must(t, err)
	for _, want := range append(rootFileNames[:], "absolute", "no such file", "no certificate") {
		if !strings.Contains(fmt.Sprint(facts.Texts(u.Notices())), want) {
			t.Errorf("no %q in %q", want, facts.Texts(u.Notices()))
		}
	}
}

func TestCallersRootsApplyAsSoonAsTheyChange(t *testing.T) {
	server, _ := serve(t, httptest.NewTLSServer, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "ok") })
	path := writeFile(t)
	env := environ.Env{"NODE_EXTRA_CA_CERTS": path, "HTTPS_PROXY": "unused.test"}
	before, err := For(env, "")
	must(t, err)
	if _, err := get(before.Client(), server.URL); err == nil {
		t.Error("an unknown certificate is trusted")
	}
	env["UNRELATED"] = "1"
	if again, _ := For(env, ""); again != before {
		t.Error("the same settings were loaded twice")
	}
	must(t, os.WriteFile(path, bundle(server.Certificate().Raw), 0o600))
	after, err := For(env, "")
	must(t, err)
	if got, err := get(after.Client(), server.URL); got != "ok" {
		t.Errorf("with its root: %q, %v", got, err)
	}
}

func TestKeychainYieldsWhatAnAdministratorTrustsForServers(t *testing.T) {
	const (
		tls    = "<key>kSecTrustSettingsPolicy</key><data>KoZIhvdjZAED</data>"
		mail   = "<key>kSecTrustSettingsPolicy</key><data>KoZIhvdjZAEI</data>"
		denied = "<key>kSecTrustSettingsResult</key><integer>3</integer>"
	)
	rules := func(each ...string) string {
		return "<key>trustSettings</key><array><dict>" + strings.Join(each, "</dict><dict>") + "</dict></array>"
	}
	unlisted, _ := selfSigned(t, "unlisted")
	for entry, want := range map[string]bool{
		"":                                 true,
		"<key>trustSettings</key><array/>": true,
		rules(""):                          true,
		rules(mail+denied, tls):            true,
		rules(tls + "<key>kSecTrustSettingsResult</key><integer>2</integer>"): true,
		rules(tls + "<key>kSecTrustSettingsResult</key><integer>4</integer>"): false,
		rules(mail):            false,
		rules(denied):          false,
		rules(tls, tls+denied): false,
		rules(tls + "<key>kSecTrustSettingsPolicyString</key><string>one.example.test</string>"): false,
		rules(tls + "<key>kSecTrustSettingsApplication</key><data>AA==</data>"):                  false,
		"<broken": false,
	} {
		cert, _ := selfSigned(t, "company")
		settings := fmt.Appendf(nil, "<plist><dict><key>trustList</key><dict><key>%X</key><dict>%s</dict></dict></dict></plist>", sha1.Sum(cert), entry)
		got := trustedByAdministrator(bundle(unlisted, cert), settings)
		if (len(got) > 0) != want || want && !bytes.Equal(bundle(got...), bundle(cert)) {
			t.Errorf("%s: got %d certificates", entry, len(got))
		}
	}
}

func TestLocalAddrsIncludeLoopback(t *testing.T) {
	if addrs := new(Upstream).LocalAddrs(); !slices.Contains(addrs, netip.MustParseAddr("127.0.0.1")) {
		t.Errorf("got %v", addrs)
	}
}

func BenchmarkWarmCommand(b *testing.B) {
	image := make([]byte, 200<<10)
	for b.Loop() {
		u, err := For(environ.Env{"HTTPS_PROXY": "proxy.test"}, "")
		must(b, err)
		u.Roots(image)
	}
}
