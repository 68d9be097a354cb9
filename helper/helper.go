// Package helper is fend's one process with state. It serves the API to thin
// clients, and owns the sandboxes, their policies and the call log.
package helper

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/audit/vetting"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/helper/guard"
	"github.com/fend-dev/fend/helper/ports"
	"github.com/fend-dev/fend/helper/questions"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/scratch"
	"github.com/fend-dev/fend/helper/secrets"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/helper/tools"
	"github.com/fend-dev/fend/helper/watch"
	"github.com/fend-dev/fend/internal/localrpc"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/network/registry"
	"github.com/fend-dev/fend/network/session"
	"github.com/fend-dev/fend/vmm/cache"
)

type server struct {
	api.UnimplementedHelperServer
	api.UnimplementedSecretsServer
	api.UnimplementedProjectsServer
	paths         api.Paths
	programs      programs.Dir
	logger        *slog.Logger
	state         state.Store
	cache         *cache.Cache
	sandboxes     *sandbox.Manager
	guards        guard.Keeper
	history       history.Keeper
	changeStreams history.Streams
	scratch       *scratch.Store
	calls         *calllog.Log
	secrets       *secrets.Store
	tools         *tools.Store
	toolChecks    vetting.ToolChecks
	tarballs      *registry.Cache
	inventories   vetting.Inventories
	malware       *audit.KnownMalware
	questions     questions.Broker
	running       runningCommands
	ports         ports.Forwarder
	watchers      watch.Hub
	gate          *versionGate
	// news tells those who watch the projects that something may have changed.
	news    news
	blocked recentlyBlocked
	// life ends once the helper is on its way out.
	life context.Context
	// logNoticeTold is the call log's last notice that a command was shown.
	logNoticeTold atomic.Pointer[string]
	callEnded     func()
	// quit makes Serve return.
	quit context.CancelFunc
}

// Serve runs the helper that the environment selects, until ctx ends or a client
// stops it. If that helper runs already, Serve returns at once. It closes its
// standard streams when it is ready, which is what its starter waits for.
func Serve(ctx context.Context) error {
	paths, err := api.Locate()
	if err != nil {
		return err
	}
	lock, err := claimHome(ctx, paths)
	if errors.Is(err, errAlreadyRunning) {
		return nil
	}
	if err != nil {
		return explainFull(err, paths)
	}
	// The lock goes with the process, so whoever waits for it finds the helper gone.
	defer runtime.KeepAlive(lock)
	return explainFull(serve(ctx, paths, lock), paths)
}

func serve(ctx context.Context, paths api.Paths, lock *os.File) error {
	diagnostics, err := openDiagnostics(paths.Diagnostics())
	if err != nil {
		return err
	}
	defer diagnostics.Close()
	s := &server{paths: paths, state: state.In(paths.Home), logger: slog.New(slog.NewTextHandler(diagnostics, nil))}
	served := make(chan struct{})
	s.callEnded = sync.OnceFunc(func() { close(served) })
	ctx, s.quit = context.WithCancel(ctx)
	defer s.quit()
	// Work in the background that panics has been logged, and there is nothing more to end.
	s.life = panics.WithHandler(ctx, func(error) {})
	if err := s.open(); err != nil {
		return err
	}
	defer s.calls.Close()

	listener, err := listen(paths)
	if err != nil {
		return err
	}
	rpc := localrpc.NewServer(api.MaxMessage,
		grpc.UnaryInterceptor(s.unaryFailure), grpc.StreamInterceptor(s.streamFailure), grpc.WaitForHandlers(true),
		// Stopping waits for a client that has connected and says nothing.
		grpc.ConnectionTimeout(10*time.Second))
	api.RegisterHelperServer(rpc, s)
	api.RegisterSecretsServer(rpc, s)
	api.RegisterProjectsServer(rpc, s)
	api.RegisterVariablesServer(rpc, variablesService{server: s})
	api.RegisterToolsServer(rpc, toolsService{server: s})
	api.RegisterChangesServer(rpc, changesService{server: s})
	viewer := &viewerService{server: s, started: time.Now()}
	api.RegisterViewerServer(rpc, viewer)
	if err := detach(diagnostics); err != nil {
		return errors.Join(err, listener.Close())
	}
	s.logger.Info("helper started", "version", api.Version, "pid", os.Getpid())

	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(panics.Guard(s.life, func() { s.reclaimRegularly(ctx, served) }))
	tasks.Go(func() {
		<-ctx.Done()
		s.gate.close()
		viewer.close()
		s.sandboxes.Close()
		// Long enough for each command to tell its client why it ended.
		timer := time.AfterFunc(time.Second, rpc.Stop)
		defer timer.Stop()
		rpc.GracefulStop()
		s.logger.Info("helper stopped")
	})
	defer s.quit()
	return s.stayReachable(ctx, rpc, listener, lock)
}

func (s *server) open() (err error) {
	if s.programs, err = programs.Beside(); err != nil {
		return err
	}
	s.secrets, s.tools = secrets.In(s.paths.Home), tools.In(s.paths.Home)
	s.malware = &audit.KnownMalware{Dir: s.paths.Home, Logger: s.logger}
	s.secrets.Changed, s.ports.Changed, s.history.Changed = s.news.announce, s.news.announce, s.news.announce
	s.gate = newVersionGate(s.programs.Helper(), s.quit)
	if s.cache, err = cache.Open(s.paths.Cache); err != nil {
		return err
	}
	if s.tarballs, err = registry.OpenCache(filepath.Join(s.paths.Cache, "tarballs"), registry.DefaultCacheSize, s.logger); err != nil {
		s.logger.Warn("tarballs are not cached", "error", err)
	}
	// Whatever is in it belonged to a helper that was killed.
	runDir := filepath.Join(s.paths.Home, "run")
	if err := errors.Join(os.RemoveAll(runDir), os.Mkdir(runDir, 0o700)); err != nil {
		return err
	}
	s.sandboxes = &sandbox.Manager{
		State: s.state, Cache: s.cache, Programs: s.programs, RunDir: runDir, NewNetwork: s.newNetwork,
		Changed: s.news.announce, Logger: s.logger,
	}
	s.scratch = scratch.NewStore(s.paths.Home, func(root string) error {
		_, err := s.sandboxes.Clean(root)
		return err
	})
	s.calls, err = calllog.Open(filepath.Join(s.paths.Home, "calls.db"), calllog.Options{Logger: s.logger})
	return err
}

func (s *server) newNetwork(project string, frames io.ReadWriteCloser, mtu int, owner sandbox.OwnerFunc, panicked func(error)) (*session.Network, error) {
	return session.New(session.Config{
		Project: s.scratch.Name(project), Frames: frames, MTU: mtu, Owner: owner, Record: s.calls.Record, Questions: &s.questions,
		Remember: func(rule netpolicy.Rule, allow bool) error { return s.rememberAnswer(project, rule, allow) },
		Tarballs: s.tarballs, Panicked: panicked,
		Logger: s.logger.With("project", project),
	})
}

// reclaimRegularly lets the call that the helper was started for go first: after
// a month away, that call wants the very image and disk that would be deleted.
func (s *server) reclaimRegularly(ctx context.Context, served <-chan struct{}) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-served:
			served = nil
		case <-time.After(time.Hour):
		}
		if err := s.scratch.Reclaim(time.Now()); err != nil {
			s.logger.Warn("scratch workspaces not reclaimed", "error", err)
		}
		s.sandboxes.Reclaim()
		if err := s.tools.Reclaim(); err != nil {
			s.logger.Warn("the layers of removed tools not reclaimed", "error", err)
		}
		s.pruneHistories()
	}
}
