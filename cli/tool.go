package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/cli/hook"
)

func (a *app) toolCommand() *cobra.Command {
	return group("tool", "Manage the command-line tools that every project can run",
		a.toolInstallCommand("add PACKAGE[@VERSION]…", "Install a tool, which `fend NAME` then runs in any project's sandbox", takes(1, -1), false),
		a.toolInstallCommand("update [NAME…]", "Install the newest release that fits what was added, of one tool or of all", takes(0, -1), true),
		a.toolListCommand(), a.toolRemoveCommand())
}

func (a *app) toolInstallCommand(use, short string, args cobra.PositionalArgs, update bool) *cobra.Command {
	var flags runFlags
	install := &api.ToolInstall{Update: update}
	cmd := &cobra.Command{Use: use, Short: short, Args: args}
	f := cmd.Flags()
	flags.addRuleFlags(cmd)
	if !update {
		f.BoolVar(&install.AllowScripts, "allow-scripts", false, "run its install scripts, whatever your settings of npm say")
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		for _, name := range names {
			install.Names = append(install.Names, strings.ToValidUTF8(name, "?"))
		}
		return a.installTools(cmd.Context(), &flags, install)
	}
	return cmd
}

func (a *app) installTools(ctx context.Context, flags *runFlags, install *api.ToolInstall) error {
	start, err := flags.start(nil, a.say)
	if err != nil {
		return err
	}
	start.InstallTools = install
	err = a.run(ctx, start)
	// Refresh after a failure too, because some of the tools may have been added before it.
	if shimsErr := a.refreshShims(ctx); shimsErr != nil && errors.Is(err, exitStatus(0)) {
		return shimsErr
	}
	return err
}

func (a *app) toolListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Show the tools, and the programs of each", Args: takes(0, 0)}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		tools, err := a.listTools(cmd.Context())
		if err != nil {
			return err
		}
		type entry struct {
			Package  string   `json:"package"`
			Version  string   `json:"version"`
			Wanted   string   `json:"wanted"`
			Programs []string `json:"programs"`
			Shims    []string `json:"shims"`
		}
		entries, rows := []entry{}, [][]string{{"PACKAGE", "VERSION", "WANTED", "PROGRAMS"}}
		for _, t := range tools {
			entries = append(entries, entry{t.GetPackage(), t.GetVersion(), t.GetWanted(), t.GetPrograms(), orEmpty(t.GetShims())})
			rows = append(rows, []string{t.GetPackage(), t.GetVersion(), t.GetWanted(), strings.Join(t.GetPrograms(), " ")})
		}
		switch {
		case *asJSON:
			return writeJSON(a.out, map[string]any{"tools": entries})
		case len(entries) == 0:
			a.say.notices(&api.Notice{Text: "you have no tools", Hint: "add one with `fend tool add PACKAGE`"})
			return nil
		}
		return table(a.out, rows)
	}
	return cmd
}

func (a *app) toolRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rm NAME", Short: "Delete a tool, by the name of its package or of a program", Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := a.call(cmd.Context(), func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
				removed, err := helper.Tools.Remove(ctx, &api.RemoveToolRequest{Caller: caller, Name: strings.ToValidUTF8(args[0], "?")})
				if err == nil {
					a.say.notef("removed %s %s", removed.GetPackage(), removed.GetVersion())
				}
				return err
			})
			if err != nil {
				return err
			}
			return a.refreshShims(cmd.Context())
		},
	}
}

func (a *app) listTools(ctx context.Context) (tools []*api.Tool, err error) {
	err = a.call(ctx, func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		list, err := helper.Tools.List(ctx, &api.ListToolsRequest{Caller: caller})
		tools = list.GetTools()
		return err
	})
	return tools, err
}

// refreshShims rewrites the shims after the tools have changed, if `fend on` is in effect.
func (a *app) refreshShims(ctx context.Context) error {
	paths, err := api.Locate()
	if err != nil {
		return err
	}
	if shims, unusable := hook.ShimsIn(paths.Home); unusable == nil && shims.IsOn() {
		_, err = a.writeShims(ctx, shims)
	}
	return err
}

// writeShims turns fend on, and returns the names of the tools' shims.
func (a *app) writeShims(ctx context.Context, shims hook.Shims) (names []string, _ error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	// Do not start the helper if the user has never added a tool.
	if _, err := os.Stat(filepath.Join(filepath.Dir(string(shims)), api.ToolsDir)); err == nil {
		tools, err := a.listTools(ctx)
		if err != nil {
			return nil, err
		}
		for _, tool := range tools {
			names = append(names, tool.GetShims()...)
		}
	}
	return names, shims.On(self, names...)
}
