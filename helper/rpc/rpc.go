// Package rpc has the helper's gRPC handlers, one file for each service. A handler
// passes its request to the package that has the logic. The interceptors check the
// client's version, contain panics, and give each error its remedy.
package rpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/activity"
	"github.com/fend-dev/fend/helper/audits"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/changes"
	"github.com/fend-dev/fend/helper/command"
	"github.com/fend-dev/fend/helper/doctor"
	"github.com/fend-dev/fend/helper/overview"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/helper/tools"
	"github.com/fend-dev/fend/helper/viewer"
	"github.com/fend-dev/fend/internal/localrpc"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/secrets"
)

// Backend has the parts of the helper that answer calls.
type Backend struct {
	Paths     api.Paths
	Callers   *caller.Resolver
	State     state.Store
	Sandboxes *sandbox.Manager
	Commands  *command.Runner
	Policy    *policy.Service
	Blocked   *policy.RecentlyBlocked
	Changes   *changes.Service
	Activity  *activity.Service
	Audits    *audits.Service
	Overview  *overview.Service
	Notifier  *overview.Notifier
	Doctor    *doctor.Service
	Viewer    *viewer.Server
	Secrets   *secrets.Store
	Tools     *tools.Store
	Calls     *calllog.Log
	Questions *questions.Broker
	Versions  *VersionCheck
	// Life ends when the helper begins to stop, and Quit makes it do so.
	Life context.Context
	Quit func()
	// CallEnded is called after each call.
	CallEnded func()
}

// NewServer returns a server with all of the API's services.
func NewServer(b *Backend) *grpc.Server {
	server := localrpc.NewServer(api.MaxMessage,
		grpc.UnaryInterceptor(b.interceptUnary), grpc.StreamInterceptor(b.interceptStream), grpc.WaitForHandlers(true),
		// GracefulStop waits for a client that has connected and says nothing, so limit how long that can take.
		grpc.ConnectionTimeout(10*time.Second))
	api.RegisterHelperServer(server, helperService{Backend: b})
	api.RegisterSecretsServer(server, secretsService{Backend: b})
	api.RegisterProjectsServer(server, projectsService{Backend: b})
	api.RegisterVariablesServer(server, variablesService{Backend: b})
	api.RegisterToolsServer(server, toolsService{Backend: b})
	api.RegisterChangesServer(server, changesService{Backend: b})
	api.RegisterViewerServer(server, viewerService{Backend: b})
	return server
}

// errStopping gives a client the same status code as a lost connection.
var errStopping = status.Error(codes.Unavailable, "the helper has stopped")

// untilStopping returns a context that also ends when the helper begins to stop. Streams that never
// end by themselves use it, or they would delay the stop.
func (b *Backend) untilStopping(call context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(call)
	detach := context.AfterFunc(b.Life, func() { cancel(errStopping) })
	return ctx, func() {
		detach()
		cancel(nil)
	}
}

// watchPace bounds the work that a guest can cause with a flood of blocked calls.
const watchPace = 100 * time.Millisecond

// watch calls send at once, and again after each change or each value from also, which may be nil.
func (b *Backend) watch(call context.Context, also <-chan struct{}, send func() error) error {
	ctx, cancel := b.untilStopping(call)
	defer cancel()
	for ctx.Err() == nil {
		changed := b.Notifier.Next()
		if err := send(); err != nil {
			return err
		}
		time.Sleep(watchPace)
		select {
		case <-changed:
		case <-also:
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}
