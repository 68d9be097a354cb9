package cli

import (
	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api/guest"
)

// agentCommands lists the coding agents as subcommands, only so that help and completion show them.
// Each runs like any other tool.
func (a *app) agentCommands() (commands []*cobra.Command) {
	for _, name := range guest.Agents {
		commands = append(commands, &cobra.Command{
			Use: name + " [ARGS…]", Short: "Run this coding agent in the sandbox, with a placeholder for its token",
			DisableFlagParsing: true,
			// Cobra mixes fend's flags, before the name, with the agent's, after it, so parse the command
			// line again.
			RunE: func(cmd *cobra.Command, _ []string) error {
				root := cmd.Root()
				if err := root.ParseFlags(a.args); err != nil {
					return usageError(root, err)
				}
				return root.RunE(root, root.Flags().Args())
			},
		})
	}
	return commands
}
