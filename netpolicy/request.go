package netpolicy

import "slices"

// A Request is what the gateway has seen of one HTTP request.
type Request struct {
	// Path is spelled as the client did, and has no query.
	Path string
	// Download is true of GET and HEAD with no body, and of git's fetch.
	Download bool
	// Secrets names the secrets whose placeholders it carries to one of their own hosts.
	Secrets []string
	// OtherCredential is true if it carries any credential besides those.
	OtherCredential bool
}

// A Secret is a token of the command's. In mode ask, it opens its own hosts to
// the downloads that carry its placeholder.
type Secret struct {
	Name  string
	Hosts []Rule
	// ModelAPI is where a coding agent's token may also be sent with any other request.
	ModelAPI []PathRule
}

// inspectedReason returns why the inspected call c may go ahead without an allow rule.
func (p Policy) inspectedReason(c Call) (Reason, bool) {
	r := c.Request
	if r != nil && r.OtherCredential {
		return Reason{}, false
	}
	covers := func(rule PathRule) bool { return rule.at(c) && (r == nil || rule.CoversPath(r.Path)) }
	reason := func(kind ReasonKind, rule PathRule) Reason { return Reason{Kind: kind, Rule: rule.host} }
	download := r == nil || r.Download
	if rule, ok := first(p.Read, covers); ok && download {
		return reason(ByReadRule, rule), true
	}
	if p.Mode != ModeAsk {
		return Reason{}, false
	}
	for _, secret := range p.Secrets {
		carried := r == nil || slices.Contains(r.Secrets, secret.Name)
		if carried && !c.Plain && c.Port != 0 && slices.ContainsFunc(secret.Hosts, c.allowedBy) && (download || slices.ContainsFunc(secret.ModelAPI, covers)) {
			return Reason{Kind: BySecret, Secret: secret.Name}, true
		}
	}
	if rule, ok := first(p.BuiltinRules().Read, func(b BuiltinRule) bool { return covers(b.PathRule) }); ok && download {
		return reason(ByBuiltinRead, rule.PathRule), true
	}
	// To block one path in silence, the gateway must see which is asked for.
	if rule, ok := first(p.BuiltinRules().Block, func(b BuiltinRule) bool { return b.HasPath() && b.at(c) }); ok && r == nil {
		return reason(ByBuiltinInspection, rule.PathRule), true
	}
	return Reason{}, false
}

// builtinBlock returns the built-in rule that blocks c without a question.
func (p Policy) builtinBlock(c Call) (BuiltinRule, bool) {
	return first(p.BuiltinRules().Block, func(b BuiltinRule) bool {
		if b.HasPath() {
			return c.Request != nil && b.at(c) && b.CoversPath(c.Request.Path)
		}
		return c.deniedBy(b.host)
	})
}
