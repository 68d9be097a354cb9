package session

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/archive"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/netpolicy"
	"github.com/fend-dev/fend/network/inject"
	"github.com/fend-dev/fend/network/registry"
)

// reasonAroundRegistry is the reason for blocking a call that would reach a registry without
// passing its guard.
const reasonAroundRegistry = "a registry takes only TCP to its own name"

// RegistryAccess says which registries a command has, and what it may get from them.
type RegistryAccess struct {
	Registries []Registry
	// WritesRegistry says that the user typed a command such as `npm publish`.
	WritesRegistry bool
	// Unapproved, if set, lists the registries that the project or the command names.
	// They are guarded like the others if the policy lets the command reach them. It may read files.
	Unapproved func() []Registry
	// BeforeRead, if set, is [registry.Guard.BeforeRead].
	BeforeRead func(ctx context.Context) (cacheGone bool, _ error)
	// Vet, if set, may refuse the download of an archive, and may wait for the user. The
	// release is zero if it could not be identified. from is HOST:PORT/PATH, and fit to show.
	Vet func(ctx context.Context, release archive.Release, from string) error
	// FilterMetadata may be nil.
	FilterMetadata registry.MetadataFilter
	// NeedsMetadata, if set, is [registry.Guard.NeedsMetadata].
	NeedsMetadata func(release archive.Release, urlPath string) bool
	// Locked, if set, returns the digests that the project's lockfiles give for a release, or "".
	Locked func(archive.Release) string
	// TokenVariable, if set, names a variable of the user's from which the project takes
	// a token, and that the command lacks. It may return "", and may read files.
	TokenVariable func() string
}

// A Registry is a URL that a command installs from.
type Registry struct {
	URL string
	// Scope, such as "@acme", is empty where it serves every package.
	Scope string
	// Python is set for an index of Python's, or the host of its files.
	Python bool
	// Anonymous keeps the user's stored tokens from it.
	Anonymous bool
	// Immutable is [registry.Registry.Immutable].
	Immutable bool
}

// guardRegistry wraps target's middleware in the guard, and reports true, if the host
// is a registry. On any other host it only has archives vetted, in case TLS is
// ended there. The caller holds the lock, which may be given up meanwhile.
func (in *interception) guardRegistry(target *inject.Target) bool {
	inner := target.Middleware
	if inner == nil {
		inner = func(next http.RoundTripper) http.RoundTripper { return next }
	}
	sources := in.sourcesAt(in.call)
	if len(sources) == 0 {
		sources = in.unapprovedSources()
	}
	if len(sources) == 0 {
		target.Middleware = func(next http.RoundTripper) http.RoundTripper { return registry.Vet(in.vet).Wrap(inner(next)) }
		return false
	}
	// For a registry on the host's loopback, use the registry's spelling of the host, as the
	// guest does. The policy calls them all localhost.
	target.Host = sources[0].host
	_, target.Plain = sources[0].At(target.Host, target.Port)
	// Only an approved registry of npm's kind gets the tokens of ~/.npmrc.
	takesTokens := slices.ContainsFunc(sources, func(s source) bool { return !s.Python && !s.Unapproved })
	guard := &registry.Guard{
		Token: in.registryToken, MayWrite: in.mayWrite, HostAllowed: in.hostAllowed, Cache: in.network.cfg.Tarballs,
		Refused: func(r registry.Request, why error) {
			in.refuse(in.network.ctx, nil, refusal{err: fmt.Errorf("%s: %w", displayRequest(r), why)})
		},
		BeforeRead:        in.beforeRead,
		Vet:               in.vet,
		FilterMetadata:    in.filterMetadata,
		NeedsMetadata:     in.needsMetadata,
		LoginWithheld:     func() bool { return in.tokenVariable() != "" },
		Integrity:         in.lockedIntegrity,
		RedirectTransport: roundTripper(func(r *http.Request) (*http.Response, error) { return in.redirects.RoundTrip(r) }),
		Stripped:          func(registry.Request) { in.noteStripped(takesTokens) },
	}
	if sources[0].Unapproved { // only the policy or an answer can have let the request come this far
		guard.HostAllowed = func(*http.Request) bool { return true }
	}
	for _, s := range sources {
		guard.Registries = append(guard.Registries, s.Registry)
	}
	hasToken := slices.ContainsFunc(sources, func(s source) bool { return s.token != nil }) || target.Resolve != nil
	target.Middleware = func(next http.RoundTripper) http.RoundTripper {
		next = inner(next)
		return guard.Wrap(roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err == nil && response.StatusCode == http.StatusUnauthorized && takesTokens && (!hasToken || target.Plain) {
				in.noteMissingToken()
			}
			return response, err
		}))
	}
	return true
}

