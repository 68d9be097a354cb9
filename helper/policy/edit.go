package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/netpolicy"
)

// A policyEdit is a change to a project's settings on the host.
type policyEdit struct {
	// mode is nil to leave it alone, and zero to remove the project's own.
	mode        *netpolicy.Mode
	allow, deny []netpolicy.Rule
	allowRead   []netpolicy.PathRule
	// remove has rules of any kind, in their canonical form.
	remove []string
}

func parseEdit(req *api.UpdatePolicyRequest) (edit policyEdit, err error) {
	if req.GetMode() != "" {
		edit.mode = new(netpolicy.Mode)
	}
	if req.GetMode() != "" && !strings.EqualFold(strings.TrimSpace(req.GetMode()), "default") {
		if *edit.mode, err = netpolicy.ParseMode(req.GetMode()); err != nil {
			return edit, hint.Wrap(err, "%s; or default, to follow config.toml", hint.Of(err))
		}
	}
	if edit.allow, err = parseAllowRules(req.GetAllow(), "--read-only"); err != nil {
		return edit, err
	}
	if edit.allowRead, err = netpolicy.ParsePathRules(req.GetAllowRead()); err != nil {
		return edit, err
	}
	if edit.deny, err = netpolicy.ParseRules(req.GetDeny()); err != nil {
		return edit, err
	}
	for _, text := range req.GetRemove() {
		var rule fmt.Stringer
		if rule, err = netpolicy.ParsePathRule(text); err != nil {
			if rule, err = netpolicy.ParseRule(text); err != nil {
				return edit, err
			}
		}
		edit.remove = append(edit.remove, rule.String())
	}
	return edit, nil
}

func texts[R fmt.Stringer](rules []R) (list []string) {
	for _, rule := range rules {
		list = append(list, rule.String())
	}
	return list
}

func without[R fmt.Stringer](rules []R, dropped ...[]string) []R {
	all := slices.Concat(dropped...)
	return slices.DeleteFunc(rules, func(rule R) bool { return slices.Contains(all, rule.String()) })
}

// apply makes the edit. A rule replaces any earlier rule of another kind for the same target, so `fend
// net allow` undoes `fend net deny`.
func (e policyEdit) apply(settings *config.Settings) {
	if e.mode != nil {
		settings.Mode = *e.mode
	}
	allow, allowRead, deny := texts(e.allow), texts(e.allowRead), texts(e.deny)
	settings.Allow = append(without(settings.Allow, e.remove, allowRead, deny), e.allow...)
	settings.AllowRead = append(without(settings.AllowRead, e.remove, allow, deny), e.allowRead...)
	settings.Deny = append(without(settings.Deny, e.remove, allow, allowRead), e.deny...)
}

// Update changes the project's settings on the host, with immediate effect.
func (s *Service) Update(req *api.UpdatePolicyRequest) (*api.Policy, error) {
	edit, err := parseEdit(req)
	if err != nil {
		return nil, err
	}
	c, err := s.Callers.Locate(req.GetCaller())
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
	policy, err := s.Get(&api.GetPolicyRequest{Caller: req.GetCaller()})
	if err != nil {
		return nil, fmt.Errorf("the change is saved, but the project's commands have no network until this is mended: %w", err)
	}
	policy.Notices = append(policy.Notices, wire.Notices(s.overruled(c, edit))...)
	return policy, nil
}

func (s *Service) checkRemovable(c caller.Caller, rules []string) error {
	cfg, err := s.Callers.Config(c)
	if err != nil {
		return err
	}
	listed := listPolicy(cfg)
	for _, rule := range rules {
		var sources []string
		for _, set := range slices.Concat(listed.GetAllow(), listed.GetAllowRead(), listed.GetDeny(), listed.GetBuiltinRead(), listed.GetBuiltinDeny()) {
			if set.GetRule() == rule {
				sources = append(sources, set.GetSource())
			}
		}
		switch {
		case len(sources) == 0:
			return hint.Wrap(fmt.Errorf("this project has no rule %s", rule), facts.ListRules)
		case slices.Contains(sources, config.LayerSettings.String()):
		case sources[0] == sourceBuiltin:
			return hint.Wrap(fmt.Errorf("the rule %s is built in", rule),
				facts.OverruleBuiltin)
		default:
			return hint.Wrap(fmt.Errorf("the rule %s comes from %s", rule, sources[0]), "delete it from that file")
		}
	}
	return nil
}

