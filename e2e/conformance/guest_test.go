package conformance

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/e2e/harness"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/internal/environ"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/vmm"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func hostDrivers(bin string) map[string]vmm.Driver {
	all := standIns(bin)
	host := sandbox.HostDrivers(programs.Dir(bin), environ.Parse(os.Environ()))
	for _, driver := range []vmm.Driver{host.VM, host.Process} {
		if driver != nil {
			all[driver.Info().Name] = driver
		}
	}
	return all
}

func eachDriver(t *testing.T, test func(*testing.T, vmm.Driver, vmm.Spec)) {
	bin, _ := folders()
	for name, driver := range hostDrivers(bin) {
		t.Run(name, func(t *testing.T) {
			if driver.Info().VM && testing.Short() {
				t.Skip("no VMs with -short")
			}
			check(t, vmm.Usable(driver))
			test(t, driver, newSpec(t, driver, runtime.GOARCH, programs.Dir(bin).Agent(runtime.GOARCH)))
		})
	}
}

// newSpec describes a guest with an empty project and a blank disk.
func newSpec(t *testing.T, driver vmm.Driver, arch, agent string) vmm.Spec {
	t.Helper()
	_, cacheDir := folders()
	layers, err := cache.Open(cacheDir)
	check(t, err)
	img, err := image.Ensure(t.Context(), layers, image.Options{Arch: arch})
	check(t, err)
	t.Cleanup(img.Release)

	dir := t.TempDir()
	spec := vmm.Spec{
		Arch: arch, CPUs: 1, Memory: 512 << 20, Agent: agent,
		Workspace: filepath.Join(dir, "my project, é"), Data: filepath.Join(dir, "data"),
	}
	check(t, os.Mkdir(spec.Workspace, 0o755))
	if driver.Info().VM {
		spec.Kernel, spec.Root = img.Kernel(), img.Disk()
		spec.Initramfs, err = img.Initramfs(agent)
		check(t, err, os.WriteFile(spec.Data, nil, 0o600), os.Truncate(spec.Data, 64<<20))
		return spec
	}
	spec.Root, err = img.Dir(t.Context(), nil)
	check(t, err, os.Mkdir(spec.Data, 0o700))
	return spec
}

// start returns a machine that is stopped when the test ends.
func start(t *testing.T, driver vmm.Driver, spec vmm.Spec) vmm.Machine {
	t.Helper()
	spec = withOwnFolders(t, driver, spec)
	ctx, cancel := context.WithCancel(harness.Context(t))
	defer cancel() // which must not end the machine
	machine, err := driver.Start(ctx, spec)
	check(t, err)
	t.Cleanup(func() {
		machine.Stop()
		if t.Failed() {
			t.Logf("the machine ended with %v, and its console shows:\n%s", machine.Err(), machine.Console())
		}
	})
	return machine
}

// A booted machine is ready for commands.
type booted struct {
	vmm.Machine
	agent *control.Conn
	// hostPorts are offered to each command.
	hostPorts []uint32
	// So are these.
	runtime *control.Runtime
	home    string
	// link is that of an install, unless it is 0, and shared is what that has of the home.
	link   guest.Link
	shared []*control.SharedPath

	vm bool
}

func boot(t *testing.T, driver vmm.Driver, spec vmm.Spec, format bool) *booted {
	t.Helper()
	g := &booted{Machine: start(t, driver, spec), vm: driver.Info().VM}
	var err error
	g.agent, err = control.Connect(harness.Context(t), g.Control())
	check(t, err)
	t.Cleanup(func() { g.agent.Close() })
	_, err = g.agent.MountData(harness.Context(t), &control.MountDataRequest{Format: format, FoldsNames: driver.Info().FoldsNames})
	check(t, err)
	return g
}

type result struct {
	stdout, stderr string
	status         int32
}

// begin starts a shell script in the project, and returns what waits for its end.
func (g *booted) begin(t *testing.T, script string) func() (result, error) {
	t.Helper()
	stream, err := g.agent.Exec(harness.Context(t))
	check(t, err)
	check(t, stream.Send(&control.ExecRequest{Request: &control.ExecRequest_Start{Start: &control.ExecStart{
		Id: "command", Argv: [][]byte{[]byte("sh"), []byte("-ec"), []byte(script)}, Dir: guest.Workspace, Umask: 0o022,
		Env:   [][]byte{[]byte("PATH=/usr/bin"), []byte("HOME=" + guest.Home)},
		Stdio: &api.Stdio{Stdout: api.Stdio_KIND_PIPE, Stderr: api.Stdio_KIND_PIPE},
		Link:  uint32(cmp.Or(g.link, guest.SharedLink)), Shared: g.shared, HostPorts: &control.HostPorts{Ports: g.hostPorts},
		Runtime: g.runtime, Home: g.home,
	}}}))
	return func() (r result, err error) {
		for {
			output, err := stream.Recv()
			if err != nil {
				return r, err
			}
			r.stdout += string(output.GetStdout())
			r.stderr += string(output.GetStderr())
			if exit := output.GetExit(); exit != nil {
				r.status = exit.GetStatus()
				return r, nil
			}
		}
	}
}

func (g *booted) run(t *testing.T, script string) result {
	t.Helper()
	r, err := g.begin(t, script)()
	check(t, err)
	return r
}

func (g *booted) prints(t *testing.T, script, want string) {
	t.Helper()
	if r := g.run(t, script); r.status != 0 || r.stdout != want {
		t.Fatalf("%s: got %+v, want %q", script, r, want)
	}
}

func (g *booted) fails(t *testing.T, script, complaint string) {
	t.Helper()
	if r := g.run(t, script); r.status == 0 || !strings.Contains(r.stderr, complaint) {
		t.Fatalf("%s: got %+v, want it to fail with %q", script, r, complaint)
	}
}

func read(t *testing.T, dir, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(dir, name))
	check(t, err)
	return string(content)
}

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
}

func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return err == nil
}

// withOwnFolders adds those that belong to one run of a machine.
func withOwnFolders(t *testing.T, driver vmm.Driver, spec vmm.Spec) vmm.Spec {
	if spec.RunDir = t.TempDir(); driver.Info().VM {
		spec.Layers = vmm.LayerFolder(t.TempDir())
	}
	return spec
}
