package sandbox

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/api/guest"
	"github.com/fend-dev/fend/api/guest/control"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/files/locks"
	"github.com/fend-dev/fend/files/mirror"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/localrpc"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/network/session"
)

// A Lease is one command's hold on a running sandbox.
type Lease struct {
	Network *session.Network
	Agent   *control.Conn
	Locks   *locks.Server
	Mirror  *mirror.Mirror
	// Life ends with this boot of the sandbox. Leases on the same boot have the same one.
	Life context.Context
	// Stopping ends, with the reason, when the sandbox is to stop. Its commands then have a few seconds to end.
	Stopping context.Context
	// VM and Size describe the sandbox as it was booted.
	VM   bool
	Size config.VM
	// Places is where commands see the project.
	Places guest.Places
	// DefaultRegistry is the URL that the command's npm uses when nothing names another.
	DefaultRegistry string
	// Registries are Python's indexes, and those that the command's package managers add to the user's.
	Registries []session.Registry
	// Tools maps each package manager that the command has, other than npm, to its version.
	Tools map[string]string
	// Env has the variables, as NAME=VALUE, that point tools to what the sandbox provides.
	Env []string
	// Release must be called once, when the command has ended.
	Release func()

	sandbox *sandbox
	in      *instance
	runtime *control.Runtime
	home    string
}

func newLease(s *sandbox, in *instance, release func()) *Lease {
	env := slices.Concat(rootsEnv, []string{"NPM_CONFIG_GLOBALCONFIG=" + guest.FilesDir + "/" + guest.NpmrcFile})
	size := in.bootSettings.size
	size.Disk = max(size.Disk, in.disk.Size)
	return &Lease{
		Network: in.network, Agent: in.agent, Locks: in.locks, Mirror: in.mirror, Life: in.ctx, Stopping: in.stopping, VM: in.info.VM, Size: size,
		Env: env, Places: in.places, Release: release, sandbox: s, in: in,
	}
}

// provide gives the command its tools, until the lease is released.
func (l *Lease) provide(ctx context.Context, req Request, tools *toolset) error {
	l.sandbox.noteCommand(l.in, req)
	if err := checkPython(l.in.image, req); err != nil {
		return err
	}
	done, err := l.in.mount(ctx, tools, req.Report)
	if err != nil {
		return l.Explain(err)
	}
	release := l.Release
	l.Release = func() {
		done()
		release()
		l.sandbox.afterCommand(l.in)
	}
	l.in.choices.remember(tools)
	tools.fillLease(l, req)
	l.home = l.in.homes.use(req.Home)
	return l.activate(req.Needs.VirtualEnv)
}

// Exec opens a command's stream to the agent. It ends with ctx or with the sandbox.
// Its start is given the lease's layers and home.
// The bytes of an output are good until the next Recv.
func (l *Lease) Exec(ctx context.Context) (control.Agent_ExecClient, error) {
	ctx, cancel := context.WithCancel(ctx)
	detach := context.AfterFunc(l.in.ctx, cancel)
	context.AfterFunc(ctx, func() { detach() })
	stream, err := l.in.agent.Exec(ctx)
	if err != nil {
		return nil, err
	}
	return execStream{stream, l, localrpc.RecvInPlace[api.Output](stream)}, nil
}

type execStream struct {
	control.Agent_ExecClient
	lease   *Lease
	receive func() (*api.Output, error)
}

func (s execStream) Send(request *control.ExecRequest) error {
	if start := request.GetStart(); start != nil {
		start.Runtime, start.Home = s.lease.runtime, s.lease.home
	}
	return s.Agent_ExecClient.Send(request)
}

func (s execStream) Recv() (*api.Output, error) { return s.receive() }

// Explain turns the error of a call to the agent into one for the user.
func (l *Lease) Explain(err error) error {
	if l.in.ctx.Err() != nil || status.Code(err) == codes.Unavailable {
		return l.in.failAfterCall(err)
	}
	if hint.Of(err) != "" { // only the helper's own errors have a hint, and they are worded already
		return err
	}
	err = errors.New("the sandbox could not run the command: " + safetext.Line(status.Convert(err).Message(), 400))
	return hint.Wrap(err, facts.RestartAndCheck)
}

// OOMKills counts the processes that a memory limit outside the guest has killed.
func (l *Lease) OOMKills() int { return l.in.oomKills() }
