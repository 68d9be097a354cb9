// Package policy serves `fend net` and `fend trust`. It lists, explains and edits a project's network
// rules. Start with [Service]. The rules themselves are in package netpolicy.
package policy

import (
	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/helper/state"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/calllog"
	"github.com/fend-dev/fend/vmm/cache"
)

// A Service reads and changes the projects' network policies.
type Service struct {
	Callers *caller.Resolver
	State   state.Store
	Cache   *cache.Cache
	Calls   *calllog.Log
	// Changed puts a project's new policy in force for its running commands.
	Changed func(root string)
}

// Get lists the project's modes and rules.
func (s *Service) Get(req *api.GetPolicyRequest) (*api.Policy, error) {
	c, cfg, err := s.Callers.ProjectConfig(req.GetCaller())
	if err != nil {
		return nil, err
	}
	registry := s.Callers.DefaultRegistry()
	policy := listPolicy(cfg)
	policy.Project, policy.Notices = c.Root, wire.Notices(caller.ConfigNotices(cfg, registry))
	if cfg.Network.ModeLayer == config.LayerSettings {
		policy.OwnMode = policy.GetMode()
	}
	for _, rule := range s.Expected(c, cfg, false).Registries {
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
