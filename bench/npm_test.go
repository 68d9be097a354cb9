//go:build linux

package bench

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/bench/report"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

var npmCI = []string{"ci", "--no-audit", "--no-fund"}

// An app is testdata/app twice over: installed with fend, and without.
type app struct {
	fended, bare harness.Folder
	registry     *mocknet.Registry
	osv          *osvtest.Server
	// files is how many an install leaves in node_modules.
	files int
}

func installApp(t *testing.T) app {
	t.Helper()
	need(t, "node", "npm")
	source := harness.Folder{Path: fetched(t, "app")}
	user := mocknet.NewUser(t, harness.Process)
	a := app{registry: mocknet.NewRegistry(t), osv: osvtest.Start(t), files: countFiles(t, source)}
	a.registry.Adopt(t, user)
	// fend turns off npm's look for a newer npm, and so does the baseline.
	user.Env = append(user.Env, "FEND_OSV_URL="+a.osv.URL, "npm_config_update_notifier=false")
	script, err := os.ReadFile(filepath.Join(harness.Repo, "bench/testdata/app/require.js"))
	harness.Check(t, err)
	files := harness.Files{
		"package.json": source.Read(t, "package.json"), "require.js": string(script),
		"package-lock.json": serveLocked(t, a.registry, source.Read(t, "package-lock.json")),
	}
	a.fended, a.bare = user.Project(t, "fended", files), user.Project(t, "bare", files)
	makeOrdinary(t, user)

	a.fended.Must(t, append([]string{"npm"}, npmCI...)...)
	// A cafile in the machine's own npmrc would replace the mock's CA.
	timed(t, a.bare.With("npm_config_cafile="+filepath.Join(user.Home, "mocknet-ca.pem")).Command("npm", npmCI...))
	// Loading the mock's CA would slow the baseline's Node, which needs it no more.
	a.bare = a.bare.With("NODE_EXTRA_CA_CERTS=")
	const versions = "node --version && npm --version"
	a.bare.Host(t, versions).Prints(t, a.fended.Must(t, "sh", "-c", versions))
	return a
}

// serveLocked has the registry serve a lockfile's tarballs from the npm cache that
// run.sh filled, and returns the lockfile with their addresses.
func serveLocked(t *testing.T, registry *mocknet.Registry, lockfile string) string {
	t.Helper()
	var lock struct {
		Version  int                       `json:"lockfileVersion"`
		Packages map[string]map[string]any `json:"packages"`
	}
	harness.Check(t, json.Unmarshal([]byte(lockfile), &lock))
	served := map[string]bool{}
	for place, entry := range lock.Packages {
		if place == "" {
			continue
		}
		name := place[strings.LastIndex(place, "node_modules/")+len("node_modules/"):]
		if aliased, ok := entry["name"].(string); ok {
			name = aliased
		}
		tarball := fmt.Sprintf("%s/-/%s-%s.tgz", name, path.Base(name), entry["version"])
		entry["resolved"] = registry.URL() + tarball
		sum, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(fmt.Sprint(entry["integrity"]), "sha512-"))
		harness.Check(t, err)
		digest := hex.EncodeToString(sum)
		cached := filepath.Join(*kept, "npm/_cacache/content-v2/sha512", digest[:2], digest[2:4], digest[4:])
		if !served[tarball] {
			registry.Handle("/"+tarball, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, cached) })
		}
		served[tarball] = true
	}
	text, err := json.Marshal(lock)
	harness.Check(t, err)
	return string(text)
}

func countFiles(t *testing.T, project harness.Folder) (count int) {
	t.Helper()
	harness.Check(t, filepath.WalkDir(project.Join("node_modules"), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			count++
		}
		return err
	}))
	return count
}

func cleanInstall(t *testing.T) {
	a := installApp(t)
	requests := len(a.registry.Requests())
	install := func(project harness.Folder, program string, args ...string) float64 {
		// npm ci removes the last install, which is part of its work.
		project.Host(t, "touch node_modules/express/stale").Expect(t, 0)
		settle()
		seconds := running(t, project, program, append(args, npmCI...)...)()
		harness.Equal(t, "files installed", countFiles(t, project), a.files)
		harness.Equal(t, "requests to the registry", len(a.registry.Requests()), requests)
		return seconds
	}
	audited := func() float64 {
		asked := len(a.osv.Asked())
		seconds := install(a.fended, "fend", "npm")
		harness.Equal(t, "the install was audited", len(a.osv.Asked()) > asked, true)
		return seconds
	}
	compare(t, report.Comparison{Work: fmt.Sprintf("`npm ci` of %s files, caches warm", thousands(a.files)), Baseline: "Bare `npm ci`", Target: report.AtMost(1.25)},
		5, audited, func() float64 { return install(a.bare, "npm") })
}

func requireTree(t *testing.T) {
	a := installApp(t)
	_, loaded := timed(t, a.bare.Command("node", "require.js"))
	load := func(project harness.Folder, program string, args ...string) sampler {
		return func() float64 {
			seconds, output := timed(t, project.Command(program, args...))
			harness.Equal(t, "files loaded", output, loaded)
			return seconds
		}
	}
	compare(t, report.Comparison{Work: "`require()` of " + strings.TrimSpace(loaded) + " files", Baseline: "Bare Node", Target: report.AtMost(1.25)},
		15, load(a.fended, "fend", "node", "require.js"), load(a.bare, "node", "require.js"))
}

// thousands writes a count with commas.
func thousands(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}
