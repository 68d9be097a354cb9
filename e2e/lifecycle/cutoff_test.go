//go:build linux

package lifecycle

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestStopSendsSIGTERMAndWaits(t *testing.T) {
	p := newProject(t)
	start := func(trap string) *harness.Job {
		return p.Start(t, "sh", "-c", "trap '"+trap+"' TERM; echo serving; while :; do sleep 0.05; done").Await(t, "serving")
	}
	for name, stop := range map[string]func(){
		"stop":        func() { p.Must(t, "stop") },
		"clean":       func() { p.Must(t, "clean") },
		"daemon stop": func() { p.Must(t, "daemon", "stop") },
		"SIGTERM": func() {
			helper := p.Status(t).Helper.PID
			signal(t, helper, syscall.SIGTERM)
			awaitEnd(t, helper)
		},
	} {
		server := start("sleep 0.1; echo " + name + " >saved; exit 0")
		stop()
		harness.Equal(t, "what the command saved", p.Read(t, "saved"), name+"\n")
		server.Wait(t).Expect(t, 125, "was stopped")
	}
	deaf := start("")
	p.Must(t, "stop")
	deaf.Wait(t).Expect(t, 125, "was stopped")
}

// pins has a packageManager for each program, and yarn's for each layout.
var pins = map[string]string{
	"npm": "", "pnpm": harness.Pins["pnpm"], "yarn": harness.Pins["yarn"],
	"berry": harness.Pins["berry"], "pnp": harness.Pins["berry"], "bun": harness.Pins["bun"],
}

// An installer has a package whose script waits while the project has a file "hold".
type installer struct {
	harness.Folder
	program string
}

func newInstaller(t *testing.T, driver harness.Driver, manager string) installer {
	t.Helper()
	user, registry := mocknet.NewUser(t, driver), mocknet.NewRegistry(t)
	registry.Adopt(t, user)
	registry.Publish(t, harness.Files{
		"package.json": `{"name": "slow", "version": "1.0.0", "scripts": {"postinstall": "sh ./build"}}`,
		"build":        `touch begun; while ls /workspace | grep -qx hold; do sleep 0.05; done; echo 'exports.built = 1' >built.js`,
		"index.js":     `require("./built"); require("./lib/part"); console.log("whole")`, "lib/part.js": "",
	})
	program, pin, linker := "npm", "", "node-modules"
	if pins[manager] != "" {
		program, _, _ = strings.Cut(pins[manager], "@")
		pin = fmt.Sprintf(`"packageManager": %q,`, pins[manager])
	}
	if manager == "pnp" {
		linker = "pnp"
	}
	return installer{user.Project(t, "app", harness.Files{
		"package.json": `{"name": "app", ` + pin + ` "dependencies": {"slow": "1.0.0"}, "scripts": {"check": "node -r slow -e 0", "setup": "npm install"},
			"trustedDependencies": ["slow"], "pnpm": {"onlyBuiltDependencies": ["slow"]}}`,
		".yarnrc.yml": "enableScripts: true\nnpmMinimalAgeGate: 0\nnodeLinker: " + linker + "\n",
	}), program}
}

// begin returns an install that is in the package's script. The package lacks a file, as if it were still being unpacked.
func (p installer) begin(t *testing.T, args ...string) *harness.Job {
	t.Helper()
	p.Write(t, harness.Files{"hold": ""})
	harness.Check(t, os.RemoveAll(p.Join("node_modules")))
	job := p.Start(t, args...)
	var begun []string
	harness.Eventually(t, "the script has begun", func() bool {
		p.Run(t, "true") // which gives the host a copy of what there is so far
		for _, pattern := range []string{"node_modules/slow/begun", ".yarn/unplugged/*/node_modules/slow/begun"} {
			found, _ := filepath.Glob(p.Join(pattern))
			begun = append(begun, found...)
		}
		return len(begun) > 0 || job.Ended()
	})
	if job.Ended() {
		t.Fatal(job.Wait(t))
	}
	harness.Check(t, os.Remove(filepath.Join(filepath.Dir(begun[0]), "lib/part.js")))
	p.Must(t, "true")
	return job
}

