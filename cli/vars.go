package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/cli/tty"
)

func (a *app) varsCommand() *cobra.Command {
	change := func(use, short string, fill func(req *api.VariablesRequest, names []string)) *cobra.Command {
		return &cobra.Command{
			Use: use + " NAME…", Short: short, Args: takes(1, -1),
			RunE: func(cmd *cobra.Command, names []string) error {
				req := &api.VariablesRequest{Set: &api.VariableAnswers{}}
				fill(req, strings.Split(strings.ToValidUTF8(strings.Join(names, "\x00"), "?"), "\x00"))
				return a.updateVars(cmd.Context(), req, false)
			},
		}
	}
	list := &cobra.Command{Use: "list", Short: "Show this project's answers", Args: takes(0, 0)}
	asJSON := list.Flags().Bool("json", false, "print JSON")
	list.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.updateVars(cmd.Context(), &api.VariablesRequest{}, *asJSON)
	}
	return group("vars", "Choose between your variables and those in the project's env files", list,
		change("pass", "Give this project's commands your value", func(req *api.VariablesRequest, names []string) { req.Set.Pass = names }),
		change("ignore", "Let them go by the file", func(req *api.VariablesRequest, names []string) { req.Set.Ignore = names }),
		change("forget", "Be asked again", func(req *api.VariablesRequest, names []string) { req.Forget = names }))
}

// updateVars makes the request, and shows the project's answers after it.
func (a *app) updateVars(ctx context.Context, req *api.VariablesRequest, asJSON bool) error {
	return a.call(ctx, func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		req.Caller = caller
		answers, err := helper.Variables.Update(ctx, req)
		if err != nil {
			return err
		}
		if asJSON {
			return writeJSON(a.out, map[string]any{"pass": orEmpty(answers.GetPass()), "ignore": orEmpty(answers.GetIgnore())})
		}
		rows := [][]string{{"NAME", "ANSWER", "COMMANDS GET"}}
		for _, name := range answers.GetPass() {
			rows = append(rows, []string{name, "pass", "your value"})
		}
		for _, name := range answers.GetIgnore() {
			rows = append(rows, []string{name, "ignore", "the file's"})
		}
		if len(rows) == 1 {
			a.say.notef("this project has no answers about variables")
			return nil
		}
		return table(a.out, rows)
	})
}

// runAskingAboutVariables runs the command. If the helper refuses it over the user's
// variables, it asks which are meant, and tries once more.
func (s *session) runAskingAboutVariables(ctx context.Context, helper *api.Client, caller *api.Caller) error {
	err := s.runOnce(ctx, helper, caller)
	conflicts := api.FailureOf(err).GetConflicts()
	if len(conflicts) == 0 || s.Terminal == nil || !s.Terminal.Foreground() {
		return err
	}
	prompt, err := s.Terminal.Prompt(ctx)
	if err != nil {
		return err
	}
	answers, ok := askAboutVariables(ctx, prompt, conflicts)
	prompt.Close()
	if !ok {
		s.say.write("nothing ran", "for one command, name the variable with --env, or a token with --secret")
		return exitStatus(api.StatusDeclined)
	}
	if _, err := helper.Variables.Update(ctx, &api.VariablesRequest{Caller: caller, Set: answers}); err != nil {
		return err
	}
	if len(answers.GetIgnore()) > 0 {
		// Leave the ignored variables out, or the helper would ask again about one that was typed on this
		// command line.
		caller.Environ = slices.DeleteFunc(caller.Environ, func(pair []byte) bool {
			name, _, _ := strings.Cut(string(pair), "=")
			return slices.Contains(answers.GetIgnore(), name)
		})
	}
	return s.runOnce(ctx, helper, caller)
}

// askAboutVariables asks one question about the variables that look like tokens, which it never offers
// to pass, and one about the rest. Neither value is the default, because either could be wrong.
func askAboutVariables(ctx context.Context, prompt *tty.Prompt, conflicts []*api.VariableConflict) (_ *api.VariableAnswers, ok bool) {
	answers := &api.VariableAnswers{}
	for _, token := range []bool{true, false} {
		var names []string
		for _, c := range conflicts {
			if c.GetToken() == token {
				names = append(names, c.GetName())
				prompt.Say(fmt.Sprintf("fend: your %s differs from that in %s\n", safe(c.GetName()), safe(c.GetFile())))
			}
		}
		if len(names) == 0 {
			continue
		}
		question := "Use [m]ine, the [f]ile's, or [S]top? "
		if token {
			prompt.Say(fmt.Sprintf("      Yours looks like a token. To use it, stop, and add --secret %s@HOST.\n", safe(names[0])))
			question = "Use the [f]ile's, or [S]top? "
		}
		prompt.Say("      The answer holds for this project, until `fend vars` changes it.\n")
		for answered := false; !answered; {
			prompt.Say(question)
			line, err := prompt.Line(ctx)
			switch line = strings.ToLower(line); {
			case err != nil, line == "", line == "s", line == "stop":
				return nil, false
			case line == "f", line == "file", line == "file's":
				answers.Ignore, answered = append(answers.Ignore, names...), true
			case !token && (line == "m" || line == "mine"):
				answers.Pass, answered = names, true
			}
		}
	}
	return answers, true
}
