package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/term"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
)

// A fixer takes one fix through its steps.
type fixer struct {
	*app
	flags  auditFlags
	stream api.Helper_FixClient
	// applied says that the files may have been edited.
	applied bool
}

func (a *app) fix(ctx context.Context, flags auditFlags) error {
	f := &fixer{app: a, flags: flags}
	err := a.call(ctx, f.runSteps)
	if !f.applied || status.Code(err) != codes.Unavailable {
		return err
	}
	undoErr := a.call(ctx, func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		_, err := f.begin(ctx, helper, &api.FixRequest{Step: api.FixRequest_STEP_UNDO, Audit: &api.AuditRequest{Caller: caller}})
		return err
	})
	if undoErr != nil {
		return undoErr
	}
	return hint.Wrap(errors.New("the helper ended during the fix; the files are as they were"), "run the command again")
}

func (f *fixer) begin(ctx context.Context, helper *api.Client, request *api.FixRequest) (_ *api.FixResponse, err error) {
	if f.stream, err = helper.Fix(ctx, noSizeLimit); err != nil {
		return nil, err
	}
	return f.step(request)
}

func (f *fixer) step(request *api.FixRequest) (*api.FixResponse, error) {
	_ = f.stream.Send(request) // if this fails, Recv says why
	return f.stream.Recv()
}

func (f *fixer) runSteps(ctx context.Context, helper *api.Client, caller *api.Caller) error {
	plan, err := f.begin(ctx, helper, &api.FixRequest{
		Audit: &api.AuditRequest{Caller: caller, UpdateDb: f.flags.updateDB}, Breaking: f.flags.force, Prerelease: f.flags.prerelease,
	})
	if err != nil {
		return err
	}
	if len(plan.GetEdits()) == 0 {
		defer f.say.notef("nothing was changed")
		return f.showAudit(plan.GetAudit(), f.flags)
	}
	if f.flags.dryRun {
		defer f.say.notef("nothing was changed, as this is a dry run")
		defer f.writePlan(plan)
		return f.showAudit(plan.GetAudit(), f.flags)
	}
	if !f.flags.json {
		writeFindings(f.out, plan.GetAudit().GetReport().GetFindings())
	}
	f.writePlan(plan)
	if !f.flags.yes {
		if err := f.confirm("Make these changes?"); err != nil {
			return err
		}
	}
	after, err := f.apply(plan)
	if err != nil {
		return err
	}
	f.say.notices(&api.Notice{
		Text: fmt.Sprintf("updated package.json and the lockfile: %s before, %d now",
			plural(int64(len(plan.GetAudit().GetReport().GetFindings())), "finding"), len(after.GetReport().GetFindings())),
		Hint: fmt.Sprintf("install the new versions with `fend %s install`", plan.GetArgv()[0]),
	})
	return f.showAudit(after, f.flags)
}

func (f *fixer) writePlan(plan *api.FixResponse) {
	to := f.out
	if f.flags.json {
		to = f.say.to
	}
	file := ""
	for _, e := range plan.GetEdits() {
		if e.GetFile() != file {
			file = e.GetFile()
			fmt.Fprintf(to, "\nChanges to %s:\n", safe(file))
		}
		keys, change := e.GetKeys(), "add "+e.GetTo()
		if e.GetFrom() != "" {
			change = e.GetFrom() + " → " + e.GetTo()
		}
		fmt.Fprintln(to, safe(fmt.Sprintf("  %s %q: %s", strings.Join(keys[:len(keys)-1], "."), keys[len(keys)-1], change)))
	}
	fmt.Fprintf(to, "Then, in the sandbox: %s\n\n", strings.Join(plan.GetArgv(), " "))
}

// apply edits the manifests and runs the package manager. It catches signals, so that it can restore
// the files before fend exits.
func (f *fixer) apply(plan *api.FixResponse) (*api.AuditResponse, error) {
	signals := make(chan os.Signal, 8)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	defer signal.Stop(signals)
	if _, err := f.step(&api.FixRequest{Step: api.FixRequest_STEP_APPLY}); err != nil {
		f.applied = status.Code(err) == codes.Unavailable
		return nil, err
	}
	f.applied = true
	failure := f.runManager(plan, signals)
	if failure == nil {
		last, err := f.step(&api.FixRequest{Step: api.FixRequest_STEP_KEEP})
		return last.GetAudit(), err
	}
	if _, err := f.step(&api.FixRequest{Step: api.FixRequest_STEP_UNDO}); err != nil {
		return nil, err
	}
	if _, interrupted := errors.AsType[exitStatus](failure); interrupted {
		f.say.write("interrupted; package.json and the lockfile are as they were", "")
		return nil, failure
	}
	return nil, hint.Wrap(fmt.Errorf("%s could not update the lockfile (%w); package.json and the lockfile are as they were", plan.GetArgv()[0], failure),
		"see its output above, or make the changes by hand")
}

// runManager starts fend itself, so that the package manager is a command like
// any other. After a signal, it returns the status to end with.
func (f *fixer) runManager(plan *api.FixResponse, signals <-chan os.Signal) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	args := append([]string{"run", fmt.Sprint("--here=", f.here), fmt.Sprint("--quiet=", f.say.quiet), "--"}, plan.GetArgv()...)
	cmd := &exec.Cmd{Path: self, Args: append([]string{self}, args...), Dir: plan.GetDir(), Stdout: os.Stderr, Stderr: os.Stderr}
	if term.IsTerminal(int(os.Stdin.Fd())) {
		cmd.Stdin = os.Stdin
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	var interrupted error
	for {
		select {
		case sig := <-signals:
			number, _ := sig.(syscall.Signal)
			interrupted = exitStatus(128 + number)
			_ = cmd.Process.Signal(sig)
		case err := <-ended:
			// In a raw terminal, Ctrl-C reaches the package manager alone.
			if how, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); how.Signal() == syscall.SIGINT || how.ExitStatus() == 128+int(syscall.SIGINT) {
				err = exitStatus(128 + syscall.SIGINT)
			}
			if interrupted != nil {
				return interrupted
			}
			return err
		}
	}
}
