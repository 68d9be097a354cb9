package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fend-dev/fend/netpolicy"
)

// Network is the project's policy, before any flag.
type Network struct {
	// Mode is the mode of most commands, and Install the one that installs get.
	Mode, Install netpolicy.Mode
	// ModeLayer is the layer that set Mode.
	ModeLayer Layer
	// Allow and Deny are the rules of all layers, weakest layer first.
	Allow, Deny []Rule
	AllowRead   []ReadRule
	// Builtin is false where the built-in rules are turned off.
	Builtin bool

	// written is the value of network.install, and writtenIn the layer that set it.
	written   netpolicy.Mode
	writtenIn Layer
}

// Rule is a rule, and the layer that it came from.
type Rule struct {
	netpolicy.Rule
	Layer Layer
}

// ReadRule is a read-only rule, and the layer that it came from.
type ReadRule struct {
	netpolicy.PathRule
	Layer Layer
}

// Flags are --network, --allow and --allow-read. A zero Mode was not given.
type Flags struct {
	Mode      netpolicy.Mode
	Allow     []netpolicy.Rule
	AllowRead []netpolicy.PathRule
}

// Policy returns the policy of one command. defaultRegistry is the URL that the
// sandbox's npm uses when the user names none.
func (c *Config) Policy(install bool, flags Flags, defaultRegistry string) netpolicy.Policy {
	p := netpolicy.Policy{
		Mode:       c.Network.Mode,
		Allow:      append(plainRules(c.Network.Allow), flags.Allow...),
		Deny:       plainRules(c.Network.Deny),
		Registries: slices.Clone(c.registries),
		Read:       slices.Clone(flags.AllowRead),
		Builtin:    c.Network.Builtin,
	}
	for _, r := range c.Network.AllowRead {
		p.Read = append(p.Read, r.PathRule)
	}
	switch {
	case flags.Mode != 0:
		p.Mode = flags.Mode
	case install:
		p.Mode = c.Network.Install
	}
	if rule, ok := c.fallbackRegistry(defaultRegistry); ok && !slices.Contains(p.Registries, rule) {
		p.Registries = append(p.Registries, rule)
	}
	return p
}

func plainRules(rules []Rule) []netpolicy.Rule {
	var plain []netpolicy.Rule
	for _, r := range rules {
		plain = append(plain, r.Rule)
	}
	return plain
}

func (n *Network) setMode(mode netpolicy.Mode, layer Layer) {
	n.Mode, n.ModeLayer = mode, layer
	n.updateInstall()
}

func (n *Network) setInstall(mode netpolicy.Mode, layer Layer) {
	n.written, n.writtenIn = mode, layer
	n.updateInstall()
}

// updateInstall works out the mode of installs. network.install may be looser than network.mode only
// if it was set in the same or a later layer. So `fend net mode deny` also tightens installs, whatever
// .fend.toml says.
func (n *Network) updateInstall() {
	switch {
	case n.written == 0:
		n.Install = max(n.Mode, netpolicy.ModeAsk)
	case n.Mode != netpolicy.ModeOff && n.writtenIn >= n.ModeLayer:
		n.Install = n.written
	default:
		n.Install = max(n.Mode, n.written)
	}
}

func (n *Network) apply(s Settings) {
	if s.Mode != 0 {
		n.setMode(s.Mode, LayerSettings)
	}
	for _, r := range s.Allow {
		n.Allow = append(n.Allow, Rule{r, LayerSettings})
	}
	for _, r := range s.AllowRead {
		n.addRead(r, LayerSettings)
	}
	for _, r := range s.Deny {
		n.Deny = append(n.Deny, Rule{r, LayerSettings})
	}
}

func (n *Network) addRead(rule netpolicy.PathRule, layer Layer) {
	n.AllowRead = append(n.AllowRead, ReadRule{rule, layer})
}

func widensMode(user *Config, mode netpolicy.Mode) string {
	if mode >= user.Network.Mode {
		return ""
	}
	return fmt.Sprintf("loosen the network mode from %v to %v", user.Network.Mode, mode)
}

func widensInstall(user *Config, mode netpolicy.Mode) string {
	if mode >= user.Network.Install {
		return ""
	}
	return fmt.Sprintf("loosen the network mode of installs from %v to %v", user.Network.Install, mode)
}

func widensAllow(user *Config, rule netpolicy.Rule) string {
	if slices.Contains(user.Network.Allow, Rule{rule, LayerUser}) {
		return ""
	}
	if port, ok := strings.CutPrefix(rule.String(), netpolicy.Localhost+":"); ok {
		return "let the sandbox connect to port " + port + " of this machine"
	}
	return "let the sandbox connect to " + rule.String()
}

func widensAllowRead(user *Config, rule netpolicy.PathRule) string {
	if slices.Contains(user.Network.AllowRead, ReadRule{rule, LayerUser}) {
		return ""
	}
	return "let the sandbox download from " + rule.String()
}

func widensBuiltin(user *Config, on bool) string {
	if !on || user.Network.Builtin {
		return ""
	}
	return "apply the built-in network rules, which you have turned off"
}
