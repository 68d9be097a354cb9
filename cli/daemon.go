package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/reach"
	"github.com/fend-dev/fend/internal/service"
)

func (a *app) daemonCommand() *cobra.Command {
	return group("daemon", "Start, stop or register the helper, which owns the sandboxes",
		&cobra.Command{
			Use: "start", Short: "Start the helper (any command does, too)", Args: takes(0, 0),
			RunE: func(cmd *cobra.Command, _ []string) error { return a.call(cmd.Context(), a.startDaemon) },
		},
		&cobra.Command{
			Use: "stop", Short: "Stop the helper and every sandbox", Args: takes(0, 0),
			RunE: func(cmd *cobra.Command, _ []string) error { return a.stopDaemon(cmd.Context()) },
		},
		&cobra.Command{
			Use: "install", Short: "Have launchd or systemd start the helper at login, and after a crash", Args: takes(0, 0),
			RunE: func(cmd *cobra.Command, _ []string) error { return a.installDaemon(cmd.Context()) },
		},
		&cobra.Command{
			Use: "uninstall", Short: "Start neither the helper nor the menu bar at login; keep all settings and history", Args: takes(0, 0),
			RunE: func(cmd *cobra.Command, _ []string) error { return a.uninstallDaemon(cmd.Context()) },
		})
}

func (a *app) startDaemon(ctx context.Context, helper *api.Client, caller *api.Caller) error {
	status, err := helper.Status(ctx, &api.StatusRequest{Caller: caller})
	if err != nil {
		return err
	}
	a.say.notef("the helper is running (pid %d)", status.GetPid())
	if status.GetVersion() != api.Version {
		a.say.notef("it is fend %s, and the next command replaces it if it is idle", safe(status.GetVersion()))
	}
	return nil
}

func (a *app) stopDaemon(ctx context.Context) error {
	paths, err := api.Locate()
	if err != nil {
		return err
	}
	switch err := reach.Stop(ctx, paths); {
	case errors.Is(err, api.ErrNotRunning):
		a.say.notef("the helper is not running")
	case err != nil:
		return err
	default:
		a.say.notef("the helper has stopped")
	}
	return nil
}

func (a *app) installDaemon(ctx context.Context) error {
	paths, err := api.Locate()
	if err != nil {
		return err
	}
	done, err := reach.Install(ctx, paths)
	if err != nil {
		return err
	}
	a.say.notef("%s starts the helper at login (%s)", done.Manager, safe(done.File))
	if done.Busy {
		a.say.notices(&api.Notice{
			Text: "the helper that runs now has a command, so it was left alone",
			Hint: "to hand over before the next login, run `fend daemon install` again once that has ended",
		})
	}
	return nil
}

func (a *app) uninstallDaemon(ctx context.Context) error {
	paths, err := api.Locate()
	if err != nil {
		return err
	}
	busy, err := reach.Uninstall(ctx, paths)
	switch {
	case errors.Is(err, service.ErrNotInstalled):
		a.say.notef("the helper is not registered")
	case err != nil:
		return err
	default:
		a.say.notef("the helper no longer starts at login; any command still starts it")
	}
	if busy {
		a.say.notices(&api.Notice{Text: "it has a command, so it runs on", Hint: "`fend daemon stop` ends both"})
	}
	// Disable the menu bar too, or it would start the helper at the next login.
	var menuBar service.LoginItem
	enabled := menuBar.Enabled()
	if err = menuBar.Disable(); err == nil && enabled {
		a.say.notef("the menu bar no longer starts at login")
	}
	return err
}
