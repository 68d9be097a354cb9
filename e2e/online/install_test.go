//go:build linux

// Package online_test installs real packages from the user's own registry.
package online_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestMain(m *testing.M) { harness.MainOnline(m) }

// newUser reaches the registry as whoever runs the tests does, without their tokens.
func newUser(t *testing.T, driver harness.Driver) *harness.User {
	t.Helper()
	user := harness.NewUser(t, driver)
	for name := range strings.FieldsSeq("HTTPS_PROXY https_proxy HTTP_PROXY http_proxy NO_PROXY no_proxy SSL_CERT_FILE NODE_EXTRA_CA_CERTS") {
		if value, ok := os.LookupEnv(name); ok {
			user.Env = append(user.Env, name+"="+value)
		}
	}
	own := user.In(user.Dir).With("HOME=" + os.Getenv("HOME"))
	registry := own.Host(t, "npm config get registry").Expect(t, 0).Stdout
	user.In(user.Home).Write(t, harness.Files{".npmrc": "audit=false\nfund=false\nupdate-notifier=false\nregistry=" + registry})
	// Real packages get the registry and nothing else, not even what the built-in rules allow.
	user.In(user.FendHome).Write(t, harness.Files{"config.toml": "network.mode = \"deny\"\n"})
	return user
}

func TestTheDemoFindsTheCanaryOnlyWithoutFend(t *testing.T) {
	t.Parallel()
	user := newUser(t, harness.Process)
	demo := user.In(user.Dir).With("FEND_PROGRAM="+filepath.Join(harness.Bin, "fend")).
		Host(t, filepath.Join(harness.Repo, "examples", "demo.sh")).Expect(t, 0)
	bare, sandboxed, _ := strings.Cut(demo.Stdout, "== fend npm install")
	if !strings.Contains(bare, "found the canary") || !strings.Contains(sandboxed, "found nothing") || strings.Contains(sandboxed, "FOUND") {
		t.Error(demo)
	}
}

func TestExpressInstallsInAVM(t *testing.T) {
	t.Parallel()
	user := newUser(t, harness.QEMU)
	p := user.Project(t, "shop", harness.Files{"package.json": `{"dependencies": {"express": "4.21.2"}}`})
	// Resolving takes an emulated Node most of a minute, and shows nothing that fetching does not.
	p.Host(t, "npm install --package-lock-only --ignore-scripts").Expect(t, 0)

	p.Must(t, "--isolation", "vm", "npm", "install")
	if !p.Exists("node_modules/express/index.js") {
		t.Fatal("express is not on the host")
	}
	p.Run(t, "--isolation", "vm", "node", "-p", "typeof require('express')").Prints(t, "function\n")
	if inside := p.Must(t, "uname", "-r"); inside == p.Host(t, "uname -r").Stdout {
		t.Errorf("the guest runs the host's kernel, %s", inside)
	}
}

func TestPnpmLinksAndReusesItsStore(t *testing.T) {
	t.Parallel()
	p := newUser(t, harness.Process).Project(t, "shop", harness.Files{"package.json": `{"dependencies": {"is-odd": "3.0.1"}}`})
	pnpm := []string{"npx", "--yes", "pnpm@9", "install", "--reporter=append-only"}
	p.Must(t, pnpm...)
	p.Run(t, "node", "-p", "require('is-odd')(3)").Prints(t, "true\n")
	p.Must(t, "rm", "-rf", "node_modules")
	if again := p.Must(t, pnpm...); !strings.Contains(again, "reused 2, downloaded 0") {
		t.Errorf("the second install did not reuse the store:\n%s", again)
	}
	p.Host(t, `node -p "require('is-odd')(3)"`).Prints(t, "true\n")
}
