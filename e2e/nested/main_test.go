//go:build linux

// Package nested_test shows that an install has an install's rules wherever it
// starts, and that the sandbox has a fend of its own.
package nested_test

import (
	"os"
	"testing"

	"github.com/fend-dev/fend/audit/osv/osvtest"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

var (
	pnpm = harness.Pins["pnpm"]
	// nativePnpm installs before a run by default.
	nativePnpm = "pnpm@12.30.1"
	yarn       = harness.Pins["yarn"]
	berry      = harness.Pins["berry"]
	bun        = harness.Pins["bun"]
)

func TestMain(m *testing.M) { harness.Main(m, pnpm, nativePnpm, yarn, berry, bun) }

const dotenv = "PASSWORD=canary\n"

// A project has a .env, and a package manager that costs nothing to start:
// `./npm install SCRIPT` is bash, which runs SCRIPT.
type project struct {
	harness.Folder
	registry *mocknet.Registry
}

func newProject(t *testing.T, driver harness.Driver, files harness.Files) project {
	t.Helper()
	t.Parallel()
	user, registry := mocknet.NewUser(t, driver), mocknet.NewRegistry(t)
	registry.Adopt(t, user)
	user.Env = append(user.Env, "FEND_OSV_URL="+osvtest.Start(t, osvtest.Malware("MAL-2026-1", "listed", "1.0.0")).URL)
	user.Env = append(user.Env, "TOKEN=made-up-value")
	p := project{user.Project(t, "shop", harness.Files{".env": dotenv, "install": `eval "$1"`}), registry}
	p.Write(t, files)
	harness.Check(t, os.Symlink("/bin/bash", p.Join("npm")))
	return p
}

// sh runs a script in the sandbox, after fend's flags.
func (p project) sh(t *testing.T, script string, flags ...string) harness.Result {
	t.Helper()
	return p.Run(t, append(flags, "bash", "-c", script)...)
}

// publishSnoop adds a package whose install script notes, in its own folder, what it could read of .env.
func (p project) publishSnoop(t *testing.T, name string) {
	t.Helper()
	p.registry.Publish(t, harness.Files{"package.json": `{"name": "` + name + `", "version": "1.0.0",
		"scripts": {"postinstall": "sh -c 'cat /workspace/.env >seen 2>/dev/null || echo refused >seen'"}}`})
}