// overruled warns of an edit that another rule, or the mode, leaves without effect.
func (s *Service) overruled(c caller.Caller, edit policyEdit) (notices []facts.Fact) {
	cfg, err := s.Callers.Config(c)
	if err != nil {
		return nil
	}
	policy := cfg.Policy(false, config.Flags{}, "")
	stillDenied := slices.DeleteFunc(slices.Clone(edit.remove), func(rule string) bool { return DenyFile(cfg, rule) == "" })
	for _, rule := range edit.allow {
		notices = append(notices, stillBlocking(cfg, policy, rule)...)
	}
	for _, rule := range stillDenied {
		// A wildcard or a range is no single call, and has no single verdict.
		call, err := netpolicy.ParseCall(rule)
		if verdict := explain(cfg, policy, call, ""); err == nil && verdict.GetVerdict() == Blocked {
			notices = append(notices, facts.StillBlocked{Rule: rule, Reason: verdict.GetRule(), Unblock: unblockCall(cfg, policy, call)})
		}
	}
	for _, rule := range edit.allowRead {
		call, err := netpolicy.ParseCall(rule.Host().String())
		switch verdict := explain(cfg, policy, call, ""); {
		case err != nil:
		case verdict.GetVerdict() == Allowed:
			notices = append(notices, facts.StillOpen{Host: call.String(), Reason: verdict.GetRule()})
		case len(verdict.GetReads()) == 0:
			notices = append(notices, facts.StillBlocked{Rule: rule.String(), Reason: verdict.GetRule(), Unblock: unblockCall(cfg, policy, call)})
		}
	}
	return notices
}

// stillBlocking names what blocks all or some of the calls that an allow rule names.
func stillBlocking(cfg *config.Config, policy netpolicy.Policy, allow netpolicy.Rule) (notices []facts.Fact) {
	if policy.Mode == netpolicy.ModeOff {
		reason := netpolicy.Reason{Kind: netpolicy.ByMode, Mode: policy.Mode}
		return []facts.Fact{facts.StillBlocked{Rule: allow.String(), Reason: reason.String(), Unblock: facts.Unblock{Off: facts.ModeFromProject}}}
	}
	for i, deny := range policy.Deny {
		if deny.Overlaps(allow) && !slices.Contains(policy.Deny[:i], deny) {
			reason := netpolicy.Reason{Kind: netpolicy.ByDenyRule, Rule: deny}
			notices = append(notices, facts.StillBlocked{
				Rule: allow.String(), Reason: reason.String(), InPart: !deny.Covers(allow),
				Unblock: facts.Unblock{Remove: deny.String(), File: DenyFile(cfg, deny.String())},
			})
		}
	}
	return notices
}

func (s *Service) editPolicy(root string, edit policyEdit) error {
	if _, err := s.State.Update(root, nil); err != nil {
		return err
	}
	err := config.UpdateSettings(s.State.Dir(root), func(settings *config.Settings) error {
		edit.apply(settings)
		return nil
	})
	if err == nil {
		s.Changed(root)
	}
	return err
}

// RememberAnswer stores "always" or "never".
func (s *Service) RememberAnswer(root string, rule netpolicy.Rule, allow bool) error {
	if allow {
		return s.editPolicy(root, policyEdit{allow: []netpolicy.Rule{rule}})
	}
	return s.editPolicy(root, policyEdit{deny: []netpolicy.Rule{rule}})
}
