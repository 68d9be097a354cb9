//go:build linux

// Package load_test puts a helper and agents that have the race detector under
// load, and takes them past their limits.
package load_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/e2e/mocknet"
)

func TestMain(m *testing.M) { harness.Main(m) }

// useRaceBuild points the harness at programs that have the detector and
// testdata/probe.go. The compiler's flags are those of `go test -race`, for the sake of its cache.
var useRaceBuild = sync.OnceValue(func() error {
	dir := harness.Bin + "-race"
	mains := map[string]string{"fend-helper": "fend-helper", "fend-agent": "fend-agent-linux-" + runtime.GOARCH}
	added := map[string]string{}
	for program := range mains {
		added[filepath.Join(harness.Repo, "cmd", program, "probe.go")] = filepath.Join(harness.Repo, "e2e/load/testdata/probe.go")
	}
	overlay, err := json.Marshal(map[string]any{"Replace": added})
	if err := errors.Join(err, os.MkdirAll(dir, 0o755), os.WriteFile(dir+"/overlay.json", overlay, 0o644)); err != nil {
		return err
	}
	for program, name := range mains {
		build := exec.Command("go", "build", "-race", "-buildvcs=false", "-ldflags=-s -w",
			"-overlay", dir+"/overlay.json", "-o", filepath.Join(dir, name), "./cmd/"+program)
		build.Dir, build.Env = harness.Repo, append(os.Environ(), "CGO_ENABLED=1")
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", build, err, out)
		}
	}
	harness.Bin = dir
	return errors.Join(harness.BuildProgram(dir+"/fend", "./cmd/fend", runtime.GOARCH, ""),
		harness.BuildProgram(filepath.Join(dir, mains["fend-agent"]+".plain"), "./cmd/fend-agent", runtime.GOARCH, ""))
})

// newUser returns a user whose test fails if the helper or an agent reports a race.
func newUser(t *testing.T) *harness.User {
	t.Helper()
	harness.Check(t, useRaceBuild())
	user := mocknet.NewUser(t, harness.Process)
	mocknet.ChooseModeLog(t, user)
	t.Cleanup(func() {
		if raced(t, user) {
			t.Error("the race detector has reported a race")
		}
	})
	return user
}

// loseSandboxes kills the user's agents, since only then does the log get their output.
func loseSandboxes(t *testing.T, user *harness.User) {
	t.Helper()
	lost := func() int { return strings.Count(helperLog(t, user), `msg="sandbox lost"`) }
	status := user.In(user.Dir).Status(t)
	want := lost()
	for _, sandbox := range status.Sandboxes {
		if sandbox.PID > 0 {
			harness.Check(t, syscall.Kill(sandbox.PID, syscall.SIGKILL))
			want++
		}
	}
	harness.Eventually(t, "the agents' output is logged", func() bool { return lost() >= want })
}

func helperLog(t *testing.T, user *harness.User) string {
	t.Helper()
	return user.In(user.FendHome).Read(t, "helper.log")
}

// raced ends the user's sandboxes and helper, and says whether any has reported a race.
func raced(t *testing.T, user *harness.User) bool {
	t.Helper()
	loseSandboxes(t, user)
	user.In(user.Dir).Must(t, "daemon", "stop")
	// The end of a report, since only the end of an agent's output is kept.
	return strings.Contains(helperLog(t, user), "==================")
}

func TestARaceInTheHelperOrAnAgentIsNoticed(t *testing.T) {
	harness.Check(t, useRaceBuild())
	for _, culprit := range []string{"neither", "helper", "agent"} {
		user := harness.NewUser(t, harness.Process)
		project := user.Project(t, "app", nil)
		project.Must(t, "true")
		status := project.Status(t)
		pid := map[string]int{"helper": status.Helper.PID, "agent": status.Sandboxes[0].PID}[culprit]
		if pid != 0 {
			probe(t, pid, syscall.SIGUSR2)
		}
		harness.Equal(t, "a race is found in "+culprit, raced(t, user), pid != 0)
	}
}

// A heldJob is a command that waits for a line of input.
type heldJob struct {
	*harness.Job
	stdin io.WriteCloser
}

func hold(t *testing.T, folder harness.Folder, args ...string) heldJob {
	t.Helper()
	cmd := folder.Command("fend", args...)
	stdin, err := cmd.StdinPipe()
	harness.Check(t, err)
	return heldJob{harness.Start(t, cmd), stdin}
}

// release gives the command its line, and then the rest of its input.
func (j heldJob) release(input string) {
	go func() {
		defer j.stdin.Close()
		_, _ = io.WriteString(j.stdin, "go\n"+input) // a loss shows in the command's output
	}()
}

// A row is one of `fend log --json`.
type row struct {
	Project, Command, Host, Verdict, Rule string
	BytesSent                             int `json:"bytes_sent"`
	BytesReceived                         int `json:"bytes_received"`
	Count                                 int
}

func logOf(t *testing.T, project harness.Folder) (rows []row) {
	t.Helper()
	for line := range strings.Lines(project.Must(t, "log", "--json")) {
		var r row
		harness.Check(t, json.Unmarshal([]byte(line), &r))
		rows = append(rows, r)
	}
	return rows
}
