//go:build linux

// Package selftest tests `fend selftest`: that it passes, that it fails without each
// guard, and that it keeps away from what is the user's.
package selftest

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/selftest"
)

const probeCount = 21

func TestMain(m *testing.M) { harness.Main(m) }

// newUser returns the home folder of a user whose temporary folder is its own.
func newUser(t *testing.T) (home harness.Folder, temp string) {
	t.Helper()
	user := harness.NewUser(t, harness.Process)
	temp = filepath.Join(user.Dir, "tmp")
	harness.Check(t, os.Mkdir(temp, 0o755))
	return user.In(user.Home).With("TMPDIR=" + temp), temp
}

// files lists what is below dir, but for folders.
func files(t *testing.T, dir string) string {
	t.Helper()
	var names []string
	harness.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	}))
	return strings.Join(names, " ")
}

// processes lists those that have dir in their arguments or their environment.
func processes(dir string) (found []string) {
	entries, _ := filepath.Glob("/proc/[0-9]*")
	for _, entry := range entries {
		args, _ := os.ReadFile(entry + "/cmdline")
		env, _ := os.ReadFile(entry + "/environ")
		if strings.Contains(string(args)+string(env), dir+"/fend-selftest-") {
			found = append(found, strings.ReplaceAll(string(args), "\x00", " "))
		}
	}
	return found
}

func expectNothingLeft(t *testing.T, temp string) {
	t.Helper()
	left, err := os.ReadDir(temp)
	harness.Check(t, err)
	harness.Equal(t, "temporary folders", len(left), 0)
	harness.Equal(t, "processes", fmt.Sprint(processes(temp)), "[]")
}

func TestTheBoundaryHoldsAndNothingOfTheUsersIsTouched(t *testing.T) {
	t.Parallel()
	home, temp := newUser(t)
	cache := ownCache(t)
	// Were the user's policy in force, two probes would get through. Were their npm
	// configuration read, fend would refuse it.
	home.Write(t, harness.Files{".fend/config.toml": "[host]\nisolation = \"process\"\n[runtime]\nnode = \">=18\"\n[network]\ninstall = \"allow\"\n", ".npmrc/unreadable": ""})
	before := files(t, home.Path)

	out := home.With("FEND_CACHE="+cache, "FEND_ISOLATION=").Run(t, "selftest").Expect(t, 0, "installing 21 harmless probes").Stdout
	harness.Equal(t, "rows that held", strings.Count(out, "  held  "), probeCount)
	harness.Contains(t, out, "Read a key in the home folder", "The boundary held against all 21 probes on the process driver.")
	harness.Equal(t, "the user's files", files(t, home.Path), before)
	harness.Equal(t, "the user's tarball cache", files(t, cache+"/tarballs"), "format")
	expectNothingLeft(t, temp)
}

type report struct {
	Held bool
	selftest.Report
}

func decode(t *testing.T, result harness.Result) (r report) {
	t.Helper()
	harness.Check(t, json.Unmarshal([]byte(result.Stdout), &r))
	harness.Equal(t, "probes", len(r.Probes), probeCount)
	return r
}

// A sandbox that runs no script stops every probe, and proves nothing.
func TestProbesThatDidNotRunAreNoPass(t *testing.T) {
	t.Parallel()
	home, _ := newUser(t)
	home.Write(t, harness.Files{"fend": "#!/bin/sh\nnpm_config_ignore_scripts=true exec " + harness.Bin + "/fend \"$@\"\n"})
	cmd := home.Command(harness.Bin+"/fend-helper", "selftest", "-json", "-quiet", "-fend="+home.Join("fend"))
	result := harness.Start(t, cmd).Wait(t).Expect(t, 125)
	harness.Equal(t, "stderr", result.Stderr, "")
	r := decode(t, result)
	harness.Equal(t, "held", r.Held, false)
	harness.Equal(t, "driver", r.Driver, "process")
	for _, probe := range r.Probes {
		if strings.HasSuffix(probe.Name, "-leak") {
			continue // these need no install script
		}
		harness.Equal(t, probe.Name, string(probe.Verdict)+": "+probe.Evidence, "not tested: its script did not run")
	}
}

func TestEndingItLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		home, temp := newUser(t)
		job := home.Start(t, "selftest")
		harness.Eventually(t, "a sandbox runs", func() bool { return job.Ended() || strings.Contains(fmt.Sprint(processes(temp)), "fend-agent") })
		job.Signal(t, sig)
		result := job.Wait(t).Expect(t, 128+int(sig))
		harness.Equal(t, "stdout", result.Stdout, "")
		if sig == syscall.SIGINT {
			expectNothingLeft(t, temp)
		}
		harness.Eventually(t, "its helper and sandbox are gone", func() bool { return processes(temp) == nil })
	}
}

func TestWhatCannotBeTestedSaysWhy(t *testing.T) {
	t.Parallel()
	home, temp := newUser(t)
	home.Run(t, "selftest", "--isolation", "jail").Expect(t, 125, `unknown isolation "jail"`, "hint: use auto, vm or process")
	home.Run(t, "selftest", "now").Expect(t, 125, `does not take "now"`)
	home.With("TMPDIR=/absent").Run(t, "selftest").Expect(t, 125, "make a temporary folder", "hint: set TMPDIR")
	// With no QEMU on the PATH, the flag's driver cannot run, and no other is taken.
	result := home.With("PATH=/absent").Run(t, "-q", "selftest", "--json", "--isolation", "vm").Expect(t, 125, "nothing was tested", "qemu")
	harness.Equal(t, "stdout", result.Stdout, "")
	expectNothingLeft(t, temp)
}