func (p installer) expectRepair(t *testing.T) {
	t.Helper()
	harness.Check(t, os.Remove(p.Join("hold")))
	if got := p.Run(t, "true").Expect(t, 0, "install` was cut off"); strings.Count(got.Stderr, "cut off") != 1 {
		t.Error(got)
	}
	p.Run(t, p.program, "install").Expect(t, 0, "were removed before this install")
	check := p.Run(t, p.program, "run", "check").Expect(t, 0)
	harness.Contains(t, check.Stdout, "whole")
	harness.Lacks(t, check.Stderr, "cut off")
}

func (p installer) killSandbox(t *testing.T) { signal(t, p.Sandbox(t).PID, syscall.SIGKILL) }

func TestEachManagerRepairsAnInstallThatWasCutOff(t *testing.T) {
	repairs := func(t *testing.T, driver harness.Driver, manager string) {
		t.Parallel()
		p := newInstaller(t, driver, manager)
		job := p.begin(t, p.program, "install")
		p.killSandbox(t)
		job.Wait(t).Expect(t, 125)
		p.expectRepair(t)
	}
	for manager := range pins {
		t.Run(manager, func(t *testing.T) { repairs(t, harness.Process, manager) })
	}
	t.Run("maclike", func(t *testing.T) {
		harness.Slow(t)
		repairs(t, harness.MacLike, "npm")
	})
}

func TestEachWayOfCuttingOffAnInstallIsNoticed(t *testing.T) {
	t.Parallel()
	// bun is the quickest, and undoes nothing when it is told to end.
	p := newInstaller(t, harness.Process, "bun")
	for name, cutOff := range map[string]func(*harness.Job){
		"stop":   func(*harness.Job) { p.Must(t, "stop") },
		"Ctrl-C": func(job *harness.Job) { job.Signal(t, syscall.SIGINT) },
		"the client is killed": func(job *harness.Job) {
			job.Signal(t, syscall.SIGKILL)
			harness.Eventually(t, "the install has ended", func() bool { return strings.HasSuffix(p.Must(t, "status"), " 0\n") })
		},
		"the helper is killed": func(*harness.Job) { signal(t, p.Status(t).Helper.PID, syscall.SIGKILL) },
		"clean":                func(*harness.Job) { p.Must(t, "clean") },
	} {
		t.Log(name)
		job := p.begin(t, "bun", "install")
		harness.Lacks(t, p.Run(t, "true").Stderr, "cut off")
		cutOff(job)
		job.Wait(t)
		p.expectRepair(t)
	}
}

func TestANestedInstallThatWasCutOffPassesForWholeOnlyWithoutItsRecord(t *testing.T) {
	t.Parallel()
	p := newInstaller(t, harness.Process, "npm")
	cutOff := func() {
		job := p.begin(t, "npm", "run", "setup")
		p.killSandbox(t)
		job.Wait(t).Expect(t, 125)
	}
	cutOff()
	p.expectRepair(t)

	cutOff()
	p.Host(t, "rm hold "+stateDir(p.Folder)+"/install-*.json").Expect(t, 0)
	harness.Contains(t, p.Must(t, "npm", "install"), "up to date")
	p.Run(t, "node", "-r", "slow", "-e", "0").Expect(t, 1, "Cannot find module")
}

func TestAnInstallThatWasCutOffBeforeAnyChangeIsForgotten(t *testing.T) {
	p := newProject(t)
	p.Write(t, harness.Files{"npm": "#!/bin/sh\necho waiting; sleep 1000"})
	job := p.Start(t, "./npm", "install").Await(t, "waiting")
	harness.Contains(t, p.Host(t, "ls "+stateDir(p)).Stdout, "install-")
	job.Signal(t, syscall.SIGINT)
	job.Wait(t)
	harness.Equal(t, "what fend says", p.Run(t, "true").Stderr, "")
	harness.Lacks(t, p.Host(t, "ls "+stateDir(p)).Stdout, "install-")
}

func TestPartialPackagesDoNotLeaveAScratchWorkspace(t *testing.T) {
	t.Parallel()
	user := harness.NewUser(t, harness.Process)
	code := user.In(user.Home + "/code")
	code.Write(t, harness.Files{"notes": ""})
	const scaffold = `mkdir -p $0/node_modules/p; cd $0; echo "touch node_modules/p/f; $1" >install; ln -s /bin/bash npm; ./npm install; rm npm`
	code.Must(t, "sh", "-c", scaffold, "whole", "true")
	code.Must(t, "sh", "-c", scaffold, "cut", "kill -9 $$")
	code.Host(t, "ls -d */install */node_modules/p").Prints(t, "cut/install\nwhole/install\nwhole/node_modules/p\n")
}