// displayRequest returns r's method and path, without the token that `npm logout` and `npm
// token revoke` put in the path.
func displayRequest(r registry.Request) string {
	if before, _, found := strings.Cut(r.Path, "/token/"); found && r.Kind == registry.Account {
		return r.Method + " " + before + "/token/***"
	}
	return r.Method + " " + r.Path
}

func (in *interception) beforeRead(ctx context.Context) (cacheGone bool, _ error) {
	for _, s := range in.owners {
		if before := s.command.BeforeRead; before != nil && s.life.Err() == nil {
			gone, err := before(ctx)
			if err != nil {
				return false, err
			}
			cacheGone = cacheGone || gone
		}
	}
	return cacheGone, nil
}

// vet lets a download pass only if every command that may own the flow does.
func (in *interception) vet(ctx context.Context, release archive.Release, path string) error {
	for _, s := range in.owners {
		if vet := s.command.Vet; vet != nil {
			if err := vet(ctx, release, in.call.String()+path); err != nil {
				return err
			}
		}
	}
	return nil
}

// filterMetadata applies the filter of every command that may own the flow.
func (in *interception) filterMetadata(r *http.Request, name string, next http.RoundTripper) (*http.Response, error) {
	in.noteResolved(name)
	for _, s := range in.owners {
		if filter, inner := s.command.FilterMetadata, next; filter != nil {
			next = roundTripper(func(r *http.Request) (*http.Response, error) { return filter(r, name, inner) })
		}
	}
	return next.RoundTrip(r)
}

// needsMetadata asks every command that may own the flow.
func (in *interception) needsMetadata(release archive.Release, urlPath string) (needed bool) {
	for _, s := range in.owners {
		if needs := s.command.NeedsMetadata; needs != nil && needs(release, urlPath) {
			needed = true
		}
	}
	return needed
}

// maxResolved bounds [Session.resolved]. Once that is full, every package counts as resolved.
const maxResolved = 20_000

func (in *interception) noteResolved(name string) {
	in.network.mu.Lock()
	defer in.network.mu.Unlock()
	for _, s := range in.owners {
		if s.resolved == nil {
			s.resolved = map[string]bool{}
		}
		if len(s.resolved) < maxResolved {
			s.resolved[name] = true
		}
	}
}

// lockedIntegrity returns the digests that the command's lockfile gives for a tarball, or
// "". It returns "" once the command has read the package's metadata, since the command may
// then expect other digests.
func (in *interception) lockedIntegrity(release archive.Release) string {
	s := in.owners[0]
	in.network.mu.Lock()
	resolved := s.resolved[release.Name] || len(s.resolved) >= maxResolved
	in.network.mu.Unlock()
	if len(in.owners) > 1 || s.command.Locked == nil || resolved {
		return ""
	}
	return s.command.Locked(release)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (in *interception) noteStripped(takesTokens bool) {
	if takesTokens {
		in.noteMissingToken()
		return
	}
	in.note(nil, facts.IndexNeedsPassword{Host: in.call.String()})
}

func (in *interception) tokenVariable() string {
	if name := in.owners[0].command.TokenVariable; name != nil {
		return name()
	}
	return ""
}

func (in *interception) noteMissingToken() {
	in.note(nil, facts.RegistryNeedsToken{Host: in.call.String(), Variable: in.tokenVariable()})
}

// registryToken returns the registry's token if every command that may own the flow is
// allowed to use it. Otherwise the request goes on without a token, so that public packages
// still install.
func (in *interception) registryToken(ctx context.Context, of registry.Registry, _ registry.Request) (inject.Value, error) {
	var header string
	for _, s := range in.owners {
		in.network.mu.Lock()
		sources := s.sources
		in.network.mu.Unlock()
		i := slices.IndexFunc(sources, func(s source) bool { return s.token != nil && s.URL() == of.URL() })
		if i < 0 {
			return inject.Value{}, nil
		}
		token := sources[i].token
		value, err := in.use(ctx, s, token)
		if err != nil {
			return inject.Value{}, ctx.Err()
		}
		if header = "Bearer " + value.Reveal(); token.Basic {
			header = "Basic " + value.Reveal()
		}
	}
	return inject.NewValue(header)
}

// hostAllowed judges a request as if the host were no registry's. It asks nobody.
func (in *interception) hostAllowed(r *http.Request) bool {
	seen, release := in.describeRequest(r)
	defer release()
	in.network.mu.Lock()
	defer in.network.mu.Unlock()
	call := in.destination.call
	call.BesideRegistry = true
	if in.judge(call).action == netpolicy.Connect {
		return true
	}
	call.Inspected, call.Request = true, seen
	if in.judge(call).action != netpolicy.Connect {
		return false
	}
	restrictToDownload(r, seen)
	return true
}
