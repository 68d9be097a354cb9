package cli

import (
	"context"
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
