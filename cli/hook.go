package cli

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/cli/hook"
	"github.com/fend-dev/fend/internal/hint"
)

const hookAdvice = `eval "$(fend hook zsh)" in ~/.zshrc, the same with bash in ~/.bashrc, or fend hook fish | source in config.fish`

// withShims gives a command the folder of the shims.
func withShims(run func(cmd *cobra.Command, args []string, shims hook.Shims) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		paths, err := api.Locate()
		if err != nil {
			return err
		}
		shims, err := hook.ShimsIn(paths.Home)
		if err != nil {
			return err
		}
		return run(cmd, args, shims)
	}
}

func (a *app) hookCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use: "hook zsh|bash|fish", Short: "Print the shell code that `fend on` needs", Args: takes(1, 1), ValidArgs: hook.Shells,
		Long: "Print the shell code that `fend on` needs. Put " + hookAdvice + ".",
		RunE: withShims(func(_ *cobra.Command, args []string, shims hook.Shims) error {
			script, err := shims.Script(args[0])
			fmt.Fprint(a.out, script)
			return err
		}),
	}, {
		Use: "on", Short: "Send npm, node and their kin through fend, without the prefix", Args: takes(0, 0), RunE: withShims(a.turnOn),
	}, {
		Use: "off", Short: "Let them run on the host again", Args: takes(0, 0),
		RunE: withShims(func(_ *cobra.Command, _ []string, shims hook.Shims) error {
			err := shims.Off()
			if err == nil {
				a.say.notef("off: npm, node and their kin run on the host")
			}
			return err
		}),
	}, {
		Use: hook.ShimCommand + " TOOL [ARGS…]", Hidden: true, DisableFlagParsing: true, Args: takes(1, -1), RunE: withShims(a.runFromShim),
	}}
}

func (a *app) turnOn(cmd *cobra.Command, _ []string, shims hook.Shims) error {
	// Refuse, or the user would believe that commands are sandboxed while they run on the host.
	if path := os.Getenv("PATH"); shims.Without(path) == path {
		return hint.Wrap(errors.New("this shell does not have fend's hook, so nothing was turned on"), "put %s, and open a new shell", hookAdvice)
	}
	tools, err := a.writeShims(cmd.Context(), shims)
	if err != nil {
		return err
	}
	a.say.notef("on: %s run in the sandbox, in every shell that has the hook, until `fend off`", strings.Join(slices.Concat(hook.Tools, tools), " "))
	return nil
}

func (a *app) runFromShim(cmd *cobra.Command, argv []string, shims hook.Shims) error {
	if strings.EqualFold(os.Getenv("FEND_HOOK"), "off") {
		return a.runOnHost(argv, shims)
	}
	start, err := new(runFlags).start(argv, a.say)
	if err != nil {
		return err
	}
	start.TypedVariables, start.FindTool = hook.Typed(os.Environ()), true
	err = a.run(cmd.Context(), start)
	if status, ok := errors.AsType[exitStatus](err); ok && status == api.StatusNotFound {
		a.say.notices(&api.Notice{
			Text: safe(argv[0]) + " ran in the sandbox, since fend is on", Hint: "to run it on the host instead, put FEND_HOOK=off before the command",
		})
	}
	return err
}

// runOnHost replaces fend with the tool that the shim hides.
func (a *app) runOnHost(argv []string, shims hook.Shims) error {
	if err := os.Setenv("PATH", shims.Without(os.Getenv("PATH"))); err != nil {
		return err
	}
	program, err := exec.LookPath(argv[0])
	if err != nil {
		a.say.failure(hint.Wrap(fmt.Errorf("%s: command not found on the host", argv[0]), "leave out FEND_HOOK=off to run it in the sandbox"))
		return exitStatus(api.StatusNotFound)
	}
	return syscall.Exec(program, argv, os.Environ())
}

// hostEnviron is fend's environment without the shims, where the helper would
// otherwise look for the host's Node.
func hostEnviron() []string {
	environ := os.Environ()
	paths, err := api.Locate()
	if shims, shimsErr := hook.ShimsIn(paths.Home); err == nil && shimsErr == nil {
		environ = append(environ, "PATH="+shims.Without(os.Getenv("PATH")))
	}
	return environ
}
