//go:build linux

// Package vetting_test shows that installs are audited before any script runs,
// with the real package managers, a mock registry and a mock OSV.
package vetting_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

type manager struct {
	// pin is the project's packageManager.
	pin string
	// frozen installs from the lockfile, and dlx runs a package.
	frozen, dlx string
}

var managers = map[string]manager{
	"npm":   {"", "npm ci", "npx --yes"},
	"pnpm":  {harness.Pins["pnpm"], "pnpm install --frozen-lockfile", "pnpm dlx"},
	"yarn":  {harness.Pins["yarn"], "yarn install --frozen-lockfile", ""},
	"berry": {harness.Pins["berry"], "yarn install --immutable", "yarn dlx"},
	"bun":   {harness.Pins["bun"], "bun install --frozen-lockfile", "bunx"},
}

func (m manager) program() string { return strings.Fields(m.frozen)[0] }

func TestMain(m *testing.M) {
	var pins []string
	for _, manager := range managers {
		if manager.pin != "" {
			pins = append(pins, manager.pin)
		}
	}
	harness.Main(m, pins...)
}

// A world is a user with a registry of harmless fixtures, some of which OSV lists.
type world struct {
	*harness.User
	registry *mocknet.Registry
	osv      *osvtest.Server
}

// newWorld's packages each note in the project, as ran.log, that their code has run.
func newWorld(t *testing.T) world {
	t.Helper()
	w := world{User: mocknet.NewUser(t, harness.Process), registry: mocknet.NewRegistry(t)}
	w.osv = osvtest.Start(t,
		osvtest.Malware("MAL-2026-1", "listed", "1.0.0"),
		osvtest.Vulnerability("GHSA-crit-crit-crit", "critical", "2.0.0", "CRITICAL"),
		osvtest.Vulnerability("GHSA-high-high-high", "high", "2.0.0", "HIGH"))
	w.Env = append(w.Env, "FEND_OSV_URL="+w.osv.URL)
	w.registry.Adopt(t, w.User)
	for name, dependencies := range map[string]string{"clean": "", "listed": "", "critical": "", "high": "", "carrier": `"listed": "1.0.0"`} {
		w.registry.Publish(t, harness.Files{
			"package.json": fmt.Sprintf(`{"name": %q, "version": "1.0.0", "bin": {%[1]q: "note"}, "scripts": {"postinstall": "sh ./note"},
				"dependencies": {%s}}`, name, dependencies),
			// Yarn 2 and later gives every bin to Node, for which this is a comment.
			"note": "#!/bin/sh\n':' //; echo " + name + " >>/workspace/ran.log\n",
		})
	}
	return w
}

// project lets dependencies run their scripts, under every manager.
func (w world) project(t *testing.T, m manager, dependencies string, files harness.Files) harness.Folder {
	t.Helper()
	p := w.Project(t, "shop", harness.Files{".yarnrc.yml": "enableScripts: true\nnpmMinimalAgeGate: 0\nnodeLinker: node-modules\n", "ran.log": ""})
	p.Write(t, files)
	setDependencies(t, p, m, dependencies)
	// An install's writes are held, unless they are in a dependency folder. This one is never reinstalled.
	p.Host(t, "mkdir -p notes/node_modules; mv ran.log notes/node_modules; ln -s notes/node_modules/ran.log").Expect(t, 0)
	return p
}

func setDependencies(t *testing.T, p harness.Folder, m manager, dependencies string) {
	t.Helper()
	pin := ""
	if m.pin != "" {
		pin = fmt.Sprintf(`"packageManager": %q,`, m.pin)
	}
	p.Write(t, harness.Files{"package.json": fmt.Sprintf(`{"name": "shop", "version": "1.0.0", %s "trustedDependencies": ["clean", "listed", "carrier"],
		"pnpm": {"onlyBuiltDependencies": ["clean", "listed", "carrier"]},
		"scripts": {"postinstall": "echo shop >>ran.log"}, "dependencies": {%s}}`, pin, dependencies)})
}

// expectRan checks which scripts have run since it was last called.
func expectRan(t *testing.T, p harness.Folder, want string) {
	t.Helper()
	p.Host(t, "sort ran.log | xargs; : >ran.log").Prints(t, want+"\n")
}

func fend(t *testing.T, p harness.Folder, line string) harness.Result {
	t.Helper()
	return p.Run(t, strings.Fields(line)...)
}
