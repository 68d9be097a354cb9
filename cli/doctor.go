package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
)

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
