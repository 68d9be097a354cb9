package policy

import (
	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/wire"
	"github.com/fend-dev/fend/netpolicy"
)

// Explain says what a command and an install would get for a host, and why.
func (s *Service) Explain(req *api.ExplainRequest) (*api.ExplainResponse, error) {
	call, path, err := netpolicy.ParseTarget(req.GetTarget())
	if err != nil {
		return nil, err
	}
	c, err := s.Callers.Locate(req.GetCaller())
	if err != nil {
		return nil, err
	}
	host, err := s.Callers.SandboxRequest(c, "", nil)
	if err != nil {
		return nil, err
	}
	call.LocalAddrs = host.Upstream.LocalAddrs()
	return &api.ExplainResponse{
		Target:  call.String() + path,
		Command: explain(host.Config, s.Expected(c, host.Config, false), call, path),
		Install: explain(host.Config, s.Expected(c, host.Config, true), call, path),
		Notices: wire.Notices(caller.ConfigNotices(host.Config, s.Callers.DefaultRegistry())),
	}, nil
}

// explain gives the verdict on any use of call, and the read-only rules for its path, or for any path.
func explain(cfg *config.Config, policy netpolicy.Policy, call netpolicy.Call, path string) *api.Verdict {
	verdict := policy.Decide(call)
	if verdict.Action == netpolicy.Connect {
		return &api.Verdict{Verdict: Allowed, Rule: verdict.Reason.String()}
	}
	word := Blocked
	if verdict.Action == netpolicy.Ask {
		word = Ask
	}
	explained := &api.Verdict{Verdict: word, Rule: verdict.Reason.String(), Remedy: unblockCall(cfg, policy, call).Remedy()}
	if call.Inspected = true; policy.Decide(call).Action == netpolicy.Connect {
		covers := func(rule netpolicy.PathRule) bool { return rule.At(call) && (path == "" || rule.CoversPath(path)) }
		explained.Reads = append(listReads(cfg.Network.AllowRead, covers), listBuiltins(policy.BuiltinRules().Read, covers)...)
	}
	return explained
}

// unblockCall returns what would let call through, unless it is allowed already.
func unblockCall(cfg *config.Config, policy netpolicy.Policy, call netpolicy.Call) (u facts.Unblock) {
	verdict := policy.Decide(call)
	switch rule, allowable := policy.Suggest(call); {
	case verdict.Action == netpolicy.Connect:
	case allowable:
		u.Allow = rule.String()
	case verdict.Reason.Kind == netpolicy.ByDenyRule:
		u.Remove = verdict.Reason.Rule.String()
		u.File = DenyFile(cfg, u.Remove)
	case verdict.Reason == netpolicy.Reason{Kind: netpolicy.ByMode, Mode: netpolicy.ModeOff}:
		u.Off = OffSource(cfg, config.Flags{}, policy.Mode != cfg.Network.Mode)
	}
	return u
}
