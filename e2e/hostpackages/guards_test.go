//go:build linux

package hostpackages_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
	"github.com/fend-dev/fend/secrets/keyring/keyringtest"
)

const macTarball = "/" + mac + "/-/darwin-arm64-1.0.0.tgz"

// lacks runs an install that succeeds without the Mac's build, and says why.
func lacks(t *testing.T, p harness.Folder, why string, args ...string) {
	t.Helper()
	result := p.Run(t, args...).Expect(t, 0, why)
	harness.Equal(t, "the notices", strings.Count(result.Stderr, "your editor lacks packages for darwin/arm64"), 1)
	harness.Equal(t, "whether the host has the build", p.Exists(placed), false)
}

// editLocked changes one field of the Mac's build in npm's lockfile.
func editLocked(t *testing.T, p harness.Folder, field, value string) {
	t.Helper()
	var lockfile map[string]any
	harness.Check(t, json.Unmarshal([]byte(p.Read(t, "package-lock.json")), &lockfile))
	lockfile["packages"].(map[string]any)["node_modules/"+mac].(map[string]any)[field] = value
	text, err := json.Marshal(lockfile)
	harness.Check(t, err)
	p.Write(t, harness.Files{"package-lock.json": string(text)})
}

func TestOnlyTheRegistrysOwnTarballIsPlaced(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	var swapped atomic.Bool
	w.registry.Handle(macTarball, func(out http.ResponseWriter, r *http.Request) {
		if swapped.Load() {
			r.URL.Path = strings.Replace(r.URL.Path, "1.0.0", "2.0.0", 1)
		}
		w.registry.Serve(out, r)
	})
	p := w.project(t)
	swapped.Store(true)
	lacks(t, p, "the integrity that the registry gives", "npm", "install")
	swapped.Store(false)

	other := newRegistry(t)
	editLocked(t, p, "resolved", strings.TrimSuffix(other.URL(), "/")+macTarball)
	install(t, p, "--allow", other.Name, "npm", "ci")
	expectOnHost(t, p, "1.0.0", "tool", mac)
	harness.Equal(t, "the calls to the lockfile's URL", other.Contacts(), 0)

	editLocked(t, p, "integrity", "sha512-"+strings.Repeat("A", 86)+"==")
	lacks(t, p, "the integrity that the lockfile gives", "npm", "ci")
}

func TestMalwareIsNeverPlacedAndIsDeletedOnceItIsListed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.osv.Put(osvtest.Malware("MAL-2026-1", mac, "2.0.0"))
	// With a lockfile, the audit of that would already stop the install.
	p := w.Project(t, "shop", manifest(`"tool": "2.0.0"`))
	lacks(t, p, "MAL-2026-1", "npm", "install", "--no-package-lock")
	harness.Lacks(t, strings.Join(hostsRequests(w.registry), " "), ".tgz")

	install(t, p, "npm", "install", "tool@1.0.0")
	expectOnHost(t, p, "1.0.0", "tool", mac)
	w.osv.Put(osvtest.Malware("MAL-2026-2", mac, "1.0.0"))
	p.Run(t, "npm", "ci").Expect(t, 2, "deleted from your editor's packages")
	harness.Equal(t, "whether the host has the build", p.Exists(placed), false)
}

func TestTheHostKeepsToTheCommandsPolicy(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.project(t)
	install(t, p.With("FEND_TEST_PLATFORM="), "npm", "install", "--no-audit")
	contacts := w.registry.Contacts()
	offline := []string{"npm", "install", "--offline", "--no-audit"}
	lacks(t, p, "leave out --network off", append([]string{"--network", "off"}, offline...)...)
	p.Must(t, "net", "deny", w.registry.Name)
	lacks(t, p, "fend net remove "+w.registry.Name, offline...)
	harness.Equal(t, "the calls to the registry", w.registry.Contacts(), contacts)
	harness.Contains(t, p.Must(t, "log", "--blocked", "--json"), `"process":"fend"`)
	p.Must(t, "net", "remove", w.registry.Name)

	// A deny rule holds for a redirect too.
	files := mocknet.NewServer(t, "files")
	files.Handle("/", w.registry.Serve)
	w.registry.Handle(macTarball, func(out http.ResponseWriter, r *http.Request) {
		http.Redirect(out, r, "https://"+files.Name+r.URL.Path, http.StatusFound)
	})
	p.Must(t, "net", "deny", files.Name)
	lacks(t, p, "deny "+files.Name, offline...)
	harness.Equal(t, "the calls to a denied host", files.Contacts(), 0)
	p.Must(t, "net", "remove", files.Name)
	install(t, p, offline...)
	expectOnHost(t, p, "1.0.0", "tool", mac)
}

func TestAScopeComesFromItsOwnRegistryWithItsToken(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	w := newWorld(t)
	private := newRegistry(t)
	private.Handle("/", func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer made-up-token" {
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.registry.Serve(out, r)
	})
	w.In(w.Home).Write(t, harness.Files{
		".npmrc": fmt.Sprintf("registry=%s\n@tool:registry=%s\n//%s/:_authToken=made-up-token\n", w.registry.URL(), private.URL(), private.Name),
	})
	w.Env = append(w.Env, "DBUS_SESSION_BUS_ADDRESS="+keyringtest.NewGNOME(t).Address)
	p := w.project(t)
	p.Must(t, "secret", "import-npmrc")
	secret := strings.Fields(strings.Split(p.Must(t, "secret", "list"), "\n")[1])[0]
	install(t, p, "--secret", secret, "npm", "install")
	expectOnHost(t, p, "1.0.0", "tool", mac)
	harness.Lacks(t, strings.Join(hostsRequests(w.registry), " "), "@tool")
}

func TestARegistryThatOnlyTheProjectNamesIsNotAsked(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	w := newWorld(t)
	other := newRegistry(t)
	other.Handle("/", w.registry.Serve)
	p := w.project(t)
	p.Write(t, harness.Files{".npmrc": "package-lock=false\n@tool:registry=" + other.URL() + "\n"})
	lacks(t, p, "a registry that is not one of yours", "--allow", other.Name, "npm", "install")
	harness.Equal(t, "the host's requests", len(hostsRequests(other))+len(hostsRequests(w.registry)), 0)

	p.Must(t, "trust", "-y")
	install(t, p, "npm", "install")
	expectOnHost(t, p, "1.0.0", "tool", mac)
	harness.Contains(t, strings.Join(hostsRequests(other), " "), macTarball)
}
