package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/wire"
)

func (a *app) setupCommand() *cobra.Command {
	var isolation string
	cmd := &cobra.Command{Use: "setup", Short: "Prepare the guest image and Node ahead of time, and mend what is damaged", Args: takes(0, 0)}
	isolationFlag(cmd, &isolation)
	update := cmd.Flags().Bool("update", false, "rebuild the image with Debian's current packages")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var lostTools []string
		err := a.call(cmd.Context(), func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
			return untilInterrupt(ctx, func(ctx context.Context) error {
				stream, err := helper.Setup(ctx, &api.SetupRequest{Caller: caller, Isolation: isolation, Update: *update})
				if err != nil {
					return err
				}
				return wire.Each(stream.Recv, func(response *api.SetupResponse) error {
					a.say.progress(response.GetProgress())
					a.say.notices(response.GetNotice())
					lostTools = append(lostTools, response.GetLostTools()...)
					return nil
				})
			})
		})
		if err != nil || len(lostTools) == 0 {
			return err
		}
		return a.installTools(cmd.Context(), &runFlags{isolation: isolation}, &api.ToolInstall{Update: true, Names: lostTools})
	}
	return cmd
}

// untilInterrupt ends a long job at Ctrl-C, with the status that a shell would show.
func untilInterrupt(ctx context.Context, job func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	if err := job(ctx); ctx.Err() == nil {
		return err
	}
	return exitStatus(api.StatusDeclined)
}

func (a *app) doctorCommand() *cobra.Command {
	var isolation string
	cmd := &cobra.Command{Use: "doctor", Short: "Check what fend needs of this machine", Args: takes(0, 0)}
	isolationFlag(cmd, &isolation)
	cmd.RunE = a.calling(func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		report, err := helper.Doctor(ctx, &api.DoctorRequest{Caller: caller, Isolation: isolation})
		if err != nil {
			return err
		}
		a.printChecks(report.GetChecks())
		if !report.GetReady() {
			fmt.Fprintln(a.out, "\nfend cannot run commands until what is marked FAIL is mended.")
			return exitStatus(1)
		}
		fmt.Fprintln(a.out, "\nfend can run commands here.")
		return nil
	})
	return cmd
}

func (a *app) printChecks(checks []*api.Check) {
	var group string
	for _, check := range checks {
		if check.GetGroup() != group {
			if group = check.GetGroup(); group == "fend" {
				fmt.Fprintln(a.out, group)
			} else {
				fmt.Fprintf(a.out, "\n%s driver\n", safe(group))
			}
		}
		mark := "FAIL"
		if check.GetMet() {
			mark = "ok"
		} else if check.GetOptional() {
			mark = "no"
		}
		fmt.Fprintf(a.out, "  %-4s  %s: %s\n", mark, safe(check.GetName()), safe(check.GetDetail()))
		if check.GetRemedy() != "" {
			fmt.Fprintf(a.out, "        fix: %s\n", safe(check.GetRemedy()))
		}
	}
}
