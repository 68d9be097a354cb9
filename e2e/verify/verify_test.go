//go:build linux

// Package verify tests the program of `make verify-macos`.
package verify

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"sync"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var build = sync.OnceValues(func() (string, error) {
	program := filepath.Join(harness.Bin, "verifymacos")
	return program, harness.BuildProgram(program, "./tools/verifymacos", runtime.GOARCH, "")
})

// verify also checks that the run leaves nothing, and has not touched the user's own fend.
func verify(t *testing.T, f harness.Folder, args ...string) harness.Result {
	t.Helper()
	program, err := build()
	harness.Check(t, err)
	temporary := filepath.Join(f.Dir, "tmp")
	harness.Check(t, os.Mkdir(temporary, 0o700))
	result := harness.Start(t, f.With("TMPDIR="+temporary).Command(program, args...)).Wait(t)
	if left, _ := os.ReadDir(temporary); len(left) > 0 || f.In(f.FendHome).Exists(".") {
		t.Errorf("it has left %v, or made the user's FEND_HOME", left)
	}
	return result
}

func reports(t *testing.T, result harness.Result, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !regexp.MustCompile("(?m)^" + line).MatchString(result.Stdout) {
			t.Errorf("no line %q in %v", line, result)
		}
	}
}

func TestPortableStepsPassAndTheOthersSayWhyNot(t *testing.T) {
	harness.EachDriverAndMac(t, func(t *testing.T, driver harness.Driver) {
		// The packages have a suite of their own.
		chosen := "doctor|layers|edits|guard|undo|locks|download|blocked|dev server|terminal|keychain|killed|launchd"
		if os.Getenv("FEND_TEST_ALL") != "" && !driver.VM() {
			chosen += "|warm|sqlite|node_modules|sources|pause|selftest"
		}
		user := harness.NewUser(t, driver)
		result := verify(t, user.In(user.Dir), "-bin", harness.Bin, "-files", "200", "-run", chosen).Expect(t, 0)
		reports(t, result, "ok +guard", "ok +terminal", "ok +cleanup", "skipped +launchd .* only a Mac has launchd", `Downloading 1 MiB +\d`, `\d+ passed, 0 failed`)
	})
}

func TestAFendThatProtectsNothingFailsAndTheReportNamesNothingPrivate(t *testing.T) {
	user := harness.NewUser(t, harness.Process)
	programs := user.In(filepath.Join(user.Home, "Acme Corp"))
	programs.Write(t, harness.Files{"fend": `#!/bin/sh
case $1 in
version | setup | stop | daemon) ;;
status) echo '{"helper": {"pid": 2}}' ;;
doctor) echo "at $0 in $PWD, with $FEND_CACHE, as $(id -un) on $(uname -n), through proxy.acme.example.test"; exit 1 ;;
*) exec "$@" ;;
esac`})
	result := verify(t, programs.With("HTTPS_PROXY=http://proxy.acme.example.test:3128"), "-bin", ".", "-run", "doctor|guard|edits").Expect(t, 1)
	reports(t, result, "FAILED +doctor", "ok +host edits", "FAILED +guard .* has reached the host", `\d+ passed, 2 failed`,
		" +at <bin>/fend in <scratch>/project, with <cache>, as <user> on <host>, through <host>$")
	harness.Lacks(t, result.Stdout, user.Dir, "Acme", "acme", harness.Cache)
}
