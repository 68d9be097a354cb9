package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
)

// calling returns a cobra RunE function that only makes the request.
func (a *app) calling(do request) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error { return a.call(cmd.Context(), do) }
}

type statusJSON struct {
	Helper struct {
		PID     int32  `json:"pid"`
		Version string `json:"version"`
	} `json:"helper"`
	Sandboxes []sandboxJSON `json:"sandboxes"`
}

type sandboxJSON struct {
	Project     string   `json:"project"`
	State       string   `json:"state"`
	Driver      string   `json:"driver"`
	Accelerated bool     `json:"accelerated"`
	PID         int32    `json:"pid"`
	Network     string   `json:"network"`
	Ports       []uint32 `json:"ports"`
}

func (a *app) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show the sandboxes", Args: takes(0, 0)}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object")
	cmd.RunE = a.calling(func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		status, err := helper.Status(ctx, &api.StatusRequest{Caller: caller})
		switch {
		case err != nil:
			return err
		case *asJSON:
			return writeJSON(a.out, statusAsJSON(status))
		}
		return a.printStatus(status)
	})
	return cmd
}

func statusAsJSON(status *api.StatusResponse) statusJSON {
	out := statusJSON{Sandboxes: []sandboxJSON{}}
	out.Helper.PID, out.Helper.Version = status.GetPid(), status.GetVersion()
	for _, s := range status.GetSandboxes() {
		out.Sandboxes = append(out.Sandboxes, sandboxJSON{
			Project: s.GetProject(), State: s.GetState(), Driver: s.GetDriver(), Accelerated: s.GetAccelerated(),
			PID: s.GetPid(), Network: s.GetNetwork(), Ports: orEmpty(s.GetPorts()),
		})
	}
	return out
}

func (a *app) printStatus(status *api.StatusResponse) error {
	fmt.Fprintf(a.out, "helper %s, pid %d\n", safe(status.GetVersion()), status.GetPid())
	if len(status.GetSandboxes()) == 0 {
		fmt.Fprintln(a.out, "no sandboxes yet")
		return nil
	}
	rows := [][]string{{"PROJECT", "STATE", "DRIVER", "NETWORK", "COMMANDS", "PORTS"}}
	for _, s := range status.GetSandboxes() {
		driver := s.GetDriver()
		if !s.GetAccelerated() {
			driver += " (emulated)"
		}
		ports := strings.Trim(fmt.Sprint(s.GetPorts()), "[]")
		rows = append(rows, []string{s.GetProject(), s.GetState(), driver, s.GetNetwork(), strconv.Itoa(int(s.GetCommands())), ports})
	}
	return table(a.out, rows)
}

func (a *app) stopCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "stop", Short: "Stop this project's sandbox, and the commands in it", Args: takes(0, 0)}
	all := cmd.Flags().Bool("all", false, "stop every project's")
	cmd.RunE = a.calling(func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		stopped, err := helper.Stop(ctx, &api.StopRequest{Caller: caller, All: *all})
		if err == nil {
			a.report(stopped.GetProjects(), "stopped the sandbox of %s", "no sandbox was running")
		}
		return err
	})
	return cmd
}

func (a *app) cleanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "clean", Short: "Delete this project's sandbox, with its disk, rules and approvals", Args: takes(0, 0),
		Long: `Stop this project's sandbox and delete its state: its disk (home folder and caches),
what was set with ` + "`fend net`, and what was approved with `fend trust`" + `.
The project's own files, its held changes and undo, and the call log stay.`,
	}
	all := cmd.Flags().Bool("all", false, "delete every project's")
	cmd.RunE = a.calling(func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		cleaned, err := helper.Clean(ctx, &api.CleanRequest{Caller: caller, All: *all})
		if err == nil {
			a.report(cleaned.GetProjects(), "deleted the sandbox of %s, with its disk, rules and approvals", "there was nothing to delete")
		}
		return err
	})
	return cmd
}

func (a *app) report(projects []string, format, none string) {
	for _, project := range projects {
		a.say.notef(format, safe(project))
	}
	if len(projects) == 0 {
		a.say.notef("%s", none)
	}
}
