package helper

import (
	"cmp"
	"context"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/config"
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
	policy := listPolicy(cfg)
	policy.Project, policy.Notices = c.Root, configNotices(cfg, registry)
	if cfg.Network.ModeLayer == config.LayerSettings {
		policy.OwnMode = policy.GetMode()
	}
	for _, rule := range s.expectedPolicy(c, cfg, false).Registries {
		policy.Registries = append(policy.Registries, rule.String())
	}
	return policy, nil
}

const sourceBuiltin = "built-in"

// listPolicy returns the modes and the rules.
func listPolicy(cfg *config.Config) *api.Policy {
	builtin := cfg.Policy(false, config.Flags{}, "").BuiltinRules()
	if len(builtin.Read) == 0 {
		builtin = cfg.Policy(true, config.Flags{}, "").BuiltinRules()
	}
	return &api.Policy{
		Mode: cfg.Network.Mode.String(), Install: cfg.Network.Install.String(),
		Allow: listRules(cfg.Network.Allow), Deny: listRules(cfg.Network.Deny),
		AllowRead:   listReads(cfg.Network.AllowRead, everyRule),
		BuiltinRead: listBuiltins(builtin.Read, everyRule), BuiltinDeny: listBuiltins(builtin.Block, everyRule),
	}
}

func everyRule(netpolicy.PathRule) bool { return true }

func listReads(rules []config.ReadRule, wanted func(netpolicy.PathRule) bool) (list []*api.Rule) {
	for _, rule := range rules {
		if wanted(rule.PathRule) {
			list = append(list, &api.Rule{Rule: rule.String(), Source: rule.Layer.String()})
		}
	}
	return list
}

func listBuiltins(rules []netpolicy.BuiltinRule, wanted func(netpolicy.PathRule) bool) (list []*api.Rule) {
	for _, rule := range rules {
		if wanted(rule.PathRule) {
			list = append(list, &api.Rule{Rule: rule.String(), Source: sourceBuiltin, Reason: rule.Reason})
		}
	}
	return list
}

func listRules(rules []config.Rule) (list []*api.Rule) {
	for _, rule := range rules {
		list = append(list, &api.Rule{Rule: rule.String(), Source: rule.Layer.String()})
	}
	return list
}

func (s *server) Explain(_ context.Context, req *api.ExplainRequest) (*api.ExplainResponse, error) {
	call, path, err := netpolicy.ParseTarget(req.GetTarget())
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
	return &api.ExplainResponse{
		Target:  call.String() + path,
		Command: explain(host.Config, s.expectedPolicy(c, host.Config, false), call, path),
		Install: explain(host.Config, s.expectedPolicy(c, host.Config, true), call, path),
		Notices: configNotices(host.Config, s.defaultRegistry()),
	}, nil
}

// explain gives the verdict on any use of call, and the read-only rules for its path, or for any path.
func explain(cfg *config.Config, policy netpolicy.Policy, call netpolicy.Call, path string) *api.Verdict {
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
	explained := &api.Verdict{
		Verdict: word, Rule: reason,
		Remedy: cmp.Or(removal(cfg, remove), remedy(allow, remove, reason, offRemedy(cfg, config.Flags{}, policy.Mode != cfg.Network.Mode))),
	}
	if call.Inspected = true; policy.Decide(call).Action == netpolicy.Connect {
		covers := func(rule netpolicy.PathRule) bool { return rule.At(call) && (path == "" || rule.CoversPath(path)) }
		explained.Reads = append(listReads(cfg.Network.AllowRead, covers), listBuiltins(policy.BuiltinRules().Read, covers)...)
	}
	return explained
}
