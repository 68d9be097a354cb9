package policy

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/helper/caller"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/project"
)

// A host's "standing" is what the project's rules say about it now, which the viewer shows beside its
// past calls.

// shownPorts bounds the ports that a standing lists, since a guest can call them all.
const shownPorts = 32

// An Endpoint is a port that a host was called on, and its address if that is known.
type Endpoint struct {
	Address string
	Port    uint16
}

// A ruleChecker gives verdicts for one project, as `fend net explain` does.
type ruleChecker struct {
	policy     netpolicy.Policy
	localAddrs []netip.Addr
}

// Standings returns a function that tells the viewer what a project's rules now say of a host. It
// reads each project's settings once, and returns nil where there are none, as for a scratch workspace
// or a folder that is gone.
func (s *Service) Standings(from *api.Caller) func(root, host string, called ...Endpoint) *api.Standing {
	env := caller.Env(from)
	checkers := map[string]*ruleChecker{}
	return func(root, host string, called ...Endpoint) *api.Standing {
		checker, read := checkers[root]
		if !read && s.State.Known(root) && !project.IsGone(root) {
			c := caller.In(root, env)
			if req, _ := s.Callers.SandboxRequest(c, "", nil); req.Config != nil { // an error about the proxy does not affect the rules
				checker = &ruleChecker{policy: s.Expected(c, req.Config, false)}
				if req.Upstream != nil {
					checker.localAddrs = req.Upstream.LocalAddrs()
				}
			}
		}
		if checkers[root] = checker; checker == nil {
			return nil
		}
		return checker.standing(host, called)
	}
}

// standing sums up the verdicts on the ports of a host. called has the latest call first.
func (r *ruleChecker) standing(host string, called []Endpoint) *api.Standing {
	var ports []portStanding
	seen := map[uint16]bool{0: slices.ContainsFunc(called, func(e Endpoint) bool { return e.Port != 0 })} // skip DNS lookups (port 0) if there are real calls
	for _, e := range called {
		if !seen[e.Port] {
			if p, ok := r.port(host, e); ok {
				ports = append(ports, p)
			}
		}
		seen[e.Port] = true
	}
	if len(ports) == 0 {
		return nil
	}
	latest := ports[0]
	standing := &api.Standing{Allow: latest.Allow, PortCount: uint32(len(ports))}
	switch {
	case !slices.ContainsFunc(ports, func(p portStanding) bool { return p.ruled != latest.ruled }):
		standing.Verdict, standing.Rule = latest.ruled, latest.rule
	case slices.ContainsFunc(ports, func(p portStanding) bool { return p.ruled == Blocked }):
		standing.Partly = Blocked
	default:
		standing.Partly = Allowed
	}
	// Denied ports come last. The list is cut at shownPorts, so repeated clicks on Deny reach every port.
	denied := func(p portStanding) int { return map[string]int{Blocked: 1}[p.ruled] }
	slices.SortFunc(ports, func(a, b portStanding) int { return cmp.Or(denied(a)-denied(b), cmp.Compare(a.number, b.number)) })
	standing.Private = slices.ContainsFunc(ports, func(p portStanding) bool { return p.private })
	for _, p := range ports[:min(len(ports), shownPorts)] {
		standing.Ports = append(standing.Ports, p.PortStanding)
		if !slices.Contains(standing.GetDeny(), p.deny) {
			standing.Deny = append(standing.Deny, p.deny)
		}
	}
	return standing
}

type portStanding struct {
	*api.PortStanding
	number uint16
	// ruled is the verdict of a rule or of mode off, and empty where another mode decides.
	ruled, rule string
	deny        string
	private     bool
}

// port returns one port's verdict, with the rules that would allow or deny it. They cover every port
// of a public host, as the answer "always" does, but only this port of a private address. It reports
// false if no rule can name the host.
func (r *ruleChecker) port(host string, e Endpoint) (portStanding, bool) {
	call, err := netpolicy.NewCall(host, e.Port)
	if err != nil {
		return portStanding{}, false
	}
	hostRule, named := netpolicy.Policy{Mode: netpolicy.ModeDeny}.Suggest(call)
	if !named {
		return portStanding{}, false
	}
	if addr, err := netip.ParseAddr(e.Address); err == nil && !call.Addr.IsValid() {
		call.Addr = addr
	}
	call.LocalAddrs = r.localAddrs
	verdict := r.policy.Decide(call)
	p := portStanding{number: e.Port, deny: hostRule.AnyPort().String(), PortStanding: &api.PortStanding{
		Target: call.String(), Reason: verdict.Reason.String(),
		Verdict: [...]string{netpolicy.Block: Blocked, netpolicy.Ask: Ask, netpolicy.Connect: Allowed}[verdict.Action],
	}}
	privateRule, private := netpolicy.Policy{Mode: netpolicy.ModeLog}.Suggest(call)
	if p.private = private; private {
		p.Allow = []string{privateRule.String()}
	}
	if private && privateRule == hostRule {
		p.deny = privateRule.String() // so that each replaces the other
	} else {
		p.Allow = append(p.Allow, hostRule.AnyPort().String())
	}
	switch reason := verdict.Reason; {
	case reason.Kind == netpolicy.ByAllowRule, reason.Kind == netpolicy.ByDenyRule:
		p.ruled, p.rule = p.GetVerdict(), reason.Rule.String()
	case reason.Kind == netpolicy.ByRegistry, reason.Mode == netpolicy.ModeOff:
		p.ruled = p.GetVerdict()
	}
	return p, true
}
