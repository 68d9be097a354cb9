package policy

import (
	"slices"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/netpolicy"
)

// Suggest lists the rules that each host in the log would need in mode deny.
func (s *Service) Suggest(req *api.SuggestRequest) (*api.SuggestResponse, error) {
	c, cfg, err := s.Callers.ProjectConfig(req.GetCaller())
	if err != nil {
		return nil, err
	}
	// A registry's CDN needs no rule in any mode.
	hosts, err := s.Calls.Hosts(c.Root, netpolicy.Reason{Kind: netpolicy.ByRedirect}.String())
	if err != nil {
		return nil, err
	}
	now := s.Expected(c, cfg, false)
	response := &api.SuggestResponse{}
	for _, host := range hosts {
		suggestion := &api.Suggestion{Host: host.Host, Allowed: int64(host.Allowed), Blocked: int64(host.Blocked), Packages: host.Packages}
		for _, port := range host.Ports {
			if call, err := netpolicy.NewCall(host.Host, port); err == nil {
				suggestFor(suggestion, now, call)
			}
		}
		if len(suggestion.GetRules())+len(suggestion.GetReadRules()) > 0 {
			response.Suggestions = append(response.Suggestions, suggestion)
		}
	}
	return response, nil
}

// suggestFor adds the rules that give call in mode deny what it gets now, and no
// more: a host that built-in rules open to downloads keeps just those.
func suggestFor(suggestion *api.Suggestion, now netpolicy.Policy, call netpolicy.Call) {
	call.Inspected = true
	strict := now
	strict.Mode = netpolicy.ModeDeny
	rule, needed := strict.Suggest(call)
	addOnce := func(list *[]string, text string) {
		if !slices.Contains(*list, text) {
			*list = append(*list, text)
		}
	}
	switch kind := now.Decide(call).Reason.Kind; {
	case !needed || kind == netpolicy.ByBuiltinBlock || kind == netpolicy.ByBuiltinInspection:
	case kind == netpolicy.ByBuiltinRead:
		for _, builtin := range now.BuiltinRules().Read {
			if builtin.At(call) {
				addOnce(&suggestion.ReadRules, builtin.String())
			}
		}
	default:
		addOnce(&suggestion.Rules, rule.String())
	}
}
