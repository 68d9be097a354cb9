package helper

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/config"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/vmm/runtimes"
)

// defaultRegistry is what npm uses where the user names none, as far as it is
// known without a sandbox.
func (s *server) defaultRegistry() string { return runtimes.DefaultRegistry(s.cache) }

func (s *server) projectConfig(from *api.Caller) (caller, *config.Config, error) {
	c, err := s.locate(from)
	if err != nil {
		return c, nil, err
	}
	cfg, err := s.loadConfig(c)
	return c, cfg, err
}

func (s *server) GetPolicy(_ context.Context, req *api.GetPolicyRequest) (*api.Policy, error) {
	c, cfg, err := s.projectConfig(req.GetCaller())
	if err != nil {
		return nil, err
	}
	registry := s.defaultRegistry()
	policy := &api.Policy{
		Project: c.Root, Mode: cfg.Network.Mode.String(), Install: cfg.Network.Install.String(),
		Allow: listRules(cfg.Network.Allow), Deny: listRules(cfg.Network.Deny), Notices: configNotices(cfg, registry),
	}
	for _, rule := range cfg.Policy(false, config.Flags{}, registry).Registries {
		policy.Registries = append(policy.Registries, rule.String())
	}
	return policy, nil
}

func listRules(rules []config.Rule) (list []*api.Rule) {
	for _, rule := range rules {
		list = append(list, &api.Rule{Rule: rule.String(), Source: rule.Layer.String()})
	}
	return list
}

// A policyEdit is a change to a project's settings on the host.
type policyEdit struct {
	mode                netpolicy.Mode
	allow, deny, remove []netpolicy.Rule
}

func parseEdit(req *api.UpdatePolicyRequest) (edit policyEdit, err error) {
	if req.GetMode() != "" {
		if edit.mode, err = netpolicy.ParseMode(req.GetMode()); err != nil {
			return edit, err
		}
	}
	if edit.allow, err = netpolicy.ParseRules(req.GetAllow()); err != nil {
		return edit, err
	}
	if edit.deny, err = netpolicy.ParseRules(req.GetDeny()); err != nil {
		return edit, err
	}
	edit.remove, err = netpolicy.ParseRules(req.GetRemove())
	return edit, err
}

// apply lets the user's latest word on a rule replace their earlier one.
func (e policyEdit) apply(settings *config.Settings) {
	if e.mode != 0 {
		settings.Mode = e.mode
	}
	without := func(rules []netpolicy.Rule, others ...[]netpolicy.Rule) []netpolicy.Rule {
		dropped := slices.Concat(others...)
		return slices.DeleteFunc(rules, func(rule netpolicy.Rule) bool { return slices.Contains(dropped, rule) })
	}
	settings.Allow = append(without(settings.Allow, e.remove, e.deny), e.allow...)
	settings.Deny = append(without(settings.Deny, e.remove, e.allow), e.deny...)
}

func (s *server) UpdatePolicy(ctx context.Context, req *api.UpdatePolicyRequest) (*api.Policy, error) {
	// Another version might read a rule differently, or store it in another form.
	leave, err := s.gate.enter(req.GetCaller().GetVersion())
	if err != nil {
		return nil, err
	}
	defer leave()
	edit, err := parseEdit(req)
	if err != nil {
		return nil, err
	}
	c, err := s.locate(req.GetCaller())
	if err != nil {
		return nil, err
	}
	// A broken .fend.toml must not stand in the way of a stricter policy.
	if len(edit.remove) > 0 {
		if err := s.checkRemovable(c, edit.remove); err != nil {
			return nil, err
		}
	}
	if err := s.editPolicy(c.Root, edit); err != nil {
		return nil, err
	}
	policy, err := s.GetPolicy(ctx, &api.GetPolicyRequest{Caller: req.GetCaller()})
	if err != nil {
		return nil, fmt.Errorf("the change is saved, but the project's commands have no network until this is mended: %w", err)
	}
	policy.Notices = append(policy.Notices, s.overruled(c, edit)...)
	return policy, nil
}

