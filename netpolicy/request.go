package netpolicy

import "slices"

// A Request is what the gateway has seen of one HTTP request.
type Request struct {
	// Path is exactly as the client sent it, without the query.
	Path string
	// Download is true of GET and HEAD with no body, and of git's fetch.
	Download bool
	// Secrets names the secrets that are bound to this host and whose placeholders the
	// request carries.
	Secrets []string
	// OtherCredential is true if the request carries any credential besides Secrets.
	OtherCredential bool
}

// A Secret is a token that the command was given. In mode ask, a download from one of Hosts
// needs no rule if it carries the secret's placeholder.
type Secret struct {
	Name  string
	Hosts []Rule
	// ModelAPI lists the paths where a coding agent's token also allows requests that are not
	// downloads, such as the POST of a prompt.
	ModelAPI []PathRule
}

// inspectedReason returns why the inspected call c may go ahead without an allow rule.
func (p Policy) inspectedReason(c Call) (Reason, bool) {
	r := c.Request
	if r != nil && r.OtherCredential {
		return Reason{}, false
	}
	covers := func(rule PathRule) bool { return rule.matchesHostPort(c) && (r == nil || rule.CoversPath(r.Path)) }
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
	// A built-in rule blocks one path of this host. The connection must be accepted for the
	// gateway to see which path is requested.
	if rule, ok := first(p.BuiltinRules().Block, func(b BuiltinRule) bool { return b.HasPath() && b.matchesHostPort(c) }); ok && r == nil {
		return reason(ByBuiltinInspection, rule.PathRule), true
	}
	return Reason{}, false
}

// builtinBlock returns the built-in rule that blocks c without a question.
func (p Policy) builtinBlock(c Call) (BuiltinRule, bool) {
	return first(p.BuiltinRules().Block, func(b BuiltinRule) bool {
		if b.HasPath() {
			return c.Request != nil && b.matchesHostPort(c) && b.CoversPath(c.Request.Path)
		}
		return c.deniedBy(b.host)
	})
}
