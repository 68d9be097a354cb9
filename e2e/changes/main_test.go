//go:build linux

// Package changes_test shows held changes and undo, as a user meets them.
package changes_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/files/history/historytest"
)

func TestMain(m *testing.M) { harness.Main(m) }

// project returns a new user's repository, with its files in one commit.
func project(t *testing.T, driver harness.Driver, files harness.Files) harness.Folder {
	t.Helper()
	u := harness.NewUser(t, driver)
	u.Env = append(u.Env, "GIT_CONFIG_NOSYSTEM=1")
	u.In(u.Home).Write(t, harness.Files{
		".gitconfig": "[user]\nname = Ada\nemail = ada@example.test\n[init]\ndefaultBranch = main\n",
		".npmrc":     "registry=https://registry.example.test/\naudit=false\nfund=false\nupdate-notifier=false\n",
	})
	p := u.Project(t, "shop", files)
	host(t, p, "git init -q && git add -A && git commit -qm first")
	return p
}

// host runs a script that must succeed, and returns its output.
func host(t *testing.T, f harness.Folder, script string) string {
	t.Helper()
	return f.Host(t, "set -e; "+script).Expect(t, 0).Stdout
}

// asInstall runs a shell script under an install's rules, without the cost of npm.
func asInstall(t *testing.T, p harness.Folder, script string) harness.Result {
	t.Helper()
	p.Write(t, harness.Files{"node_modules/.script/npm": "#!/bin/sh -e\n" + script})
	return p.Run(t, "node_modules/.script/npm", "install")
}

type changeSet struct {
	ID, Time, Command string
	Files             []struct{ Path, Change, State, Reason string }
}

func changes(t *testing.T, p harness.Folder) (sets []changeSet) {
	t.Helper()
	for line := range strings.Lines(p.Must(t, "changes", "--json")) {
		sets = append(sets, changeSet{})
		harness.Check(t, json.Unmarshal([]byte(line), &sets[len(sets)-1]))
	}
	return sets
}

// inState lists the newest command's files that are in that state.
func inState(t *testing.T, p harness.Folder, state string) string {
	t.Helper()
	var paths []string
	for _, file := range changes(t, p)[0].Files {
		if file.State == state {
			paths = append(paths, fmt.Sprint(file.Change, ":", file.Path))
		}
	}
	return strings.Join(paths, " ")
}

func treeIs(t *testing.T, p harness.Folder, when, want string) {
	t.Helper()
	if difference := historytest.Difference(want, historytest.Describe(p.Path)); difference != "" {
		t.Fatalf("%s:\n%s", when, difference)
	}
}

// TestTheCore has all that runs in a VM too, so that one boot serves.
func TestTheCore(t *testing.T) {
	t.Parallel()
	harness.EachDriverAndMac(t, func(t *testing.T, driver harness.Driver) {
		p := project(t, driver, harness.Files{
			".gitignore": "node_modules\n.env\ndist\n*.log\n", "src/index.js": "mine\n", "eslint.config.js": "mine\n", ".github/workflows/ci.yml": "one\n",
		})
		t.Run("a vandal's install", func(t *testing.T) { aVandalLeavesEveryFileAsItWas(t, p) })
		t.Run("a checkout", func(t *testing.T) { aCheckoutLands(t, p) })
		t.Run("another letter case", func(t *testing.T) { aRenameToAnotherCaseIsUndone(t, p) })
		t.Run("random changes", func(t *testing.T) { randomChangesAreUndone(t, p) })
		t.Run("a killed client", func(t *testing.T) { aKillLosesNothing(t, p, func(job *harness.Job) int { return job.Cmd.Process.Pid }) })
		t.Run("a killed sandbox", func(t *testing.T) { aKillLosesNothing(t, p, func(*harness.Job) int { return p.Sandbox(t).PID }) })
		t.Run("a killed helper", func(t *testing.T) { aKillLosesNothing(t, p, func(*harness.Job) int { return p.Status(t).Helper.PID }) })
	})
}
