package command

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/ecosystem/install"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
)

// beginInstall repairs what earlier installs left when they were cut off. For an
// install, it also notes the start, so that the next command can tell if this one is cut off.
func (c *running) beginInstall(ctx context.Context, argv []string) (end func(*api.Exit), err error) {
	own, restores := state.Install{ID: c.id, Line: c.line}, false
	if c.install {
		own.Target, restores = install.TargetOf(argv)
	}
	repair := func() error {
		return c.repairCutOffs(ctx, func(earlier state.Install) bool { return restores && earlier.Target == own.Target })
	}
	if own.Target == "" {
		return func(*api.Exit) {}, repair()
	}
	if plan := c.installPlan(argv); plan.Program != "" {
		own.Dir = plan.Dir
	}
	// Save the record before the repair, so that it also covers a repair that is cut off.
	own.Start = time.Now()
	if c.scratch == nil {
		if err := c.runner.State.SaveInstall(c.caller.Root, own); err != nil {
			return nil, err
		}
	}
	if err := repair(); err != nil {
		c.endInstall(own, nil, true)
		return nil, err
	}
	// An install that is refused before it starts has changed nothing.
	return func(exit *api.Exit) {
		own.Blocked = c.auditor.Outcome().Status != 0
		c.endInstall(own, exit, c.sent && c.wasCutOff(exit))
	}, nil
}

// killTime is how long the processes of a command that was lost may still be writing.
const killTime = 5 * time.Second

// wasCutOff reports whether the command did not end by itself. exit is nil if it was lost.
// A program may catch a signal, and then exit with any status.
func (c *running) wasCutOff(exit *api.Exit) bool {
	const signalled, lastSignal = 128, 31
	status := exit.GetStatus()
	// A nested install gets its signals through its parent.
	if c.parent != nil && c.outermost().interrupted.Load() && status != 0 {
		return true
	}
	return exit == nil || exit.GetSignal() != "" || c.interrupted.Load() || signalled < status && status <= signalled+lastSignal ||
		exit.GetOutOfMemory() || exit.GetDiskFull() || exit.GetWorkspaceFull()
}

func (c *running) endInstall(own state.Install, exit *api.Exit, cutOff bool) {
	var err error
	if own.End = time.Now(); exit == nil {
		own.End = own.End.Add(killTime)
	}
	switch {
	case !cutOff:
		err = c.runner.State.ForgetInstall(c.caller.Root, own.ID)
	case c.scratch != nil: // its files are about to move to a folder that has no record
		_, err = c.auditor.Sandbox.RemovePartial(c.lease.Life, own.CutOff)
	default:
		err = c.runner.State.SaveInstall(c.caller.Root, own)
	}
	if err != nil {
		c.runner.Logger.Warn("an install that ended is not settled", "project", c.caller.Root, "error", err)
	}
}

// cutOffs returns the project's installs that are on record and not running.
func (r *Runner) cutOffs(root string) ([]state.Install, error) {
	// List the running commands both before and after, in case an install starts or ends while the
	// records are read.
	active := r.running.of(root)
	installs, err := r.State.Installs(root)
	active = append(active, r.running.of(root)...)
	return slices.DeleteFunc(installs, func(i state.Install) bool {
		return slices.ContainsFunc(active, func(cmd *running) bool { return cmd.id == i.ID })
	}), err
}

// repairCutOffs removes the partial packages that this command will install again, and tells the user
// of any others.
func (c *running) repairCutOffs(ctx context.Context, redoes func(state.Install) bool) error {
	root, sandbox := c.caller.Root, c.auditor.Sandbox
	if installs, err := c.runner.cutOffs(root); len(installs) == 0 {
		return err
	}
	lock, _ := c.runner.running.repairs.LoadOrStore(root, &sync.Mutex{})
	lock.(*sync.Mutex).Lock()
	defer lock.(*sync.Mutex).Unlock()
	installs, err := c.runner.cutOffs(root)
	if err == nil {
		installs, err = c.runner.State.MergeInstalls(root, installs)
	}
	if err != nil {
		return err
	}
	var removed, left facts.InstallCutOff
	for _, earlier := range installs {
		fact := facts.InstallCutOff{Line: safetext.Line(earlier.Line, 100), ByAudit: earlier.Blocked}
		switch {
		case redoes(earlier):
			found, err := sandbox.RemovePartial(ctx, earlier.CutOff)
			if err != nil {
				return hint.Wrap(fmt.Errorf("remove what `%s` left unfinished: %w", fact.Line, err), "delete node_modules on the host, and install again")
			}
			if err := c.runner.State.ForgetInstall(root, earlier.ID); err != nil {
				return err
			}
			if found {
				fact.Cleaned = true
				removed = fact
			}
		case earlier.Partial:
			left = fact
		default:
			// A failure here only means that the next command looks again.
			if found, err := sandbox.HasPartial(ctx, earlier.CutOff); found || err != nil {
				left, earlier.Partial = fact, found
				_ = c.runner.State.SaveInstall(root, earlier)
			} else {
				_ = c.runner.State.ForgetInstall(root, earlier.ID)
			}
		}
	}
	if removed.Line != "" {
		c.client.notify(removed)
	}
	if left.Line != "" {
		c.client.notify(left)
	}
	return nil
}
