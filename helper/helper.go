// Package helper starts fend's one process with state, and wires its parts
// together. The parts are the packages below it: start with package command.
package helper

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/rpc"
	"github.com/fend-dev/fend/internal/panics"
)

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
		return rpc.ExplainFullDisk(err, paths)
	}
	// Keep the lock until the process exits, so that whoever waits for it finds the helper gone.
	defer runtime.KeepAlive(lock)
	return rpc.ExplainFullDisk(serve(ctx, paths, lock), paths)
}

func serve(ctx context.Context, paths api.Paths, lock *os.File) error {
	diagnostics, err := openDiagnostics(paths.Diagnostics())
	if err != nil {
		return err
	}
	defer diagnostics.Close()
	logger := slog.New(slog.NewTextHandler(diagnostics, nil))
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	// A panic in background work has been logged, and has no call or sandbox to end.
	ctx = panics.WithHandler(ctx, func(error) {})
	backend, err := assemble(ctx, paths, quit, logger)
	if err != nil {
		return err
	}
	defer backend.Calls.Close()
	served := make(chan struct{})
	backend.CallEnded = sync.OnceFunc(func() { close(served) })

	listener, err := listen(paths)
	if err != nil {
		return err
	}
	server := rpc.NewServer(backend)
	if err := detach(diagnostics); err != nil {
		return errors.Join(err, listener.Close())
	}
	logger.Info("helper started", "version", api.Version, "pid", os.Getpid())

	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(panics.Guard(ctx, func() { reclaimRegularly(ctx, backend, served, logger) }))
	tasks.Go(func() {
		<-ctx.Done()
		backend.Versions.Close()
		backend.Viewer.Close()
		backend.Sandboxes.Close()
		// Long enough for each command to tell its client why it ended.
		timer := time.AfterFunc(time.Second, server.Stop)
		defer timer.Stop()
		server.GracefulStop()
		logger.Info("helper stopped")
	})
	defer quit()
	return stayReachable(ctx, server, listener, lock, paths, backend.Versions.RetireIfIdle, logger)
}

// reclaimRegularly deletes what is long unused, every hour. Its first pass waits until a call has
// ended: after a month away, that call needs the very image and disk that would be deleted.
func reclaimRegularly(ctx context.Context, b *rpc.Backend, served <-chan struct{}, logger *slog.Logger) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-served:
			served = nil
		case <-time.After(time.Hour):
		}
		if err := b.Commands.Scratch.Reclaim(time.Now()); err != nil {
			logger.Warn("scratch workspaces not reclaimed", "error", err)
		}
		b.Sandboxes.Reclaim()
		if err := b.Tools.Reclaim(); err != nil {
			logger.Warn("the layers of removed tools not reclaimed", "error", err)
		}
		b.Changes.Prune()
	}
}
