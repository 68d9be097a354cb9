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
		j, read := checkers[root]
		if !read && s.State.Known(root) && !project.IsGone(root) {
			c := caller.In(root, env)
			if req, _ := s.Callers.SandboxRequest(c, "", nil); req.Config != nil { // a bad proxy leaves the rules as they are
				j = &ruleChecker{policy: s.Expected(c, req.Config, false)}
				if req.Upstream != nil {
					j.localAddrs = req.Upstream.LocalAddrs()
				}
			}
		}
		if checkers[root] = j; j == nil {
			return nil
		}
		return j.standing(host, called)
	}
}

// standing sums up a host's ports, of which called has the latest first.
func (j *ruleChecker) standing(host string, called []Endpoint) *api.Standing {
	var ports []portStanding
	seen := map[uint16]bool{0: slices.ContainsFunc(called, func(e Endpoint) bool { return e.Port != 0 })} // a lookup adds nothing to a call
	for _, e := range called {
		if !seen[e.Port] {
			if p, ok := j.port(host, e); ok {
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
func (j *ruleChecker) port(host string, e Endpoint) (portStanding, bool) {
	call, err := netpolicy.NewCall(host, e.Port)
	if err != nil {
		return portStanding{}, false
	}
	own, named := netpolicy.Policy{Mode: netpolicy.ModeDeny}.Suggest(call)
	if !named {
		return portStanding{}, false
	}
	if addr, err := netip.ParseAddr(e.Address); err == nil && !call.Addr.IsValid() {
		call.Addr = addr
	}
	call.LocalAddrs = j.localAddrs
	verdict := j.policy.Decide(call)
	p := portStanding{number: e.Port, deny: own.AnyPort().String(), PortStanding: &api.PortStanding{
		Target: call.String(), Reason: verdict.Reason.String(),
		Verdict: [...]string{netpolicy.Block: Blocked, netpolicy.Ask: Ask, netpolicy.Connect: Allowed}[verdict.Action],
	}}
	opener, private := netpolicy.Policy{Mode: netpolicy.ModeLog}.Suggest(call)
	if p.private = private; private {
		p.Allow = []string{opener.String()}
	}
	if private && opener == own {
		p.deny = opener.String() // so that each replaces the other
	} else {
		p.Allow = append(p.Allow, own.AnyPort().String())
	}
	switch reason := verdict.Reason; {
	case reason.Kind == netpolicy.ByAllowRule, reason.Kind == netpolicy.ByDenyRule:
		p.ruled, p.rule = p.GetVerdict(), reason.Rule.String()
	case reason.Kind == netpolicy.ByRegistry, reason.Mode == netpolicy.ModeOff:
		p.ruled = p.GetVerdict()
	}
	return p, true
}
