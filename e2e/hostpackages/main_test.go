//go:build linux

// Package hostpackages_test gives the helper a Mac's platform, and shows what
// the host's node_modules gets, with the real package managers and a mock registry.
package hostpackages_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
	"github.com/fend-dev/fend/ecosystem/optional"
)

var (
	pnpm  = harness.Pins["pnpm"]
	yarn  = harness.Pins["yarn"]
	berry = harness.Pins["berry"]
	bun   = harness.Pins["bun"]
)

const (
	// mac is the build that the host needs, and placed where npm's layout gets it.
	mac    = "@tool/darwin-arm64"
	placed = "node_modules/tool/node_modules/" + mac
)

func TestMain(m *testing.M) { harness.Main(m, pnpm, yarn, berry, bun) }

// A world is a user on a Mac, with a registry that has versions 1 and 2 of a tool and its builds.
type world struct {
	*harness.User
	registry *mocknet.Registry
	osv      *osvtest.Server
}

// newRegistry has a name that no earlier run has used, since the tarball cache outlasts a run.
func newRegistry(t *testing.T) *mocknet.Registry {
	t.Helper()
	return mocknet.RegistryOn(mocknet.NewServer(t, "r"+strings.ToLower(rand.Text())))
}

func newWorld(t *testing.T) world {
	t.Helper()
	w := world{User: mocknet.NewUser(t, harness.Process), registry: newRegistry(t), osv: osvtest.Start(t)}
	w.Env = append(w.Env, "FEND_OSV_URL="+w.osv.URL, "FEND_TEST_PLATFORM=darwin/arm64")
	w.registry.Adopt(t, w.User)
	for _, version := range []string{"1.0.0", "2.0.0"} {
		builds := []string{`"watcher": "^1.0.0"`}
		for _, platform := range []string{"darwin-arm64", "darwin-x64", "win32-x64", "linux-" + optional.Sandbox().CPU} {
			system, cpu, _ := strings.Cut(platform, "-")
			w.publish(t, "@tool/"+platform, version, fmt.Sprintf(`"os": [%q], "cpu": [%q]`, system, cpu))
			builds = append(builds, fmt.Sprintf(`"@tool/%s": %q`, platform, version))
		}
		w.publish(t, "tool", version, `"optionalDependencies": {`+strings.Join(builds, ", ")+`}`)
	}
	// Like fsevents, it has no platform in its name, and is asked for with a range.
	w.publish(t, "watcher", "1.1.0", `"os": ["darwin"], "dependencies": {"plain": "^1.0.0"}`)
	w.publish(t, "plain", "1.0.0", `"license": "MIT"`)
	return w
}

// publish adds a package that exports its version, and its own require.
func (w world) publish(t *testing.T, name, version, fields string) {
	t.Helper()
	w.registry.Publish(t, harness.Files{
		"package.json": fmt.Sprintf(`{"name": %q, "version": %q, %s}`, name, version, fields),
		"index.js":     fmt.Sprintf("module.exports = {version: %q, require}", version),
	})
}

func manifest(dependencies string) harness.Files {
	return harness.Files{"package.json": `{"name": "shop", "dependencies": {` + dependencies + `}}`}
}

func (w world) project(t *testing.T) harness.Folder {
	t.Helper()
	return w.Project(t, "shop", manifest(`"tool": "1.0.0"`))
}

// install fails the test if fend has anything to say about the host's packages.
func install(t *testing.T, p harness.Folder, args ...string) {
	t.Helper()
	harness.Lacks(t, p.Run(t, args...).Expect(t, 0).Stderr, "your editor lacks")
}

// expectOnHost follows a chain of require calls with the host's Node.
func expectOnHost(t *testing.T, p harness.Folder, version string, chain ...string) {
	t.Helper()
	p.Host(t, `node -p "require('`+strings.Join(chain, "').require('")+`').version"`).Prints(t, version+"\n")
}

// hostsRequests returns the paths that fend itself has asked the registry for.
func hostsRequests(r *mocknet.Registry) (paths []string) {
	for _, request := range r.Requests() {
		if request.Header.Get("User-Agent") == "fend" && !strings.HasSuffix(request.URI, ".tgz") || strings.Contains(request.URI, "darwin-arm64-") {
			paths = append(paths, request.URI)
		}
	}
	return paths
}
