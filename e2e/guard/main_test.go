//go:build linux

// Package guard_test shows the host's half of the guard on the project folder:
// git, what its configuration and symlinks lead to, installs, the reports with
// their remedies, and the scratch workspace.
package guard_test

import (
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// oneVM is held by the test that has one: emulation takes all the CPU there is.
var oneVM sync.Mutex

func newUser(t *testing.T, driver harness.Driver) *harness.User {
	t.Helper()
	if driver.VM() {
		oneVM.Lock()
		t.Cleanup(oneVM.Unlock)
	}
	u := harness.NewUser(t, driver)
	u.Env = append(u.Env, "GIT_CONFIG_NOSYSTEM=1")
	u.In(u.Home).Write(t, harness.Files{
		".gitconfig": "[user]\nname = Ada\nemail = ada@example.test\n[init]\ndefaultBranch = main\n",
		".npmrc":     "registry=https://registry.example.test/\naudit=false\nfund=false\nupdate-notifier=false\n",
	})
	return u
}

// repository returns a new user's project, with its files in one commit.
func repository(t *testing.T, driver harness.Driver, files harness.Files) harness.Folder {
	t.Helper()
	p := newUser(t, driver).Project(t, "shop", files)
	host(t, p, "git init -q && git add -A && git commit -qm first")
	return p
}

// host runs a script that must succeed, and returns its output.
func host(t *testing.T, f harness.Folder, script string) string {
	t.Helper()
	return f.Host(t, "set -e; "+script).Expect(t, 0).Stdout
}

// remedy returns the command that fend's hint gives.
func remedy(t *testing.T, r harness.Result) string {
	t.Helper()
	found := regexp.MustCompile("(?m)^hint: .*?`(fend [^`]*)`").FindStringSubmatch(r.Stderr)
	if found == nil {
		t.Fatalf("no remedy in %v", r)
	}
	return found[1]
}

func equal(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func lacks(t *testing.T, r harness.Result, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stdout+r.Stderr, text) {
			t.Errorf("did not want %q, got %v", text, r)
		}
	}
}

func absent(t *testing.T, f harness.Folder, names ...string) {
	t.Helper()
	for _, name := range names {
		if f.Exists(name) {
			t.Errorf("%s exists", f.Join(name))
		}
	}
}

// isHeld shows that a script's write to path reaches the host only once it is applied.
func isHeld(t *testing.T, f harness.Folder, path string) {
	t.Helper()
	written := func() bool { return f.Exists(path) && strings.Contains(f.Read(t, path), "# written") }
	if held := f.Run(t, "sh", "-c", `echo "# written" >>`+path).Expect(t, 0, "fend: held back "); written() {
		t.Fatalf("%s was written: %v", path, held)
	}
	if f.Must(t, "changes", "apply", "-y"); !written() {
		t.Errorf("%s was not applied", path)
	}
}
