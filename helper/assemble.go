package helper

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/audit"
	"github.com/fend-dev/fend/files/history"
	"github.com/fend-dev/fend/files/scratch"
	"github.com/fend-dev/fend/helper/activity"
	"github.com/fend-dev/fend/helper/audits"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/changes"
	"github.com/fend-dev/fend/helper/command"
	"github.com/fend-dev/fend/helper/doctor"
	"github.com/fend-dev/fend/helper/overview"
	"github.com/fend-dev/fend/helper/policy"
	"github.com/fend-dev/fend/helper/rpc"
	"github.com/fend-dev/fend/helper/sandbox"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/helper/tools"
	"github.com/fend-dev/fend/helper/viewer"
	"github.com/fend-dev/fend/internal/programs"
	"github.com/fend-dev/fend/internal/questions"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/network/ports"
	"github.com/fend-dev/fend/network/registry"
	"github.com/fend-dev/fend/network/session"
	"github.com/fend-dev/fend/secrets"
	"github.com/fend-dev/fend/vmm/cache"
)

// assemble opens the helper's stores, and connects its parts. life ends when the helper stops.
func assemble(life context.Context, paths api.Paths, quit func(), logger *slog.Logger) (*rpc.Backend, error) {
	own, err := programs.Beside()
	if err != nil {
		return nil, err
	}
	layers, err := cache.Open(paths.Cache)
	if err != nil {
		return nil, err
	}
	tarballs, err := registry.OpenCache(filepath.Join(paths.Cache, "tarballs"), registry.DefaultCacheSize, logger)
	if err != nil {
		logger.Warn("tarballs are not cached", "error", err)
	}
	// Whatever is in it belonged to a helper that was killed.
	runDir := filepath.Join(paths.Home, "run")
	if err := errors.Join(os.RemoveAll(runDir), os.Mkdir(runDir, 0o700)); err != nil {
		return nil, err
	}
	calls, err := calllog.Open(filepath.Join(paths.Home, "calls.db"), calllog.Options{Logger: logger})
	if err != nil {
		return nil, err
	}

	b := &rpc.Backend{
		Paths: paths, State: state.In(paths.Home), Calls: calls, Secrets: secrets.In(paths.Home), Tools: tools.In(paths.Home),
		Questions: &questions.Broker{}, Blocked: &policy.RecentlyBlocked{}, Notifier: &overview.Notifier{},
		Viewer: &viewer.Server{Paths: paths, Logger: logger}, Versions: rpc.NewVersionCheck(own.Helper(), quit), Life: life, Quit: quit,
	}
	changed := b.Notifier.Notify
	b.Secrets.Changed = changed
	b.Sandboxes = &sandbox.Manager{State: b.State, Cache: layers, Programs: own, RunDir: runDir, Changed: changed, Logger: logger}
	b.Callers = &caller.Resolver{Paths: paths, State: b.State, Sandboxes: b.Sandboxes, Cache: layers}
	workspaces := scratch.NewStore(paths.Home, func(root string) error {
		_, err := b.Sandboxes.Clean(root)
		return err
	})
	forwarder := &ports.Forwarder{Changed: changed}

	b.Changes = &changes.Service{Callers: b.Callers, State: b.State, Keeper: &history.Keeper{Changed: changed}, Logger: logger}
	b.Audits = &audits.Service{Paths: paths, Callers: b.Callers, State: b.State, Malware: &audit.KnownMalware{Dir: paths.Home, Logger: logger}}
	b.Commands = &command.Runner{
		Paths: paths, Callers: b.Callers, State: b.State, Sandboxes: b.Sandboxes, Scratch: workspaces, Secrets: b.Secrets, Tools: b.Tools,
		Calls: calls, Questions: b.Questions, Ports: forwarder, Changes: b.Changes, Audits: b.Audits, Blocked: b.Blocked,
		Changed: changed, Life: life, Logger: logger,
	}
	b.Changes.CatchUp, b.Audits.AwaitCommand = b.Commands.CatchUp, b.Commands.AwaitCommand
	b.Policy = &policy.Service{Callers: b.Callers, State: b.State, Cache: layers, Calls: calls, Changed: b.Commands.PolicyChanged}
	b.Activity = &activity.Service{Callers: b.Callers, State: b.State, Calls: calls, Policy: b.Policy, Changes: b.Changes, Started: time.Now()}
	b.Overview = &overview.Service{
		Paths: paths, Callers: b.Callers, State: b.State, Sandboxes: b.Sandboxes, Secrets: b.Secrets, Ports: forwarder, Changes: b.Changes, Blocked: b.Blocked,
	}
	b.Doctor = &doctor.Service{Paths: paths, Programs: own, Callers: b.Callers, Cache: layers, Sandboxes: b.Sandboxes, Tools: b.Tools}

	b.Sandboxes.NewNetwork = func(root string, frames io.ReadWriteCloser, mtu int, owner sandbox.OwnerFunc, panicked func(error)) (*session.Network, error) {
		return session.New(session.Config{
			Project: workspaces.Name(root), Frames: frames, MTU: mtu, Owner: owner, Record: calls.Record, Questions: b.Questions,
			Remember: func(rule netpolicy.Rule, allow bool) error { return b.Policy.RememberAnswer(root, rule, allow) },
			Tarballs: tarballs, Panicked: panicked, Logger: logger.With("project", root),
		})
	}
	return b, nil
}
