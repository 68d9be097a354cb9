// Package cli is the fend command: a thin client of the helper. Its start-up time is paid on every
// command, so it links little else. Start with [Main], which lists the subcommands, and with
// session.go, which runs a command in the sandbox.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/reach"
)

// app is what the commands share.
type app struct {
	out io.Writer
	// say prints fend's own messages to stderr.
	say  *printer
	here bool
	// args is the command line, without fend's own name.
	args []string
}

// An exitStatus ends fend with nothing more to say.
type exitStatus int //nolint:errname // it is no failure, and only travels as an error

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs fend, and returns its exit status.
func Main(args []string) int {
	a := &app{args: args, out: os.Stdout, say: &printer{to: os.Stderr, terminal: term.IsTerminal(int(os.Stderr.Fd()))}}
	root := a.rootCommand()
	root.SetArgs(append([]string{}, args...))
	err := root.ExecuteContext(context.Background())
	a.say.endProgress()
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	a.say.failure(reach.Explain(err))
	return api.StatusFailed
}

func (a *app) rootCommand() *cobra.Command {
	root := a.runCommand()
	root.Use = "fend [flags] [NAME=VALUE…] COMMAND [ARGS…]"
	root.Long = `Run a command in its project's own sandbox, which sees the project and nothing else.
Flags end at the command; all after it is the command's.`
	root.Example = `  fend npm install
  fend DB=test.db npm test
  fend --network deny --allow api.example.com node sync.js
  fend log --blocked`
	// Cobra's own --version needs text/template, which stops the linker from dropping unused methods.
	version, run := root.Flags().BoolP("version", "v", false, "version for fend"), root.RunE
	root.RunE = func(cmd *cobra.Command, argv []string) error {
		if *version {
			a.printVersion()
			return nil
		}
		return run(cmd, argv)
	}
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(usageError)
	root.PersistentFlags().BoolVar(&a.here, "here", false, "take the current folder as the project")
	root.PersistentFlags().BoolVarP(&a.say.quiet, "quiet", "q", false, "show errors only")
	root.AddCommand(
		a.runCommand(), a.setupCommand(), a.statusCommand(), a.stopCommand(), a.cleanCommand(), a.daemonCommand(),
		a.netCommand(), a.logCommand(), a.uiCommand(), a.trustCommand(), a.doctorCommand(), a.versionCommand(),
		a.secretCommand(), a.varsCommand(), a.toolCommand(), a.selftestCommand(),
	)
	root.AddCommand(a.auditCommand(), a.changesCommand(), a.undoCommand())
	root.AddCommand(a.agentCommands()...)
	root.AddCommand(append(a.hookCommands(), a.initCommand())...)
	return root
}

func usageError(cmd *cobra.Command, err error) error {
	return hint.Wrap(err, "see `%s --help`", cmd.CommandPath())
}

// takes checks the number of a command's arguments. A negative most means no upper limit.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return usageError(cmd, fmt.Errorf("usage: %s %s", cmd.Parent().CommandPath(), cmd.Use))
		case most >= 0 && len(args) > most:
			return usageError(cmd, fmt.Errorf("%s does not take %q", cmd.CommandPath(), args[most]))
		}
		return nil
	}
}

// group returns a command that only holds others.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: name, Short: short, Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(commands...)
	return cmd
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Show fend's version", Args: takes(0, 0),
		Run: func(*cobra.Command, []string) { a.printVersion() },
	}
}

func (a *app) printVersion() { fmt.Fprintln(a.out, "fend", api.Version) }
