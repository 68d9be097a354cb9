// Package netpolicy decides which hosts a sandbox may reach. It does no I/O: the caller
// describes a [Call], asks [Policy.Decide], and acts on the [Verdict].
//
// A [Rule] allows or denies a host. A [PathRule] is a read-only rule, which allows downloads
// from a host and nothing else. The [Mode] decides what no rule matches.
package netpolicy

import "slices"

// A Policy is the rules under which one command runs. The zero Policy blocks
// every call.
type Policy struct {
	Mode        Mode
	Allow, Deny []Rule
	// Registries are the user's own package registries. Each is one host and port, where no
	// port means 443 and 80. They need no allow rule, even at a private address.
	Registries []Rule
	// Read are the read-only rules.
	Read []PathRule
	// Builtin turns on the built-in rules. Builtin and Secrets apply only in mode ask.
	Builtin bool
	Secrets []Secret
}

// Decide returns the verdict on c. The first of these that applies decides:
//   - mode off blocks;
//   - a deny rule blocks;
//   - a registry connects;
//   - a private address that no rule names is blocked;
//   - an allow rule connects;
//   - a download that a registry redirected connects;
//   - a read-only rule or a secret lets an inspected call connect;
//   - a built-in block rule blocks;
//   - the mode decides.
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
	if r, ok := first(p.Registries, c.isRegistry); ok && !c.BesideRegistry {
		return Verdict{Connect, Reason{Kind: ByRegistry, Rule: r}}
	}
	private := c.Host == Localhost || (c.Addr.IsValid() && isPrivate(c.Addr, c.LocalAddrs))
	privateRule, privateAllowed := first(p.Allow, c.privateAllowedBy)
	if private && !privateAllowed && c.Inspected && (c.Host == "" || c.Host == Localhost) {
		// The user's own read-only rule may name the private address itself.
		if reason, ok := (Policy{Read: p.Read}).inspectedReason(c); ok {
			return Verdict{Connect, reason}
		}
	}
	if private && !privateAllowed {
		return Verdict{Block, Reason{Kind: ByPrivateAddress}}
	}
	if private && (c.Host == "" || p.Mode <= ModeLog) {
		return Verdict{Connect, Reason{Kind: ByAllowRule, Rule: privateRule}}
	}
	if r, ok := first(p.Allow, c.allowedBy); ok {
		return Verdict{Connect, Reason{Kind: ByAllowRule, Rule: r}}
	}
	if c.Redirected {
		return Verdict{Connect, Reason{Kind: ByRedirect}}
	}
	if p.Mode <= ModeLog {
		return Verdict{Connect, Reason{Kind: ByMode, Mode: p.Mode}}
	}
	if c.Inspected {
		if reason, ok := p.inspectedReason(c); ok {
			return Verdict{Connect, reason}
		}
	}
	if rule, ok := p.builtinBlock(c); ok {
		return Verdict{Block, Reason{Kind: ByBuiltinBlock, Rule: rule.host, Path: rule.path}}
	}
	if p.Mode == ModeAsk {
		return Verdict{Ask, Reason{Kind: ByMode, Mode: ModeAsk}}
	}
	return Verdict{Block, Reason{Kind: ByMode, Mode: p.Mode}}
}

// Suggest returns the narrowest allow rule that lifts the block on c, or avoids the question
// about it. It reports false if c already connects, or if no allow rule can help: in mode
// off, under a deny rule, or for an invalid host.
func (p Policy) Suggest(c Call) (Rule, bool) {
	v := p.Decide(c)
	c, _ = c.normalized()
	private := v.Reason.Kind == ByPrivateAddress
	byMode := v.Reason.Kind == ByBuiltinBlock || (v.Action != Connect && v.Reason.Kind == ByMode && v.Reason.Mode != ModeOff)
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
	rules := slices.Concat(p.Allow, p.Registries)
	for _, r := range p.Read {
		rules = append(rules, r.host)
	}
	for _, r := range rules {
		if r.isLocalhost() && p.Decide(Call{Host: Localhost, Port: r.port, Inspected: true}).Action == Connect {
			ports = append(ports, r.port)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func first[R any](rules []R, match func(R) bool) (found R, ok bool) {
	if i := slices.IndexFunc(rules, match); i >= 0 {
		return rules[i], true
	}
	return found, false
}

func (c Call) deniedBy(r Rule) bool {
	return r.hasPort(c.Port) && (r.hasName(c.Host) || r.hasAddr(c.Addr))
}

func (c Call) allowedBy(r Rule) bool {
	return r.hasTarget(c) && (c.Port == 0 || r.hasPort(c.Port))
}

// privateAllowedBy reports whether r names the private address of c. A range of all
// addresses, such as 0.0.0.0/0, does not count: a private address must be allowed on
// purpose.
func (c Call) privateAllowedBy(r Rule) bool {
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
