//go:build linux

package vetting_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

// mirror returns another registry with the same packages.
func (w world) mirror(t *testing.T) (host, url string) {
	t.Helper()
	server := mocknet.NewServer(t, "mirror")
	server.Handle("/", w.registry.Serve)
	return server.Name, "https://" + server.Name + "/"
}

func TestAnotherRegistryIsAuditedHoweverItIsAllowed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	host, url := w.mirror(t)
	p := w.project(t, managers["npm"], "", harness.Files{".npmrc": "registry=" + url + "\nfetch-retries=0\n"})
	const blocked = "MAL-2026-1"
	fend(t, p, "npx -y listed").Expect(t, 1, host)
	fend(t, p, "--network log npx -y listed").Expect(t, 2, blocked)
	term := p.Terminal(t)
	term.Run(t, "fend npx -y listed")
	term.Expect(t, `\[o\]nce`)
	term.Type(t, "o\r")
	term.Expect(t, blocked)
	term.ExpectStatus(t, "2")
	p.Must(t, "trust", "-y")
	fend(t, p, "npx -y listed").Expect(t, 2, blocked)

	host, url = w.mirror(t)
	fend(t, p, "--allow-read "+host+" curl -f "+url+"listed/-/listed-1.0.0.tgz").Expect(t, 2, blocked)
	p.Must(t, "net", "allow", host)
	fend(t, p, "npx -y --registry "+url+" listed").Expect(t, 2, blocked)
	const upload = `curl -s -o /dev/null -w '%{http_code}' -X PUT -d secret "$0"clean`
	p.Run(t, "sh", "-c", upload, url).Prints(t, "200") // nothing names it as a registry
	p.Write(t, harness.Files{"web/.npmrc": "registry=" + url + "\n", "web/package.json": "{}"})
	p.Run(t, "sh", "-c", upload, url).Prints(t, "403")
	p.Run(t, "sh", "-c", "cd web && npm install listed").Expect(t, 2, blocked)
	expectRan(t, p, "")
	p.Run(t, "sh", "-c", "cd web && npm install clean").Expect(t, 0, "audited 1 package")
	expectRan(t, p, "clean")
}

func TestWhatIsAlreadyInstalledOrCachedIsCheckedAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.project(t, managers["npm"], "", harness.Files{
		"web/package.json": `{"dependencies": {"clean": "1.0.0"}, "scripts": {"tool": "npx -y high", "test": "clean"}}`,
	})
	web := p.In(p.Join("web"))
	fend(t, p, "npm --prefix web install").Expect(t, 0)
	fend(t, web, "npm run tool").Expect(t, 0)
	asked := len(w.osv.Asked())
	web.Must(t, "sh", "-c", "npm test; : >../ran.log")
	harness.Equal(t, "queries for a command that fetches nothing", len(w.osv.Asked()), asked)

	// No line says npx, and the cache would serve it.
	w.osv.Put(osvtest.Malware("MAL-2026-2", "high", "1.0.0"))
	fend(t, web, "npm run tool").Expect(t, 2, "emptied the sandbox's package caches", "the audit blocked", "MAL-2026-2")

	// What one audit has seen holds at once for every command, also in an outage.
	w.osv.Put(osvtest.Malware("MAL-2026-3", "clean", "1.0.0"))
	fend(t, web, "audit").Expect(t, 1)
	p.Must(t, "daemon", "stop")
	w.osv.Fail(slices.Repeat([]int{http.StatusServiceUnavailable}, 1000)...)
	fend(t, web, "npm test").Expect(t, 127, "deleted web/node_modules/clean, since clean@1.0.0 is malware")
	fend(t, p, "npm --prefix web install").Expect(t, 2, "MAL-2026-3", "not audited")
	expectRan(t, p, "")
	fend(t, p, "-q npx -y -p critical false").Expect(t, 1, "not audited")
	expectRan(t, p, "critical")
}

func TestPnpmsStoreDoesNotServeWhatHasBecomeMalware(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	p := w.project(t, managers["pnpm"], "", harness.Files{"web/package.json": `{"dependencies": {"clean": "1.0.0"}}`})
	fend(t, p, "pnpm --prefix web install").Expect(t, 0)
	w.osv.Put(osvtest.Malware("MAL-2026-2", "clean", "1.0.0"))
	p.Host(t, "rm -r web/node_modules && fend pnpm --prefix web install").Expect(t, 2, "MAL-2026-2")
	p.Host(t, "find web -name note").Prints(t, "")
}

func TestASandboxFromBeforeTheInventoryLosesOnlyItsCaches(t *testing.T) {
	harness.EachDriver(t, func(t *testing.T, driver harness.Driver) {
		t.Parallel()
		user, osv := mocknet.NewUser(t, driver), osvtest.Start(t, osvtest.Malware("MAL-1", "listed", "1.0.0"))
		p := user.Project(t, "shop", nil).With("FEND_OSV_URL=" + osv.URL)
		p.Must(t, "sh", "-c", `cd; for place in .npm/_npx/1/node_modules/cached .local/lib/node_modules/listed .local/lib/node_modules/tool; do
			mkdir -p $place; echo "{\"name\": \"${place##*/}\", \"version\": \"1.0.0\"}" >$place/package.json; done`)
		list := []string{"sh", "-c", "cd; find . -name package.json | sort"}
		harness.Contains(t, p.Must(t, list...), "cached", "listed", "tool")
		p.Host(t, "rm $FEND_HOME/state/*/packages.jsonl").Expect(t, 0)
		p.Run(t, list...).Expect(t, 0, "no record of what they held", "listed@1.0.0 is malware").Prints(t, "./.local/lib/node_modules/tool/package.json\n")
	})
}

func TestATarballUnderAnotherNameIsIdentified(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.registry.Handle("/files/1.tgz", func(to http.ResponseWriter, _ *http.Request) {
		w.registry.Serve(to, httptest.NewRequest(http.MethodGet, "/listed/-/listed-1.0.0.tgz", nil))
	})
	w.registry.Handle("/files/2.tgz", func(to http.ResponseWriter, _ *http.Request) { _, _ = to.Write([]byte("?")) })
	p := w.project(t, managers["npm"], "", nil)
	fend(t, p, "npm install "+w.registry.URL()+"files/1.tgz").Expect(t, 2, "listed@1.0.0")
	expectRan(t, p, "")
	fetch := "curl -sf " + w.registry.URL() + "files/2.tgz"
	fend(t, p, fetch).Expect(t, 0, "not audited: cannot tell which package").Prints(t, "?")
	p.Write(t, harness.Files{".fend.toml": "[audit]\nlevel = \"strict\"\n"})
	fend(t, p, fetch).Expect(t, 2, "audit.level is strict")
}
