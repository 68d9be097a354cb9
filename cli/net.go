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
	var readOnly bool
	allow := a.netChange("allow [--read-only] RULE…", "Allow hosts, or only downloads from them", takes(1, -1),
		func(args []string) *api.UpdatePolicyRequest {
			if readOnly {
				return &api.UpdatePolicyRequest{AllowRead: args}
			}
			return &api.UpdatePolicyRequest{Allow: args}
		})
	allow.Flags().BoolVar(&readOnly, "read-only", false, "allow only downloads; a rule is then HOST[:PORT][/PATH]")
	cmd := group("net", "Decide where this project may connect",
		a.netChange("mode MODE", "Set what happens to a host that has no rule", takes(1, 1),
			func(args []string) *api.UpdatePolicyRequest { return &api.UpdatePolicyRequest{Mode: args[0]} }),
		allow,
		a.netChange("deny RULE…", "Block hosts, whatever else allows them", takes(1, -1),
			func(args []string) *api.UpdatePolicyRequest { return &api.UpdatePolicyRequest{Deny: args} }),
		a.netChange("remove RULE…", "Remove rules of any kind", takes(1, -1),
			func(args []string) *api.UpdatePolicyRequest { return &api.UpdatePolicyRequest{Remove: args} }),
		a.netList(), a.netExplain(), a.netSuggest())
	cmd.Long = `Decide where this project may connect. A change applies at once, to running commands too.

Modes, for a public host that has no rule:
  allow  connects; only blocked calls are logged
  log    connects
  ask    waits for your answer (the default); well-known downloads and telemetry need none
  deny   is blocked; your registry and allowed hosts are not
  off    is blocked, and so is everything else
The mode "default" removes the project's own, so that it follows config.toml again.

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
			rules := plural(int64(len(policy.GetAllow())), "allow rule") + ", " + plural(int64(len(policy.GetDeny())), "deny rule")
			if n := len(policy.GetAllowRead()); n > 0 {
				rules += ", " + plural(int64(n), "read-only rule")
			}
			a.say.notef("%s: mode %s, installs %s, %s", safe(policy.GetProject()), policy.GetMode(), policy.GetInstall(), rules)
			a.say.notices(policy.GetNotices()...)
			return nil
		})
	}}
}

type policyJSON struct {
	Project    string        `json:"project"`
	Mode       string        `json:"mode"`
	Install    string        `json:"install"`
	Allow      []string      `json:"allow"`
	Deny       []string      `json:"deny"`
	Registries []string      `json:"registries"`
	AllowRead  []string      `json:"allow_read"`
	Builtin    []builtinJSON `json:"builtin"`
}

type builtinJSON struct {
	Kind   string `json:"kind"`
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

func builtinsOf(policy *api.Policy) []builtinJSON {
	list := []builtinJSON{}
	for _, rule := range policy.GetBuiltinRead() {
		list = append(list, builtinJSON{"read-only", rule.GetRule(), rule.GetReason()})
	}
	for _, rule := range policy.GetBuiltinDeny() {
		list = append(list, builtinJSON{"deny", rule.GetRule(), rule.GetReason()})
	}
	return list
}

// origin says where a rule was set, and why if it is built in.
func origin(rule *api.Rule) string {
	if rule.GetReason() != "" {
		return rule.GetSource() + ": " + rule.GetReason()
	}
	return "from " + rule.GetSource()
}

func ruleRows(kind string, rules []*api.Rule) (rows [][]string) {
	for _, rule := range rules {
		rows = append(rows, []string{kind, rule.GetRule(), origin(rule)})
	}
	return rows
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
				AllowRead: ruleTexts(policy.GetAllowRead()), Builtin: builtinsOf(policy),
			})
		}
		rows := [][]string{{"mode", policy.GetMode()}, {"installs", policy.GetInstall()}}
		for _, registry := range policy.GetRegistries() {
			rows = append(rows, []string{"registry", registry})
		}
		rows = slices.Concat(rows, ruleRows("allow", policy.GetAllow()), ruleRows("read-only", policy.GetAllowRead()), ruleRows("deny", policy.GetDeny()))
		// The built-in rules are many, so they come first, and the project's own rules stay on the screen.
		if builtin := append(ruleRows("read-only", policy.GetBuiltinRead()), ruleRows("deny", policy.GetBuiltinDeny())...); len(builtin) > 0 {
			if err := table(a.out, builtin); err != nil {
				return err
			}
			fmt.Fprintln(a.out)
		}
		return table(a.out, rows)
	})
	return cmd
}

func (a *app) netExplain() *cobra.Command {
	return &cobra.Command{
		Use: "explain HOST[:PORT][/PATH]", Short: "Show the verdict on a host, and the rule behind it", Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.call(cmd.Context(), func(ctx context.Context, helper *api.Client, caller *api.Caller) error {
				answer, err := helper.Explain(ctx, &api.ExplainRequest{Caller: caller, Target: args[0]})
				if err != nil {
					return err
				}
				command, install := answer.GetCommand(), answer.GetInstall()
				a.printVerdict(safe(answer.GetTarget()), command)
				if install.GetVerdict() != command.GetVerdict() || len(install.GetReads()) != len(command.GetReads()) {
					a.printVerdict("during installs", install)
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

func (a *app) printVerdict(subject string, v *api.Verdict) {
	if len(v.GetReads()) > 0 {
		fmt.Fprintf(a.out, "%s: read-only\n", subject)
		for _, rule := range v.GetReads() {
			fmt.Fprintf(a.out, "  %s (%s)\n", safe(rule.GetRule()), safe(origin(rule)))
		}
		subject = "  anything else"
	}
	fmt.Fprintf(a.out, "%s: %s (%s)\n", subject, v.GetVerdict(), safe(v.GetRule()))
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
			if len(s.GetRules()) > 0 {
				rows = append(rows, suggestionRow(s, "fend net allow", s.GetRules()))
			}
			for _, rule := range s.GetReadRules() {
				rows = append(rows, suggestionRow(s, "fend net allow --read-only", []string{rule}))
			}
		}
		return table(a.out, rows)
	})
	return cmd
}

// suggestionRow returns a line of shell. A host that was only ever blocked is commented out, so that
// pasting the output unread does not allow it.
func suggestionRow(s *api.Suggestion, line string, rules []string) []string {
	for _, rule := range rules {
		if strings.ContainsAny(rule, "[*$") {
			rule = "'" + rule + "'"
		}
		line += " " + rule
	}
	if s.GetAllowed() == 0 {
		line = "# " + line
	}
	about := fmt.Sprintf("# %d allowed, %d blocked", s.GetAllowed(), s.GetBlocked())
	if packages := s.GetPackages(); len(packages) > 0 {
		// The sandbox chose these names, and some shells run a pasted comment, so keep only harmless characters.
		about += ", from " + notInPackageName.ReplaceAllString(strings.Join(packages[:min(len(packages), 3)], " "), "_")
	}
	return []string{line, about}
}

var notInPackageName = regexp.MustCompile(`[^A-Za-z0-9@/._ -]`)
