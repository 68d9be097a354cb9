package cli

import (
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/internal/programs"
)

func (a *app) selftestCommand() *cobra.Command {
	var isolation string
	var asJSON bool
	cmd := &cobra.Command{
		Use: "selftest", Short: "See the boundary hold on this machine", Args: takes(0, 0),
		Long: `Install harmless probes that try what malicious packages have done, and show
what became of each. They go for the canaries and mock servers of a made-up
user, never for your own files or tokens.

The exit status is 1 if any got through, and 125 if any could not be tested.`,
		RunE: func(*cobra.Command, []string) error {
			own, err := programs.Beside()
			if err != nil {
				return err
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			// The self-test is part of fend-helper, because linking its mock servers here would slow every
			// command.
			err = syscall.Exec(own.Helper(), []string{
				own.Helper(), "selftest", "-fend=" + self, "-isolation=" + isolation,
				"-json=" + strconv.FormatBool(asJSON), "-quiet=" + strconv.FormatBool(a.say.quiet),
			}, os.Environ())
			return programs.Reinstall(fmt.Errorf("start %s: %w", own.Helper(), err))
		},
	}
	isolationFlag(cmd, &isolation)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}
