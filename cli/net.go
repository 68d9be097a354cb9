package cli

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fend-dev/fend/api"
)

func (a *app) netCommand() *cobra.Command {
	cmd := group("net", "Decide where this project may connect",
		a.netChange("mode MODE", "Set what happens to a host that has no rule", takes(1, 1),
			func(args []string) *api.UpdatePolicyRequest { return &api.UpdatePolicyRequest{Mode: args[0]} }),
		a.netChange("allow RULE…", "Allow hosts", takes(1, -1),
			func(args []string) *api.UpdatePolicyRequest { return &api.UpdatePolicyRequest{Allow: args} }),
		a.netChange("deny RULE…", "Block hosts, whatever else allows them", takes(1, -1),
			func(args []string) *api.UpdatePolicyRequest { return &api.UpdatePolicyRequest{Deny: args} }),
		a.netChange("remove RULE…", "Remove allow or deny rules", takes(1, -1),
			func(args []string) *api.UpdatePolicyRequest { return &api.UpdatePolicyRequest{Remove: args} }),
		a.netList(), a.netExplain(), a.netSuggest())
	cmd.Long = `Decide where this project may connect. A change applies at once, to running commands too.

Modes, for a public host that has no rule:
  allow  connects; only blocked calls are logged
  log    connects (the default)
  ask    waits for your answer
  deny   is blocked; your registry and allowed hosts are not
  off    is blocked, and so is everything else

A rule is host, *.host, either with :port, an IP address, a CIDR range, or localhost:PORT.`
	return cmd
}

func (a *app) netChange(use, short string, args cobra.PositionalArgs, change func([]string) *api.UpdatePolicyRequest) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		return a.call(cmd.Context(), func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
			request := change(args)
			if cmd.Name() == "mode" && request.GetMode() == "" {
				return usageError(cmd, fmt.Errorf("usage: fend net %s", use))
			}
			request.Caller = caller
			policy, err := helper.UpdatePolicy(ctx, request)
			if err != nil {
				return err
			}
			a.say.notef("%s: mode %s, installs %s, %s, %s", safe(policy.GetProject()), policy.GetMode(), policy.GetInstall(),
				plural(int64(len(policy.GetAllow())), "allow rule"), plural(int64(len(policy.GetDeny())), "deny rule"))
			a.say.notices(policy.GetNotices()...)
			return nil
		})
	}}
}

type policyJSON struct {
	Project    string   `json:"project"`
	Mode       string   `json:"mode"`
	Install    string   `json:"install"`
	Allow      []string `json:"allow"`
	Deny       []string `json:"deny"`
	Registries []string `json:"registries"`
}

func ruleTexts(rules []*api.Rule) []string {
	texts := []string{}
	for _, rule := range rules {
		if !slices.Contains(texts, rule.GetRule()) {
			texts = append(texts, rule.GetRule())
		}
	}
	return texts
}

func (a *app) netList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "Show the mode and the rules", Args: takes(0, 0)}
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object")
	cmd.RunE = a.calling(func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		policy, err := helper.GetPolicy(ctx, &api.GetPolicyRequest{Caller: caller})
		if err != nil {
			return err
		}
		defer a.say.notices(policy.GetNotices()...)
		if *asJSON {
			return writeJSON(a.out, policyJSON{
				Project: policy.GetProject(), Mode: policy.GetMode(), Install: policy.GetInstall(),
				Allow: ruleTexts(policy.GetAllow()), Deny: ruleTexts(policy.GetDeny()), Registries: orEmpty(policy.GetRegistries()),
			})
		}
		rows := [][]string{{"mode", policy.GetMode()}, {"installs", policy.GetInstall()}}
		for _, registry := range policy.GetRegistries() {
			rows = append(rows, []string{"registry", registry})
		}
		for _, rule := range policy.GetAllow() {
			rows = append(rows, []string{"allow", rule.GetRule(), "from " + rule.GetSource()})
		}
		for _, rule := range policy.GetDeny() {
			rows = append(rows, []string{"deny", rule.GetRule(), "from " + rule.GetSource()})
		}
		return table(a.out, rows)
	})
	return cmd
}

func (a *app) netExplain() *cobra.Command {
	return &cobra.Command{
		Use: "explain HOST[:PORT]", Short: "Show the verdict on a host, and the rule behind it", Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.call(cmd.Context(), func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
				answer, err := helper.Explain(ctx, &api.ExplainRequest{Caller: caller, Target: args[0]})
				if err != nil {
					return err
				}
				command, install := answer.GetCommand(), answer.GetInstall()
				fmt.Fprintf(a.out, "%s: %s (%s)\n", safe(answer.GetTarget()), command.GetVerdict(), safe(command.GetRule()))
				if install.GetVerdict() != command.GetVerdict() {
					fmt.Fprintf(a.out, "during installs: %s (%s)\n", install.GetVerdict(), safe(install.GetRule()))
				}
				if remedy := cmp.Or(command.GetRemedy(), install.GetRemedy()); remedy != "" {
					fmt.Fprintln(a.out, "to let it through:", safe(remedy))
				}
				a.say.notices(answer.GetNotices()...)
				return nil
			})
		},
	}
}

func (a *app) netSuggest() *cobra.Command {
	cmd := &cobra.Command{Use: "suggest", Short: "Draw an allow list from the log", Args: takes(0, 0)}
	cmd.RunE = a.calling(func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
		answer, err := helper.Suggest(ctx, &api.SuggestRequest{Caller: caller})
		if err != nil {
			return err
		}
		if len(answer.GetSuggestions()) == 0 {
			a.say.notef("nothing to suggest: every host in this project's log has a rule")
			return nil
		}
		a.say.notef("these hosts have no rule; run the lines that you trust, and then `fend net mode deny`")
		var rows [][]string
		for _, s := range answer.GetSuggestions() {
			rows = append(rows, suggestionRow(s))
		}
		return table(a.out, rows)
	})
	return cmd
}

// suggestionRow is a line of shell. A host that was only ever blocked is
// commented out, since it is the last thing to allow unread.
func suggestionRow(s *api.Suggestion) []string {
	line := "fend net allow"
	for _, rule := range s.GetRules() {
		if strings.HasPrefix(rule, "[") {
			rule = "'" + rule + "'"
		}
		line += " " + rule
	}
	if s.GetAllowed() == 0 {
		line = "# " + line
	}
	about := fmt.Sprintf("# %d allowed, %d blocked", s.GetAllowed(), s.GetBlocked())
	if packages := s.GetPackages(); len(packages) > 0 {
		// The sandbox chose these, and some shells do not honour a pasted comment.
		about += ", from " + notInPackageName.ReplaceAllString(strings.Join(packages[:min(len(packages), 3)], " "), "_")
	}
	return []string{line, about}
}

var notInPackageName = regexp.MustCompile(`[^A-Za-z0-9@/._ -]`)
