// Package netpolicy decides which hosts a sandbox may reach. It does no I/O:
// the gateway describes a [Call], asks [Policy.Decide], and acts on the verdict.
package netpolicy

import "slices"

// A Policy is the rules under which one command runs. The zero Policy blocks
// every call.
type Policy struct {
	Mode        Mode
	Allow, Deny []Rule
	// Registries are the user's own package registries, each one host with its
	// port, or else with 443 and 80. They need no allow rule, wherever they resolve.
	Registries []Rule
}

// Decide returns the verdict on c. The first of these decides: mode off, a deny
// rule, a registry, a private address that no rule names, an allow rule, the mode.
func (p Policy) Decide(c Call) Verdict {
	if p.Mode == ModeOff || !p.Mode.valid() {
		return Verdict{Block, Reason{Kind: ByMode, Mode: ModeOff}}
	}
	c, ok := c.normalized()
	if !ok {
		return Verdict{Block, Reason{Kind: ByInvalidHost}}
	}
	if r, ok := first(p.Deny, c.deniedBy); ok {
		return Verdict{Block, Reason{Kind: ByDenyRule, Rule: r}}
	}
	if r, ok := first(p.Registries, c.isRegistry); ok {
		return Verdict{Connect, Reason{Kind: ByRegistry, Rule: r}}
	}
	private := c.Host == Localhost || (c.Addr.IsValid() && isPrivate(c.Addr, c.LocalAddrs))
	opener, opened := first(p.Allow, c.openedBy)
	if private && !opened {
		return Verdict{Block, Reason{Kind: ByPrivateAddress}}
	}
	if private && (c.Host == "" || p.Mode <= ModeLog) {
		return Verdict{Connect, Reason{Kind: ByAllowRule, Rule: opener}}
	}
	if r, ok := first(p.Allow, c.allowedBy); ok {
		return Verdict{Connect, Reason{Kind: ByAllowRule, Rule: r}}
	}
	action := Block
	switch {
	case p.Mode <= ModeLog:
		action = Connect
	case p.Mode == ModeAsk:
		action = Ask
	}
	return Verdict{action, Reason{Kind: ByMode, Mode: p.Mode}}
}

// Suggest returns the narrowest allow rule that removes what holds c back. It
// reports false if c connects, or if no allow rule can help: in mode off, under
// a deny rule, or for an invalid host.
func (p Policy) Suggest(c Call) (Rule, bool) {
	v := p.Decide(c)
	c, _ = c.normalized()
	private := v.Reason.Kind == ByPrivateAddress
	byMode := v.Action != Connect && v.Reason.Kind == ByMode && v.Reason.Mode != ModeOff
	switch {
	case !private && !byMode, c.Host == Localhost && c.Port == 0:
		return Rule{}, false
	case c.Host == Localhost, c.Host != "" && byMode:
		return Rule{name: c.Host, port: c.Port}, true
	}
	return addressRule(c.Addr, c.Port), true
}

// HostPorts returns the ports of the host's loopback that p opens, in order:
// those of its localhost rules, and that of a registry on localhost.
func (p Policy) HostPorts() []uint16 {
	var ports []uint16
	for _, r := range slices.Concat(p.Allow, p.Registries) {
		if r.isLocalhost() && p.Decide(Call{Host: Localhost, Port: r.port}).Action == Connect {
			ports = append(ports, r.port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func first(rules []Rule, match func(Rule) bool) (Rule, bool) {
	if i := slices.IndexFunc(rules, match); i >= 0 {
		return rules[i], true
	}
	return Rule{}, false
}

func (c Call) deniedBy(r Rule) bool {
	return r.hasPort(c.Port) && (r.hasName(c.Host) || r.hasAddr(c.Addr))
}

func (c Call) allowedBy(r Rule) bool {
	return r.hasTarget(c) && (c.Port == 0 || r.hasPort(c.Port))
}

// openedBy reports whether r names the private address of c. A range of all
// addresses names none in particular.
func (c Call) openedBy(r Rule) bool {
	if c.Host == Localhost {
		return r.isLocalhost() && r.port == c.Port
	}
	return r.hasPort(c.Port) && r.hasAddr(c.Addr) && r.prefix.Bits() != 0
}

func (c Call) isRegistry(r Rule) bool {
	if r.subdomains || (r.prefix.IsValid() && !r.prefix.IsSingleIP()) || !r.hasTarget(c) {
		return false
	}
	if r.port == 0 && (c.Port == httpsPort || c.Port == httpPort) {
		return true
	}
	return c.Port == r.port || c.Port == 0
}
