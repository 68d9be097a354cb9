package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
)

func (a *app) claudeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "claude [ARGS…]", Short: "Run Claude Code in the sandbox, with a placeholder for its token",
		DisableFlagParsing: true,
		// Cobra mixes the flags before "claude", which are fend's, with those after it.
		RunE: func(cmd *cobra.Command, _ []string) error {
			root := cmd.Root()
			if err := root.ParseFlags(a.args); err != nil {
				return usageError(root, err)
			}
			return root.RunE(root, root.Flags().Args())
		},
	}
}

func (a *app) claude(ctx context.Context, flags *runFlags, args []string) error {
	plan, err := a.checkClaude(ctx, flags, false)
	if err == nil && len(plan.GetInstall()) > 0 {
		if err = a.installClaude(ctx, flags, plan.GetInstall()); err == nil {
			plan, err = a.checkClaude(ctx, flags, true)
		}
	}
	if err != nil {
		return err
	}
	start, err := flags.start(append([]string{plan.GetProgram()}, args...), a.say)
	if err != nil {
		return err
	}
	start.AllowGit, start.Claude = true, true
	return a.run(ctx, start)
}

func (a *app) checkClaude(ctx context.Context, flags *runFlags, installed bool) (plan *api.ClaudePlan, err error) {
	err = a.call(ctx, func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		stream, err := helper.CheckClaude(ctx, &api.CheckClaudeRequest{Caller: caller, Isolation: flags.isolation, Installed: installed})
		if err != nil {
			return err
		}
		return each(stream.Recv, func(response *api.CheckClaudeResponse) error {
			a.say.progress(response.GetProgress())
			a.say.notices(response.GetNotice())
			plan = response.GetPlan()
			return nil
		})
	})
	return plan, err
}

// installClaude runs a second fend, since a process can attach to one command only.
// Stdin and stdout are kept for Claude Code.
func (a *app) installClaude(ctx context.Context, flags *runFlags, argv []string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	install := exec.CommandContext(ctx, self, append([]string{
		"run", "--here=" + strconv.FormatBool(a.here), "--quiet=" + strconv.FormatBool(a.say.quiet), "--isolation=" + flags.isolation, "--",
	}, argv...)...)
	install.Stdout, install.Stderr = os.Stderr, os.Stderr
	err = install.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		return hint.Wrap(fmt.Errorf("the install of Claude Code failed (%w)", err), "mend the cause above, and run `fend claude` again")
	}
	return err
}
