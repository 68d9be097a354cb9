package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
)

func (a *app) trustCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "trust", Short: "Show what this project's .fend.toml widens, and approve it", Args: takes(0, 0)}
	yes := cmd.Flags().BoolP("yes", "y", false, "approve without asking")
	cmd.RunE = a.calling(func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		pending, err := helper.Trust(ctx, &api.TrustRequest{Caller: caller})
		if err != nil {
			return err
		}
		if len(pending.GetWidenings()) == 0 {
			a.say.notef("nothing in this project waits for approval")
			return nil
		}
		fmt.Fprintf(a.out, "%s asks to widen its sandbox:\n", safe(pending.GetProject()))
		for _, w := range pending.GetWidenings() {
			fmt.Fprintf(a.out, "  %s: %s = %s\n      this would %s\n", safe(w.GetFile()), safe(w.GetKey()), safe(w.GetValue()), safe(w.GetEffect()))
		}
		if !*yes {
			if err := a.confirm("Approve exactly these values?"); err != nil {
				return err
			}
		}
		if _, err := helper.Trust(ctx, &api.TrustRequest{Caller: caller, Approve: pending.GetDigest()}); err != nil {
			return err
		}
		a.say.notef("approved; a changed or added value will need approval again")
		return nil
	})
	return cmd
}

// confirm returns nil only if the user, at a terminal, says yes.
func (a *app) confirm(question string) error {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		a.say.failure(hint.Wrap(errors.New("nothing was approved, since there is no terminal to ask on"), "add -y to approve without being asked"))
		return exitStatus(api.StatusDeclined)
	}
	fmt.Fprintf(a.say.to, "%s [y/N] ", question)
	line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	if answer := strings.ToLower(strings.TrimSpace(line)); answer == "y" || answer == "yes" {
		return nil
	}
	a.say.notef("nothing was approved")
	return exitStatus(api.StatusDeclined)
}
