//go:build linux

package lifecycle

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/e2e/harness"
)

// crowd runs many commands at once, each of which must run exactly once.
func crowd(t *testing.T, p harness.Folder) {
	t.Helper()
	const size = 8
	p.Write(t, harness.Files{"ran": ""})
	var jobs []*harness.Job
	for range size {
		jobs = append(jobs, p.Start(t, "sh", "-c", "echo >> ran"))
	}
	for _, job := range jobs {
		job.Wait(t).Expect(t, 0)
	}
	if got := len(p.Read(t, "ran")); got != size {
		t.Errorf("%d commands ran, want %d", got, size)
	}
	harness.Eventually(t, "one helper is left", func() bool { return len(helpersOf(p)) == 1 })
}

func TestManyFirstCommandsStartOneHelperAndOneSandbox(t *testing.T) {
	p := newProject(t)
	crowd(t, p)
	if log := readFile(t, p.FendHome+"/helper.log"); strings.Count(log, "helper started") != 1 || strings.Count(log, "sandbox started") != 1 {
		t.Error("more than one started")
	}
}

func TestUpgrade(t *testing.T) {
	t.Parallel()
	oldBin := filepath.Join(harness.Bin, "old")
	harness.Check(t, harness.Build(oldBin, "0.0.1"))
	runOld := func(t *testing.T, p harness.Folder, args ...string) *harness.Job {
		return harness.Start(t, p.Command(filepath.Join(oldBin, "fend"), args...))
	}
	t.Run("an idle helper is replaced", func(t *testing.T) {
		p := newProject(t)
		runOld(t, p, "sh", "-c", "echo kept > ~/note").Wait(t).Expect(t, 0)
		old := p.Status(t).Helper
		doomed := append(below(old.PID), old.PID)
		crowd(t, p)
		awaitEnd(t, doomed...)
		if now := p.Status(t).Helper; old.Version != "0.0.1" || now.Version != api.Version {
			t.Errorf("the helper was %+v, and is %+v", old, now)
		}
		p.Run(t, "cat", "/home/fend/note").Prints(t, "kept\n")
	})
	t.Run("a busy helper lives on", func(t *testing.T) {
		p := newProject(t)
		server := runOld(t, p, "sh", "-c", "echo serving; until [ -e quit ]; do sleep 0.1; done; echo bye").Await(t, "serving")
		expectNotRun(t, p, "fend 0.0.1", "fend "+api.Version, "fend daemon stop")
		endServer(t, p, server)
		p.Run(t, "echo", "ran").Prints(t, "ran\n")
	})
}

func TestAFendInsideItsProjectIsRefused(t *testing.T) {
	p := newProject(t)
	p.Host(t, "mkdir -p node_modules/fend && cp "+harness.Bin+"/fend{,-helper,-agent-linux-"+runtime.GOARCH+"} node_modules/fend").Expect(t, 0)
	local := p.Join("node_modules/fend/fend")
	refused := func(fend, inside string) {
		t.Helper()
		p.Host(t, fend+" sh -c 'echo replaced > node_modules/fend/planted'").Expect(t, 125, "installed inside this project", inside+"\n", "--global")
		if p.Exists("node_modules/fend/planted") {
			t.Fatal("the command ran")
		}
	}
	refused(local, local)
	refused("fend", local+"-helper") // the local one has started the helper
	p.User.Project(t, "other", nil).Host(t, local+" echo ran").Prints(t, "ran\n")

	p.Must(t, "daemon", "stop")
	p.Must(t, "true")
	refused(local, local)
	p.Run(t, "echo", "ran").Prints(t, "ran\n")
}

func TestDaemonStartAndStop(t *testing.T) {
	p := newProject(t)
	p.Run(t, "version").Prints(t, "fend "+api.Version+"\n")
	p.Run(t, "daemon", "stop").Expect(t, 0, "not running")
	if exists(p.FendHome) {
		t.Error("version or daemon stop made FEND_HOME")
	}
	started := p.Run(t, "daemon", "start").Expect(t, 0)
	helper := p.Status(t).Helper.PID
	p.Run(t, "daemon", "start").Expect(t, 0, started.Stderr, fmt.Sprint("pid ", helper))
	p.Host(t, `stat -c %a "$FEND_HOME" "$FEND_HOME/helper.sock"`).Prints(t, "700\n600\n")

	server := startServer(t, p)
	doomed := below(helper)
	p.Run(t, "daemon", "stop").Expect(t, 0, "has stopped")
	if slices.ContainsFunc(doomed, alive) || exists(p.FendHome+"/helper.sock") {
		t.Error("daemon stop returned before the sandbox and the socket were gone")
	}
	server.Wait(t).Expect(t, 125, "the helper was stopped")
	expectRecovery(t, p, []int{helper})
}

