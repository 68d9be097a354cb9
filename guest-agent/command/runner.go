//go:build linux

// Package command connects a running command to the helper: its streams, its terminal, its
// signals and its end. Start at [Runner.Run]. Package launch starts the process itself.
package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/guest-agent/boot"
	"github.com/fend-dev/fend/guest-agent/callers"
	"github.com/fend-dev/fend/guest-agent/launch"
	"github.com/fend-dev/fend/guest-agent/nested"
	"github.com/fend-dev/fend/guest-agent/network"
	"github.com/fend-dev/fend/guest-agent/workspace"
)

// A Runner runs the commands of one sandbox, any number at once.
type Runner struct {
	Calls *Calls
	// Places must be set before the first command.
	Places guest.Places
	links  *network.Links
	vm     bool
	// packagesChanged reports whether the host's copy of node_modules may be behind.
	packagesChanged func() bool
	// spare is a launcher started in advance, for commands that use the project's home and network.
	spare *launch.Spare

	mu sync.Mutex
	// running holds the commands by the process ids of their launchers.
	running map[int]runningCommand

	sockets socketIndex
}

type runningCommand struct {
	id    string
	files *workspace.Command
}

// NewRunner returns a runner. vm says whether the guest has a kernel of its own.
func NewRunner(links *network.Links, vm bool, packagesChanged func() bool) *Runner {
	return &Runner{
		Calls: newCalls(), links: links, vm: vm, packagesChanged: packagesChanged,
		spare: launch.NewSpare(launch.View{SharedKernel: !vm}), running: map[int]runningCommand{},
	}
}

// Prepare starts the next command's launcher in advance. A launcher copies the mounts when
// it starts, so the runtime's layers must be mounted already.
func (r *Runner) Prepare(runtime *control.Runtime) { r.spare.Reset(runtime) }

// Run serves one Exec call. Nothing of the command is left when its exit is sent.
func (r *Runner) Run(stream control.Agent_ExecServer, project *workspace.Workspace) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	start := first.GetStart()
	if len(start.GetArgv()) == 0 {
		return errors.New("the first request must name a command")
	}
	defer project.Prepare()
	defer r.spare.Refill()
	kills := r.oomKills()
	exit, err := r.run(stream, start, project)
	if err != nil {
		return err
	}
	if exit.GetStatus() != 0 {
		exit.OutOfMemory = r.oomKills() > kills
		var home unix.Statfs_t
		exit.DiskFull = unix.Statfs(guest.Home, &home) == nil && isFull(home)
		shared, err := project.Space()
		exit.WorkspaceFull = err == nil && isFull(shared)
	}
	if r.packagesChanged() {
		exit.Files = cmp.Or(exit.GetFiles(), &api.FileReport{})
		exit.Files.PackagesChanged = true
	}
	return stream.Send(&api.Output{Output: &api.Output_Exit{Exit: exit}})
}

func (r *Runner) run(stream control.Agent_ExecServer, start *control.ExecStart, project *workspace.Workspace) (*api.Exit, error) {
	link := guest.Link(start.GetLink())
	space, leave, err := r.links.Join(link)
	if err != nil {
		return nil, err
	}
	defer leave()

	caller := &call{ctx: context.Background()}
	if start.GetCall() != 0 {
		if caller, err = r.Calls.find(start.GetCall()); err != nil {
			return nil, err
		}
	}
	view, err := r.viewOf(start)
	if view.Install != nil {
		defer view.Install.Remove()
	}
	if err != nil {
		return nil, err
	}
	newLauncher := func() (*launch.Launcher, error) { return r.spare.Take(view.Runtime) }
	if view.Home != nil || caller.conn != nil {
		newLauncher = func() (*launch.Launcher, error) { return launch.Start(view, caller.conn) }
	}

	s := &session{stream: stream, vacate: project.Vacate, stdio: start.GetStdio(), hostPorts: space.HostPorts()}
	s.setHostPorts(start.GetHostPorts())
	defer s.end()

	if err := space.Do(func() (err error) { s.launcher, err = newLauncher(); return err }); err != nil {
		return nil, err
	}
	defer context.AfterFunc(stream.Context(), s.launcher.Kill)()
	defer context.AfterFunc(caller.ctx, s.launcher.Kill)()
	own := runningCommand{id: start.GetId()}
	if caller.conn != nil && view.Install == nil {
		own.files = caller.from.files
		leave, err := own.files.Extend(s.launcher.PID())
		if err != nil {
			s.launcher.Close()
			return nil, err
		}
		defer leave()
		return r.runAdmitted(s, own, start)
	}
	if own.files, err = project.Admit(s.launcher.PID(), start.GetGuard()); err != nil {
		s.launcher.Close()
		return nil, err
	}
	exit, err := r.runAdmitted(s, own, start)
	if files := own.files.End(); err == nil {
		exit.Files = files
	}
	return exit, err
}

