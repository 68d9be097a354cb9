package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/browser"
	"github.com/fend-dev/fend/internal/hint"
)

func (a *app) uiCommand() *cobra.Command {
	var noOpen bool
	cmd := &cobra.Command{Use: "ui", Short: "Open the log viewer in your browser", Args: takes(0, 0)}
	cmd.Flags().BoolVar(&noOpen, "no-open", false, "only print its address")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.call(cmd.Context(), func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
			viewer, err := helper.OpenViewer(ctx, &api.OpenViewerRequest{Caller: caller})
			if err != nil {
				return err
			}
			if _, err := fmt.Fprintln(a.out, viewer.GetUrl()); err != nil || noOpen {
				return err
			}
			// Failing to open a browser is not an error, since the user can open the address themselves.
			if err := browser.Open(viewer.GetLaunchUrl()); err != nil {
				a.say.notices(&api.Notice{Text: err.Error(), Hint: hint.Of(err)})
			}
			return nil
		})
	}
	return cmd
}
