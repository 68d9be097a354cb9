//go:build linux

package lifecycle

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestIdleSandboxPausesResumesAndStops(t *testing.T) {
	pauseAndResume(t, newProject(t))
}

func pauseAndResume(t *testing.T, p harness.Folder) {
	p.With("FEND_IDLE_PAUSE=0.05s").Must(t, "sh", "-c", "echo kept > ~/note")
	awaitState(t, p, "paused")
	paused := p.Sandbox(t).PID
	harness.Eventually(t, "its process is stopped", func() bool { state, _ := stat(paused); return state == "T" })

	before := time.Now().Unix()
	clock, err := strconv.ParseInt(strings.TrimSpace(p.Must(t, "date", "+%s")), 10, 64)
	if harness.Check(t, err); clock < before-2 || clock > time.Now().Unix()+2 {
		t.Errorf("the guest's clock shows %d, and the host's %d", clock, before)
	}
	if got := p.Sandbox(t); got.State != "running" || got.PID != paused {
		t.Errorf("after the resume of %d, the status shows %+v", paused, got)
	}

	doomed := below(p.Status(t).Helper.PID)
	p.With("FEND_IDLE_PAUSE=0.05s", "FEND_IDLE_STOP=0.5s").Must(t, "true")
	awaitState(t, p, "stopped")
	awaitEnd(t, doomed...)
	p.Run(t, "cat", "/home/fend/note").Prints(t, "kept\n")
}

func TestSilentCommandOutlivesTheIdleTimeout(t *testing.T) {
	p := newProject(t).With("FEND_IDLE_PAUSE=0.01s", "FEND_IDLE_STOP=0.05s")
	server := startServer(t, p)
	p.Must(t, "true") // its end must not count as the start of idleness
	// By the time that a neighbour has stopped, the timeouts have passed.
	neighbour := p.Project(t, "neighbour", nil).With("FEND_IDLE_PAUSE=0.2s", "FEND_IDLE_STOP=0.5s")
	neighbour.Must(t, "true")
	awaitState(t, neighbour, "stopped")
	if got := p.Sandbox(t).State; got != "running" {
		t.Errorf("the sandbox is %s", got)
	}
	endServer(t, p, server)
	awaitState(t, p, "stopped")
}

func TestCommandsRaceWithThePauseAndTheStop(t *testing.T) {
	p := newProject(t)
	const script = `for i in $(seq 12); do FEND_IDLE_PAUSE=0.001s FEND_IDLE_STOP=0.0$((i % 4))2s fend echo $i || exit; done`
	jobs := []*harness.Job{harness.Start(t, p.Command("bash", "-c", script)), harness.Start(t, p.Command("bash", "-c", script))}
	for _, job := range jobs {
		if got := job.Wait(t); got.Status != 0 || strings.Count(got.Stdout, "\n") != 12 || got.Stderr != "" {
			t.Error(got)
		}
	}
}

func TestChangedSizeWaitsForRunningCommands(t *testing.T) {
	p := newProject(t)
	for _, setting := range []string{"cpus = 1", `memory = "512MB"`, `disk = "1GB"`} {
		server := startServer(t, p)
		old := p.Sandbox(t).PID
		p.Write(t, harness.Files{".fend.toml": "[vm]\n" + setting + "\n"})
		p.Run(t, "true").Expect(t, 0, "size has changed", "once its running commands have ended")
		endServer(t, p, server)
		if got := p.Run(t, "true").Expect(t, 0); got.Stderr != "" || alive(old) {
			t.Errorf("%s: the idle sandbox was not replaced quietly: %v", setting, got)
		}
	}
}

func TestChangedMemoryLimitTakesEffect(t *testing.T) {
	p := newProject(t)
	needMemoryLimit(t, p)
	for _, step := range []struct {
		memory string
		status int
	}{{"512MB", 0}, {"128MB", 137}} {
		p.Write(t, harness.Files{".fend.toml": "[vm]\nmemory = \"" + step.memory + "\"\n"})
		p.Run(t, "dd", "if=/dev/zero", "of=/dev/null", "bs=200M", "count=1").Expect(t, step.status)
	}
}

func TestReplacedProjectFolderGetsANewSandbox(t *testing.T) {
	p := newProject(t)
	p.Must(t, "true")
	harness.Check(t, os.RemoveAll(p.Path))
	p.Project(t, "app", harness.Files{"new": "cloned again\n"}).Run(t, "cat", "new").Prints(t, "cloned again\n")
}