func (s *server) checkRemovable(c caller, rules []netpolicy.Rule) error {
	cfg, err := s.loadConfig(c)
	if err != nil {
		return err
	}
	for _, rule := range rules {
		var layers []config.Layer
		for _, set := range slices.Concat(cfg.Network.Allow, cfg.Network.Deny) {
			if set.Rule == rule {
				layers = append(layers, set.Layer)
			}
		}
		if len(layers) == 0 {
			return hint.Wrap(fmt.Errorf("this project has no rule %s", rule), "`fend net list` shows its rules")
		}
		if !slices.Contains(layers, config.LayerSettings) {
			return hint.Wrap(fmt.Errorf("the rule %s comes from %s", rule, layers[0]), "delete it from that file")
		}
	}
	return nil
}

// overruled warns of an edit that leaves blocked what it was meant to let through.
func (s *server) overruled(c caller, edit policyEdit) (notices []*api.Notice) {
	cfg, err := s.loadConfig(c)
	if err != nil {
		return nil
	}
	stillDenied := slices.DeleteFunc(slices.Clone(edit.remove), func(rule netpolicy.Rule) bool { return removal(cfg, rule.String()) == "" })
	for _, rule := range slices.Concat(edit.allow, stillDenied) {
		// A wildcard or a range is no single call, and has no single verdict.
		call, err := netpolicy.ParseCall(rule.String())
		if verdict := explain(cfg, cfg.Policy(false, config.Flags{}, ""), call); err == nil && verdict.GetVerdict() == verdictBlocked {
			notices = append(notices, &api.Notice{Text: fmt.Sprintf("%s is still blocked: %s", rule, verdict.GetRule()), Hint: verdict.GetRemedy()})
		}
	}
	return notices
}

func (s *server) editPolicy(root string, edit policyEdit) error {
	if _, err := s.state.Update(root, nil); err != nil {
		return err
	}
	err := config.UpdateSettings(s.state.Dir(root), func(settings *config.Settings) error {
		edit.apply(settings)
		return nil
	})
	if err == nil {
		s.policyChanged(root)
	}
	return err
}

func (s *server) allowAlways(root string, rule netpolicy.Rule) error {
	return s.editPolicy(root, policyEdit{allow: []netpolicy.Rule{rule}})
}

func (s *server) Explain(_ context.Context, req *api.ExplainRequest) (*api.ExplainResponse, error) {
	call, err := netpolicy.ParseCall(req.GetTarget())
	if err != nil {
		return nil, err
	}
	c, err := s.locate(req.GetCaller())
	if err != nil {
		return nil, err
	}
	host, err := s.sandboxRequest(c, "", nil)
	if err != nil {
		return nil, err
	}
	call.LocalAddrs = host.Upstream.LocalAddrs()
	registry := s.defaultRegistry()
	return &api.ExplainResponse{
		Target:  call.String(),
		Command: explain(host.Config, host.Config.Policy(false, config.Flags{}, registry), call),
		Install: explain(host.Config, host.Config.Policy(true, config.Flags{}, registry), call),
		Notices: configNotices(host.Config, registry),
	}, nil
}

func explain(cfg *config.Config, policy netpolicy.Policy, call netpolicy.Call) *api.Verdict {
	verdict := policy.Decide(call)
	if verdict.Action == netpolicy.Connect {
		return &api.Verdict{Verdict: verdictAllowed, Rule: verdict.Reason.String()}
	}
	var allow, remove string
	if rule, ok := policy.Suggest(call); ok {
		allow = rule.String()
	} else if verdict.Reason.Kind == netpolicy.ByDenyRule {
		remove = verdict.Reason.Rule.String()
	}
	word := verdictBlocked
	if verdict.Action == netpolicy.Ask {
		word = verdictAsk
	}
	reason := verdict.Reason.String()
	return &api.Verdict{Verdict: word, Rule: reason, Remedy: cmp.Or(removal(cfg, remove), remedy(allow, remove, reason, offRemedy(cfg, config.Flags{}, policy.Mode != cfg.Network.Mode)))}
}
