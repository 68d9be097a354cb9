package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/dotenv"
	"github.com/fend-dev/fend/internal/envvars"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/wire"
)

type runFlags struct {
	env, envFiles, allow, allowWrite  []string
	allowRead, secrets                []string
	network, isolation, watch, minAge string
	allowGit, monitor, debug          bool
}

func (a *app) runCommand() *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use: "run [flags] [NAME=VALUE…] [--] COMMAND [ARGS…]", Short: "Run a command that shares a name with one of fend's, or with a tool",
		Args: cobra.ArbitraryArgs, DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, argv []string) error {
			argv, err := flags.takeAssignments(cmd, argv)
			if err != nil {
				return err
			}
			if len(argv) == 0 {
				return hint.Wrap(errors.New("no command to run"), "try `fend npm install`, or see `fend --help`")
			}
			start, err := flags.start(argv, a.say)
			if err != nil {
				return err
			}
			start.FindTool = !cmd.HasParent()
			return a.run(cmd.Context(), start)
		},
	}
	f := cmd.Flags()
	f.SetInterspersed(false)
	f.StringArrayVarP(&flags.env, "env", "e", nil, "pass a variable, as `NAME[=VALUE]`, to this command alone")
	f.StringArrayVar(&flags.envFiles, "env-file", nil, "pass the variables in `FILE` to this command alone")
	flags.addRuleFlags(cmd)
	f.StringArrayVar(&flags.allowWrite, "allow-write", nil, "let this command's changes to `PATH` land, and not be held")
	f.BoolVar(&flags.allowGit, "allow-git", false, "let this command commit; changes to git's hooks and configuration are still held")
	f.StringVar(&flags.watch, "watch", "", "how file changes reach watchers, as a `MODE`: auto, native or polling")
	f.BoolVarP(&flags.monitor, "monitor", "m", false, "show blocked connections as they happen")
	f.BoolVarP(&flags.debug, "debug", "d", false, "show every connection, with the rule that decided it")
	completeFlag(cmd, "watch", "auto", "native", "polling")
	return cmd
}

// addRuleFlags adds the flags that `fend tool add` and `fend tool update` take too.
func (f *runFlags) addRuleFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.network, "network", "", "this command's network `MODE`: allow, log, ask, deny or off")
	flags.StringArrayVar(&f.allow, "allow", nil, "let this command connect to what `RULE` names")
	flags.StringArrayVar(&f.allowRead, "allow-read", nil, "let this command download from `HOST[/PATH]`, and send it nothing")
	flags.StringVar(&f.minAge, "min-age", "", "withhold releases younger than `AGE`, such as 2h or 7d; off withholds none")
	flags.StringArrayVar(&f.secrets, "secret", nil, "give this command a placeholder for the token `NAME[@HOST]`: the stored one, else your variable")
	isolationFlag(cmd, &f.isolation)
	completeFlag(cmd, "network", networkModes...)
}

// takeAssignments treats each NAME=VALUE before the command as --env NAME=VALUE. Flags may follow one.
func (f *runFlags) takeAssignments(cmd *cobra.Command, argv []string) ([]string, error) {
	for {
		pairs, rest := envvars.Assignments(argv)
		if len(pairs) == 0 {
			return argv, nil
		}
		f.env = append(f.env, pairs...)
		if err := cmd.Flags().Parse(rest); err != nil {
			return nil, usageError(cmd, err)
		}
		argv = cmd.Flags().Args()
	}
}

func isolationFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "isolation", "", "the `KIND` of sandbox: auto, vm or process")
	completeFlag(cmd, "isolation", "auto", "vm", "process")
}

var networkModes = []string{"allow", "log", "ask", "deny", "off"}

func completeFlag(cmd *cobra.Command, name string, values ...string) {
	// It fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
}

func (f *runFlags) start(argv []string, say *printer) (*api.Start, error) {
	env, err := f.variables(say)
	if err != nil {
		return nil, err
	}
	for _, text := range slices.Concat(f.allow, f.allowRead, f.allowWrite, f.secrets, []string{f.network, f.isolation, f.watch, f.minAge}) {
		if !utf8.ValidString(text) {
			return nil, hint.Wrap(fmt.Errorf("the flag's value %q is not UTF-8", text), "type it again, or name the folder that holds the file")
		}
	}
	umask := syscall.Umask(0)
	syscall.Umask(umask)
	return &api.Start{
		Argv: wire.Bytes(argv), Env: wire.Bytes(env), Umask: new(uint32(umask)),
		Isolation: f.isolation, Network: f.network, Allow: f.allow, AllowRead: f.allowRead, MinAge: f.minAge,
		AllowWrite: f.allowWrite, AllowGit: f.allowGit, Watch: f.watch, Secrets: f.secrets,
		ReportBlocked: f.monitor || f.debug, ReportAllowed: f.debug,
	}, nil
}

// variables returns the pairs of --env and --env-file. --env wins over every file, and a later file
// over an earlier one.
func (f *runFlags) variables(say *printer) ([]string, error) {
	values := map[string]string{}
	for _, path := range f.envFiles {
		file, err := dotenv.ReadFile(path)
		if err != nil {
			return nil, err
		}
		maps.Copy(values, file)
	}
	for _, flag := range f.env {
		name, value, given := strings.Cut(flag, "=")
		if name == "" {
			return nil, hint.Wrap(errors.New("--env has no name before its ="), "write --env NAME=VALUE")
		}
		if !given {
			if value, given = os.LookupEnv(name); !given {
				say.notef("--env %s: you have no such variable, so the command has none", name)
				continue
			}
		}
		values[name] = value
	}
	var pairs []string
	for name, value := range values {
		pairs = append(pairs, name+"="+value)
	}
	return pairs, nil
}
