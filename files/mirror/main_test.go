//go:build linux

package mirror

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/copies"
	"github.com/fend-dev/fend/internal/wire"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is a project, and an agent's real end with a disk of its own.
type rig struct {
	*Mirror
	t                    *testing.T
	project, state, disk string
	// shown is the folder that commands see as node_modules, or empty for the host's.
	shown string
	// adapt, if set, stands between the two ends.
	adapt func(control.CopiesServer) control.CopiesServer
	stop  func()
	agent *copies.Server
}

func (r *rig) ShowCopied(_, name string) { r.shown = filepath.Join(r.disk, name) }
func (r *rig) ShowHost(string)           { r.shown = "" }

func newRig(t *testing.T, script string) *rig {
	r := &rig{t: t, project: t.TempDir(), state: t.TempDir(), disk: t.TempDir(), stop: func() {}}
	check(t, os.Mkdir(r.project+"/node_modules", 0o755))
	r.run(host, script)
	t.Cleanup(func() { r.stop() })
	r.boot(Options{})
	return r
}

// boot starts a sandbox, and its first command.
func (r *rig) boot(opts Options) {
	r.stop()
	agent := copies.New(r.disk, r.t.TempDir())
	r.agent = agent
	agent.Attach(r)
	var server control.CopiesServer = agent
	if r.adapt != nil {
		server = r.adapt(agent)
	}
	near, far := net.Pipe()
	register := func(s grpc.ServiceRegistrar) { control.RegisterCopiesServer(s, server) }
	go control.Serve(far, control.UnimplementedAgentServer{}, control.UnimplementedPortsServer{}, register) //nolint:errcheck // it ends with the pipe
	life, end := context.WithCancel(context.Background())
	conn, err := control.Connect(life, near)
	check(r.t, err)
	opts.Project, opts.StateDir, opts.Agent, opts.MaxBytes = r.project, r.state, control.NewCopiesClient(conn.Services), 1<<20
	r.shown = ""
	r.Mirror, err = Start(life, opts)
	check(r.t, err)
	r.stop = sync.OnceFunc(func() {
		end()
		conn.Close()
		r.Close()
	})
	r.begin()
}

func (r *rig) begin() { r.Join(Command{Install: true, Folders: []string{"node_modules"}})() }

func (r *rig) dir(s int) string {
	if s == guest {
		return r.shown
	}
	return r.project + "/node_modules"
}

func (r *rig) run(s int, script string) string {
	r.t.Helper()
	out, err := exec.Command("bash", "-ec", `cd "$0"; `+script, r.dir(s)).CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

// files maps each path of a side to its mode, and its contents or its target.
func (r *rig) files(s int) map[string]string {
	found := map[string]string{}
	check(r.t, fs.WalkDir(os.DirFS(r.dir(s)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		info, err := entry.Info()
		target, _ := os.Readlink(filepath.Join(r.dir(s), name))
		if entry.Type().IsRegular() {
			content, _ := os.ReadFile(filepath.Join(r.dir(s), name))
			target = string(content)
		}
		found[name] = fmt.Sprint(info.Mode(), " ", target)
		return err
	}))
	return found
}

func (r *rig) has(s int, want string) {
	r.t.Helper()
	if got := strings.Join(slices.Sorted(maps.Keys(r.files(s))), " "); got != want {
		r.t.Fatalf("side %d has %q, want %q", s, got, want)
	}
}

func (r *rig) says(want string) {
	r.t.Helper()
	if got := fmt.Sprint(wire.Notices(r.Notices())); want == "" && got != "[]" || !strings.Contains(got, want) {
		r.t.Fatalf("it says %s, want %q", got, want)
	}
}
