package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
)

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init", Short: "Write a starting .fend.toml for this project", Args: takes(0, 0),
		RunE: a.calling(func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
			written, err := helper.Init(ctx, &api.InitRequest{Caller: caller})
			if err == nil {
				a.say.notef("wrote %s", safe(written.GetPath()))
			}
			return err
		}),
	}
}
