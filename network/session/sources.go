package session

import (
	"net/url"
	"strings"

	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/registry"
	"github.com/fend-dev/fend/secrets"
)

// A source is a registry, or a URL on its host that has a token.
type source struct {
	registry.Registry
	scope, host string
	rule        netpolicy.Rule
	token       *secrets.Token
}

func newSource(r Registry, token *secrets.Token) (source, error) {
	u, err := url.Parse(r.URL)
	if err != nil {
		return source{}, err
	}
	parsed, err := registry.Parse(r.URL, strings.Fields(r.Scope)...)
	if err != nil && token == nil {
		// The policy lets it be reached, so its host must be guarded, whatever its path.
		parsed, err = registry.Parse(u.Scheme + "://" + u.Host)
	}
	if err != nil {
		return source{}, err
	}
	port := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	if u.Port() != "" {
		port = ""
	}
	parsed.Python, parsed.Immutable, parsed.TokenOnly = r.Python, r.Immutable, token != nil
	rule, err := netpolicy.ParseRule(u.Host + port)
	return source{parsed, r.Scope, u.Hostname(), rule, token}, err
}

// sourcesOf gives each token the scopes of the registries that it belongs to.
func sourcesOf(registries []Registry, tokens []*secrets.Token) (sources []source) {
	var configured []source
	for _, r := range registries {
		s, err := newSource(r, nil)
		if err != nil {
			continue
		}
		if sources = append(sources, s); !r.Python && !r.Anonymous {
			configured = append(configured, s)
		}
	}
	for _, t := range tokens {
		own, err := newSource(Registry{URL: t.Registry}, t)
		if err != nil {
			continue // it is no registry's
		}
		var onHost, onPath []string
		for _, s := range configured {
			if s.rule == own.rule {
				onHost = append(onHost, s.scope)
			}
			if strings.HasPrefix(s.URL(), own.URL()) || strings.HasPrefix(own.URL(), s.URL()) {
				onPath = append(onPath, s.scope)
			}
		}
		switch {
		case onPath != nil:
			onHost = onPath
		case onHost == nil && t.Typed():
			onHost = []string{""}
		}
		for _, scope := range onHost {
			if s, err := newSource(Registry{URL: t.Registry, Scope: scope}, t); err == nil {
				sources = append(sources, s)
			}
		}
	}
	return sources
}

// SetRegistries replaces the command's registries, for its new connections. Call
// it before [Session.SetPolicy] lets the command reach a new one.
func (s *Session) SetRegistries(registries []Registry) {
	s.network.mu.Lock()
	defer s.network.mu.Unlock()
	s.sources = sourcesOf(registries, s.command.Tokens)
}

// sourcesAt returns the registries on call's host and port. The caller holds the lock.
func (f *flow) sourcesAt(call netpolicy.Call) (found []source) {
	for _, s := range f.sessions {
		for _, source := range s.sources {
			if source.rule.Names(call) {
				found = append(found, source)
			}
		}
	}
	return found
}

// bypassesRegistryGuard reports whether call would reach a registry without being
// intercepted: over UDP (HTTP/3), or by naming the registry inside a connection to another
// host on the same CDN.
func (f *flow) bypassesRegistryGuard(call netpolicy.Call) bool {
	return !f.gatewayFlow.DNS && (f.opened || f.gatewayFlow.Protocol != "tcp") && len(f.sourcesAt(call)) > 0
}

// unapprovedSources returns the registries on the flow's host and port that only the
// project or the command names. The caller holds the lock, which is given up meanwhile.
func (in *interception) unapprovedSources() (found []source) {
	in.network.mu.Unlock()
	defer in.network.mu.Lock()
	for _, s := range in.owners {
		if s.command.Unapproved == nil {
			continue
		}
		for _, source := range sourcesOf(s.command.Unapproved(), nil) {
			if source.Unapproved = true; source.rule.Names(in.call) {
				found = append(found, source)
			}
		}
	}
	return found
}
