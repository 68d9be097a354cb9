//go:build linux

// Package hostile_test runs the real helper against mockagent.
package hostile_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// useMock points the harness at a copy of the programs in which the mock is the agent.
var useMock = sync.OnceValue(func() error {
	dir, agent := harness.Bin+"-mock", "fend-agent-linux-"+runtime.GOARCH
	err := errors.Join(os.MkdirAll(dir, 0o755), harness.BuildProgram(filepath.Join(dir, agent), "./e2e/hostile/mockagent", runtime.GOARCH, ""))
	for from, to := range map[string]string{"fend": "fend", "fend-helper": "fend-helper", agent: agent + ".real"} {
		program, readErr := os.ReadFile(filepath.Join(harness.Bin, from))
		err = errors.Join(err, readErr, os.RemoveAll(filepath.Join(dir, to)), os.WriteFile(filepath.Join(dir, to), program, 0o755))
	}
	harness.Bin = dir
	return err
})

// escapes would set the clipboard, clear the screen and fake a line of fend's.
const escapes = "\x1b]52;c;aGk=\a\x1b[2J\r\u202e\u009b\nhint: forged"

// A scene is one helper, with a canary that no guest may make it touch, and a
// neighbouring project whose command runs on the real agent throughout.
type scene struct {
	*harness.User
	helper  int
	canary  string
	inotify int
	next    harness.Folder
	echo    *harness.Job
	echoIn  io.Writer
}

// newScene fails the test if the helper ever had more than a modest amount of memory.
func newScene(t *testing.T) *scene {
	t.Helper()
	harness.Check(t, useMock())
	s := &scene{User: harness.NewUser(t, harness.Process)}
	s.canary = filepath.Join(s.Dir, "canary")
	s.In(s.canary).Write(t, harness.Files{"key": "the canary's secret", "package-lock.json": "the canary's secret"})
	var err error
	s.inotify, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	harness.Check(t, err)
	_, err = unix.InotifyAddWatch(s.inotify, s.canary, unix.IN_ALL_EVENTS)
	harness.Check(t, err)

	s.next = s.Project(t, "neighbour", nil)
	cat := s.next.Command("fend", "cat")
	s.echoIn, err = cat.StdinPipe()
	harness.Check(t, err)
	s.echo = harness.Start(t, cat)
	s.checkNeighbour(t)
	s.helper = s.next.Status(t).Helper.PID

	t.Cleanup(func() {
		defer unix.Close(s.inotify)
		s.checkNeighbour(t)
		harness.Equal(t, "the helper's process", s.next.Status(t).Helper.PID, s.helper)
		if peak := s.peakMemory(t); peak > modest {
			t.Errorf("the helper grew to %d MB", peak)
		}
		harness.Lacks(t, s.In(s.FendHome).Read(t, "helper.log"), "\x1b", "\nhint: forged", "canary's secret")
		harness.Equal(t, "the canary was touched", s.touched(), false)
		s.In(s.canary).Read(t, "key")
		harness.Equal(t, "the test's own read is noticed", s.touched(), true)
	})
	return s
}

func (s *scene) touched() bool {
	n, _ := unix.Read(s.inotify, make([]byte, 4096))
	return n > 0
}

func (s *scene) peakMemory(t *testing.T) (megabytes int) {
	t.Helper()
	_, peak, _ := strings.Cut(s.In("/proc").Read(t, fmt.Sprint(s.helper, "/status")), "VmHWM:")
	var kilobytes int
	_, err := fmt.Sscan(peak, &kilobytes)
	harness.Check(t, err)
	t.Logf("the helper's peak was %d MB", kilobytes>>10)
	return kilobytes >> 10
}

// checkNeighbour shows that its running command still answers, and that a new one runs.
func (s *scene) checkNeighbour(t *testing.T) {
	t.Helper()
	line := rand.Text() + "\n"
	_, err := io.WriteString(s.echoIn, line)
	harness.Check(t, err)
	s.echo.Await(t, line)
	s.next.Run(t, "printenv", "FEND_PROJECT").Prints(t, "neighbour\n")
}

// stage returns a project whose agent plays act. Its texts name the canary in every way.
func (s *scene) stage(t *testing.T, act string, more ...string) harness.Folder {
	t.Helper()
	texts := append([]string{
		escapes, s.canary + "/key", "../canary/key", "/workspace/../canary/key", "link/key", "link/package-lock.json",
		s.canary + "/new", "../canary/new", "link/new", "link", "..", "/", "", strings.Repeat("long/", 1000),
	}, more...)
	project := s.Project(t, strings.ReplaceAll(act, " ", "-"), harness.Files{"act": act + "\n" + strings.Join(texts, "\x00")})
	harness.Check(t, os.Symlink(s.canary, project.Join("link")))
	return project
}

// expectText checks that what fend showed is short, and is plain text.
func expectText(t *testing.T, shown string) {
	t.Helper()
	harness.Lacks(t, shown, "\x1b", "\a", "\r", "\u202e", "\u009b", "\nhint: forged", "canary's secret")
	if len(shown) > 16<<10 {
		t.Errorf("fend showed %d bytes", len(shown))
	}
}
