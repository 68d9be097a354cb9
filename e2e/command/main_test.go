//go:build linux

// Package command_test shows that a command in the sandbox behaves like the bare
// command, and sees nothing of the host but its project.
package command_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A check runs in a project whose sandbox is up, and is shared with the others.
type check struct {
	name string
	run  func(*testing.T, harness.Folder)
	// core checks run in a VM too.
	core bool
}

func runChecks(checks []check) func(*testing.T, harness.Driver) {
	return func(t *testing.T, driver harness.Driver) {
		project := harness.NewUser(t, driver).Project(t, "shop", nil)
		project.Must(t, "true")
		for _, check := range checks {
			if check.core || driver == harness.Process {
				t.Run(check.name, func(t *testing.T) { check.run(t, project) })
			}
		}
	}
}

func TestCommands(t *testing.T) {
	harness.EachDriverAlways(t, runChecks(slices.Concat(processChecks, inputChecks, terminalChecks, boundaryChecks)))
}

var ticks atomic.Int32

// ticker returns a script that says "started", and then holds a lock on a file
// for as long as any of its processes lives. Commands cannot see each other's
// processes, so the lock is how a test sees them.
func ticker(script string) (line, lock string) {
	lock = fmt.Sprint("/tmp/lock", ticks.Add(1))
	return fmt.Sprintf("exec 9>%s; flock 9; echo start''ed; %s", lock, script), lock
}

func locked(t *testing.T, project harness.Folder, lock string) bool {
	t.Helper()
	return project.Run(t, "flock", "-n", lock, "true").Status != 0
}

func awaitGone(t *testing.T, project harness.Folder, lock string) {
	t.Helper()
	harness.Eventually(t, "the command's processes are gone", func() bool { return !locked(t, project, lock) })
}

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }
