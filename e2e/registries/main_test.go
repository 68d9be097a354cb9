//go:build linux

// Package registries_test installs with the real package managers, from mocks
// that behave as companies' registries do.
package registries_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
	"github.com/fend-dev/fend/secrets/keyring/keyringtest"
)

const (
	// oldBun reads only the first certificate of a file.
	oldBun = "bun@1.2.0"
	oldNpm = "npm@9.9.4"
)

func TestMain(m *testing.M) { harness.Main(m, append(harness.AllPins(), oldBun, oldNpm)...) }

// A manager is a project's packageManager, or "npm" for the one that comes with Node.
type manager string

func (m manager) program() string { program, _, _ := strings.Cut(string(m), "@"); return program }

// eachManager runs test with all, but with those that are not named only in `make test-all`.
func eachManager(t *testing.T, always string, test func(t *testing.T, m manager)) {
	t.Parallel()
	managers := maps.Clone(harness.Pins)
	managers["npm"] = "npm"
	for name, pin := range managers {
		t.Run(name, func(t *testing.T) {
			if !slices.Contains(strings.Fields(always), name) {
				harness.Slow(t)
			}
			t.Parallel()
			test(t, manager(pin))
		})
	}
}

// A world is a user with a registry, in which OSV lists the packages that are named "listed".
type world struct {
	*harness.User
	registry *mocknet.Registry
}

func newWorld(t *testing.T, driver harness.Driver) world {
	t.Helper()
	w := world{mocknet.NewUser(t, driver), mocknet.NewRegistry(t)}
	osv := osvtest.Start(t, osvtest.Malware("MAL-2026-1", "listed", "1.0.0"), osvtest.Malware("MAL-2026-2", "@acme/listed", "1.0.0"))
	w.Env = append(w.Env, "FEND_OSV_URL="+osv.URL)
	w.registry.Adopt(t, w.User)
	publish(t, w.registry, "first", "lib", "listed")
	return w
}

func publish(t *testing.T, r *mocknet.Registry, content string, names ...string) {
	t.Helper()
	for _, name := range names {
		r.Publish(t, harness.Files{"package.json": fmt.Sprintf(`{"name": %q, "version": "1.0.0"}`, name), "content": content})
	}
}

const token = "made-up-0123456789"

// logIn adds lines to the user's npmrc, and stores the token for url. It returns the flag that spares the question.
func (w world) logIn(t *testing.T, url, lines string) (flag string) {
	t.Helper()
	w.Env = append(w.Env, "DBUS_SESSION_BUS_ADDRESS="+keyringtest.NewGNOME(t).Address)
	home := w.In(w.Home)
	home.Write(t, harness.Files{".npmrc": home.Read(t, ".npmrc") + lines + strings.TrimPrefix(url, "https:") + ":_authToken=" + token + "\n"})
	home.Must(t, "secret", "import-npmrc")
	return "--secret=" + strings.Fields(strings.Split(home.Must(t, "secret", "list"), "\n")[1])[0]
}

func (w world) project(t *testing.T, name string, m manager, files harness.Files) harness.Folder {
	t.Helper()
	pin := ""
	if m != "npm" {
		pin = fmt.Sprintf(`"packageManager": %q,`, m)
	}
	p := w.Project(t, name, harness.Files{
		"package.json": `{"name": "shop", ` + pin + `"scripts": {"lint": "echo ran >>ran.log; cat .env >>ran.log"}}`,
		".yarnrc.yml":  berrySettings,
	})
	p.Write(t, files)
	return p
}

const berrySettings = "nodeLinker: node-modules\nnpmMinimalAgeGate: 0\n"

// ask returns what the registry has at a path, uncompressed.
func ask(registry *mocknet.Registry, r *http.Request, path string) *httptest.ResponseRecorder {
	r = r.Clone(r.Context())
	r.URL.Path, r.Header = path, http.Header{}
	answer := httptest.NewRecorder()
	registry.Serve(answer, r)
	return answer
}