// viewOf returns the command's view of the guest, and makes the folders that the view needs.
func (r *Runner) viewOf(start *control.ExecStart) (launch.View, error) {
	view := launch.View{Runtime: start.GetRuntime(), Places: r.Places, SharedKernel: !r.vm}
	home := boot.ProjectHome
	if name := start.GetHome(); name != "" {
		home = boot.NamedHome(name)
		view.Home = &home
		if err := home.Prepare(); err != nil {
			return view, err
		}
	}
	if guest.Link(start.GetLink()) == guest.SharedLink {
		return view, nil
	}
	view.Install = &launch.InstallView{Dir: boot.TempDir + "/" + start.GetId(), From: home, Shared: start.GetShared(), Links: start.GetHomeLinks()}
	view.Home = new(boot.HomeIn(view.Install.Dir))
	return view, view.Home.Create()
}

// runAdmitted runs a command that the workspace has admitted. Its nested commands end with it.
func (r *Runner) runAdmitted(s *session, own runningCommand, start *control.ExecStart) (*api.Exit, error) {
	ctx, end := context.WithCancel(s.stream.Context())
	defer end()
	go r.Calls.accept(ctx, own, s.launcher)
	defer r.track(s.launcher.PID(), own)()
	return s.run(specOf(start))
}

func specOf(start *control.ExecStart) launch.Spec {
	stdio := start.GetStdio()
	return launch.Spec{
		Argv: start.GetArgv(), Env: callers.WithPreload(withFend(withAliases(start.GetEnv())), start.GetArgv()), Dir: start.GetDir(), Umask: int(start.GetUmask()),
		Stdio: [3]api.Stdio_Kind{stdio.GetStdin(), stdio.GetStdout(), stdio.GetStderr()},
		Rows:  uint16(stdio.GetSize().GetRows()), Columns: uint16(stdio.GetSize().GetColumns()),
		Erase: byte(stdio.GetErase()), Ignored: stdio.GetIgnoredSignals(),
		HoldPolls: stdio.GetStdinOnDemand() || stdio.GetKeysOnDemand(), HoldReads: stdio.GetStdinOnDemand(),
	}
}

// withFend adds the sandbox's own fend to the PATH.
func withFend(env [][]byte) [][]byte {
	for i, pair := range env {
		if bytes.HasPrefix(pair, []byte("PATH=")) && !bytes.Contains(pair, []byte(nested.BinDir)) {
			env[i] = append(bytes.Clone(pair), ":"+nested.BinDir...)
		}
	}
	return env
}

func (r *Runner) track(pid int, command runningCommand) (forget func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running[pid] = command
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.running, pid)
	}
}

// oomKills returns how many processes a VM has killed for lack of memory. On a shared kernel
// the count would be the host's, so it returns 0.
func (r *Runner) oomKills() int {
	if !r.vm {
		return 0
	}
	vmstat, _ := os.ReadFile("/proc/vmstat")
	return lastNumber(string(vmstat), "oom_kill ")
}

func isFull(stat unix.Statfs_t) bool {
	const nearlyNothing = 1 << 20
	if stat.Blocks == 0 {
		return false
	}
	return stat.Bavail*uint64(stat.Bsize) < nearlyNothing || (stat.Files > 0 && stat.Ffree == 0)
}