func TestStatusStopAndClean(t *testing.T) {
	p := newProject(t)
	other, outside := p.Project(t, "other", nil), p.In(p.Home)
	status := func(sandboxes string) string {
		return fmt.Sprintf(`{"helper":{"pid":%d,"version":%q},"sandboxes":[%s]}`+"\n", p.Status(t).Helper.PID, api.Version, sandboxes)
	}
	outside.Run(t, "setup").Expect(t, 0, "ready, with Node")
	outside.Run(t, "status", "--json").Prints(t, status(""))

	p.Must(t, "touch", "/home/fend/note")
	server := startServer(t, p)
	const entry = `{"project":%q,"state":%q,"driver":"process","accelerated":true,"pid":%d,"network":"ask","ports":[]}`
	outside.Run(t, "status", "--json").Prints(t, status(fmt.Sprintf(entry, p.Path, "running", p.Sandbox(t).PID)))
	outside.Run(t, "stop").Expect(t, 125, "--all")
	p.Run(t, "stop").Expect(t, 0, "stopped the sandbox of "+p.Path)
	server.Wait(t).Expect(t, 125, "the sandbox was stopped")
	outside.Run(t, "status", "--json").Prints(t, status(fmt.Sprintf(entry, p.Path, "stopped", 0)))
	p.Run(t, "stop").Expect(t, 0, "no sandbox was running")

	other.Must(t, "touch", "/home/fend/note")
	p.Run(t, "ls", "/home/fend").Prints(t, "note\n")
	p.Run(t, "clean").Expect(t, 0, "deleted the sandbox of "+p.Path)
	p.Run(t, "clean").Expect(t, 0, "nothing to delete")
	p.Run(t, "ls", "/home/fend").Prints(t, "")
	other.Run(t, "ls", "/home/fend").Prints(t, "note\n")

	outside.Run(t, "stop", "--all").Expect(t, 0, p.Path, other.Path)
	outside.Run(t, "clean", "--all").Expect(t, 0, p.Path, other.Path)
	outside.Run(t, "status", "--json").Prints(t, status(""))
	expectRecovery(t, p, nil)
}

func TestDoctorFindsTheHostReady(t *testing.T) {
	p := newProject(t)
	if report := p.Must(t, "doctor"); strings.Contains(report, "FAIL") || !strings.Contains(report, "process takes the process driver") {
		t.Error(report)
	}
	p.Write(t, harness.Files{".fend.toml": "[vm]\ncpu = 1\n"})
	if report := p.Run(t, "doctor").Expect(t, 1); !strings.Contains(report.Stdout, "FAIL  settings") {
		t.Error(report)
	}
}

func TestOddFendHome(t *testing.T) {
	p := newProject(t)
	if _, err := os.ReadDir(fmt.Sprint("/tmp/fend-", os.Getuid())); os.IsPermission(err) {
		t.Skip("the tests are root only in their namespace, and the real root has the folder for sockets")
	}
	p.FendHome = filepath.Join(p.Home, "données de fend, 日本語", strings.Repeat("long ", 30))
	p.Env = append(p.Env, "FEND_HOME="+p.FendHome)
	p.Must(t, "sh", "-c", "echo kept > ~/note")
	socket := api.PathsIn(p.FendHome, harness.Cache).Socket
	if !exists(socket) || stateDir(p) == "" {
		t.Errorf("the socket %s or the state is missing", socket)
	}
	p.Must(t, "daemon", "stop")
	p.Run(t, "cat", "/home/fend/note").Prints(t, "kept\n")

	expectNotRun(t, p.With("FEND_HOME=relative"), "relative path")
	p.In(p.Home).Write(t, harness.Files{"file": ""})
	expectNotRun(t, p.With("FEND_HOME="+p.Home+"/file"), "not a directory", "set FEND_HOME")
}

func TestDeletedSocketIsReplaced(t *testing.T) {
	p := newProject(t)
	server := startServer(t, p)
	harness.Check(t, os.Remove(p.FendHome+"/helper.sock"))
	p.Run(t, "echo", "ran").Prints(t, "ran\n")
	endServer(t, p, server)
}

func TestHelperEndsWhenItsHomeIsDeleted(t *testing.T) {
	p := newProject(t)
	p.Must(t, "true")
	old := p.Status(t).Helper.PID
	doomed := append(below(old), old)
	harness.Check(t, os.Rename(p.FendHome, p.FendHome+".trash"))
	successor := p.Status(t).Helper.PID
	awaitEnd(t, doomed...)
	if !exists(p.FendHome+"/helper.sock") || p.Status(t).Helper.PID != successor {
		t.Error("the old helper took the new one's socket with it")
	}
}

func TestOnlyTheSameUserIsServed(t *testing.T) {
	needAnotherAccount(t)
	p := newProject(t)
	p.Host(t, fmt.Sprintf("chown -R %d:%[1]d %s", nobody, p.Dir)).Expect(t, 0)
	root := *p.User
	p.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	p.Must(t, "status")

	// No permission stops root, so this shows the check of each end.
	conn, err := net.Dial("unix", p.FendHome+"/helper.sock")
	harness.Check(t, err)
	defer conn.Close()
	if n, err := conn.Read(make([]byte, 1)); n != 0 || err == nil {
		t.Error("the helper greeted another user")
	}
	expectNotRun(t, root.In(p.Path), "belongs to user 65534", "FEND_HOME")
	root.Credential = &syscall.Credential{Uid: nobody - 1, Gid: nobody}
	expectNotRun(t, root.In(p.Path), "permission denied", "FEND_HOME")
	p.Must(t, "status")
}
