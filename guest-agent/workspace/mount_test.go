//go:build linux

package workspace

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/files/protect"
)

const enclosed = "FEND_TEST_ENCLOSED"

// TestMain runs the tests as the agent runs with the process driver.
func TestMain(m *testing.M) {
	if os.Getenv(enclosed) != "" {
		os.Exit(m.Run())
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), enclosed+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: unix.CLONE_NEWUSER, Unshareflags: unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: guest.UID, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: guest.GID, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_PTRACE, unix.CAP_DAC_OVERRIDE},
	}
	if err := cmd.Run(); err != nil {
		if _, ran := errors.AsType[*exec.ExitError](err); !ran {
			fmt.Println("skipped, for want of user namespaces:", err)
			return
		}
		os.Exit(1)
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A fixture is a folder of the host, and the filter over it.
type fixture struct {
	*Workspace
	t           testing.TB
	host, mount string
	// history is the host's, and streams its end of the agent's reports.
	history *history.Store
	streams history.Streams
	agent   control.FilesClient
	// dropLocks ends the host's side of the stream for locks.
	dropLocks func()
}

func share(t testing.TB, host string) Share {
	t.Helper()
	device, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Skipf("/dev/fuse: %v", err)
	}
	root, err := unix.Open(host, pathFlags, 0)
	check(t, err)
	s := Share{Root: root, Device: device, MountPoint: t.TempDir()}
	t.Cleanup(func() { check(t, unix.Unmount(s.MountPoint, unix.MNT_FORCE|unix.MNT_DETACH)) })
	return s
}

// newFixture runs script in the host's folder, and mounts that.
func newFixture(t testing.TB, script string, adjust ...func(*fixture, *Options)) *fixture {
	t.Helper()
	r := &fixture{t: t, host: t.TempDir()}
	r.onHost(script)
	opts := Options{DiskDir: t.TempDir(), OverlayDir: t.TempDir(), Reporter: NewReporter(), Project: share(t, r.host)}
	r.connectHost(opts.Reporter)
	r.mount = opts.Project.MountPoint
	for _, change := range adjust {
		change(r, &opts)
	}
	var err error
	r.Workspace, err = Mount(opts)
	check(t, err)
	r.connectLocks(opts)
	// Go's poller would send the filter a POLL request while it blocks the garbage collector,
	// and deadlock. Once go-fuse has refused POLL on this file, the kernel sends no more.
	fd, err := unix.Open(filepath.Join(r.mount, ".go-fuse-epoll-hack"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	check(t, err)
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	closeFD(fd)
	return r
}

func (r *fixture) onHost(script string) string {
	r.t.Helper()
	// With Dir, Go would block until the child has entered a folder that this process may be serving.
	cmd := exec.Command("sh", "-ec", `cd "$0"; `+script, r.host)
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// join makes the test itself a command.
func (r *fixture) join() *fixture {
	command, err := r.Admit(os.Getpid(), nil)
	check(r.t, err)
	r.t.Cleanup(func() { command.End() })
	return r
}

func (r *fixture) path(rel string) string { return filepath.Join(r.mount, rel) }

func (r *fixture) read(rel string) string {
	r.t.Helper()
	content, err := os.ReadFile(r.path(rel))
	check(r.t, err)
	return string(content)
}

type outcome struct {
	out    string
	ok     bool
	report *api.FileReport
	// held has a word for each held change, such as "added:a/b".
	held string
}

// run runs script as a command of its own.
func (r *fixture) run(guard *control.Guard, script string) outcome {
	r.t.Helper()
	var out strings.Builder
	cmd := exec.Command("sh", "-ec", `read _; cd "$0"; `+script, r.mount)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = &out, &out, &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID}
	start, err := cmd.StdinPipe()
	check(r.t, err)
	check(r.t, cmd.Start())
	_, end := r.admit(cmd.Process.Pid, guard)
	fmt.Fprintln(start)
	err = cmd.Wait()
	report, held := end()
	return outcome{out.String(), err == nil, report, held}
}

// prints checks that script succeeds with that output, and that nothing is refused or held.
func (r *fixture) prints(guard *control.Guard, script, want string) {
	r.t.Helper()
	r.holds(guard, script, want, "")
}

// holds checks that script succeeds with that output, and that exactly these changes are held.
func (r *fixture) holds(guard *control.Guard, script, want, held string) {
	r.t.Helper()
	if got := r.run(guard, script); !got.ok || got.out != want || got.held != held || len(got.report.GetRefused()) > 0 {
		r.t.Errorf("%s: want %q and %q held, got %+v, %v", script, want, held, got, got.report)
	}
}

// refuses checks that script fails, and that exactly these paths are reported.
func (r *fixture) refuses(guard *control.Guard, script string, paths ...string) {
	r.t.Helper()
	got := r.run(guard, script)
	var refused []string
	for _, refusal := range got.report.GetRefused() {
		refused = append(refused, refusal.GetPath())
	}
	if got.ok || strings.Join(refused, " ") != strings.Join(paths, " ") {
		r.t.Errorf("%s: want %v refused, got %+v", script, paths, got)
	}
}

// connectHost joins the reporter to the host's real store.
func (r *fixture) connectHost(reporter *Reporter) {
	near, far := net.Pipe()
	go control.Serve(far, control.UnimplementedAgentServer{}, control.UnimplementedPortsServer{}, reporter.Register) //nolint:errcheck // it ends with the pipe
	conn, err := control.Connect(r.t.Context(), near)
	check(r.t, err)
	r.agent = control.NewFilesClient(conn.Services)
	r.history = new(history.Keeper).Open(history.Project{
		Tree: history.Tree{Root: r.host}, Dir: r.t.TempDir(), Limit: 1 << 30, Retention: time.Hour, Head: func() string { return "" },
	})
	r.t.Cleanup(func() {
		conn.Close()
		check(r.t, r.history.Remove())
	})
}

type policyRules struct{ *protect.Policy }

func (policyRules) Reason(*history.Entry) string { return "a reason" }

func (p policyRules) Tokens(name history.Name) protect.TokenFile {
	if p.Redacts(protect.Change{Path: string(name)}) {
		return p.TokenFile(string(name))
	}
	return 0
}

// admit makes pid a command that the host records. report has it send what it has done so far.
func (r *fixture) admit(pid int, guard *control.Guard) (report func(), end func() (*api.FileReport, string)) {
	r.t.Helper()
	guard = proto.CloneOf(cmp.Or(guard, &control.Guard{}))
	guard.CommandId = rand.Text()
	recording := r.history.Begin("test", policyRules{protect.New(guard)}, nil)
	leave := r.streams.Join(r.t.Context(), r.agent, guard.GetCommandId(), recording, func(err error) { r.t.Error(err) })
	command, err := r.Admit(pid, guard)
	check(r.t, err)
	return func() { check(r.t, command.flush()) }, func() (*api.FileReport, string) {
		report := command.End()
		leave()
		var held []string
		if set := recording.End(false).Set; set != nil {
			for _, e := range set.Held() {
				held = append(held, e.Change()+":"+string(e.Path))
			}
		}
		return report, strings.Join(held, " ")
	}
}
