package registry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/fend-dev/fend/ecosystem/archive"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/weakened"
	"github.com/fend-dev/fend/network/inject"
)

const (
	maxShownPath = 200
	maxShownText = 500
)

// StandIn is the token of a client that insists on having one. It is never sent on.
const StandIn = "added-by-fend"

var (
	// ErrReadOnly is for a [Write] or [Account] request without consent. It has a hint.
	ErrReadOnly = hint.Wrap(errors.New("the sandbox may only read from the registry"),
		"to publish or to manage an account, type that command yourself, as in `fend npm publish`, and confirm it")
	// ErrUnclear is for an [Unclear] request.
	ErrUnclear = errors.New("the request's path or method is spelled in a way that the registry might misread")
)

// A Request describes one of the guest's requests. Its text is bounded and safe to show.
type Request struct {
	Kind Kind
	// Registry is the URL of the innermost registry that the path is in, or empty.
	Registry string
	Method   string
	// Path has no query.
	Path string
	// Package is such as "@acme/ui", or empty if the path names none.
	Package string
}

// A Guard holds the rules for one command. Each of its functions may be nil, may
// be called concurrently, and may wait until ctx is done. The guest sees their errors.
type Guard struct {
	// Registries may be on any hosts. List every URL that has a token, too.
	Registries []Registry

	// Token returns a registry's whole Authorization header. It is asked on every
	// request that may have one, cached or not, for the longest matching registry
	// first, and never for plain HTTP. A zero value passes on to the next registry,
	// and at last sends the request without a token. An error refuses the request.
	Token func(ctx context.Context, of Registry, r Request) (inject.Value, error)
	// MayWrite is asked about each [Write] and [Account] request, and returns nil to
	// let it pass, or else [ErrReadOnly] or an error of its own. Nil refuses all.
	MayWrite func(ctx context.Context, r Request) error
	// HostAllowed reports whether the command could make a request beside the registries'
	// paths even if the host were no registry's. If so, it passes untouched, as git's
	// do to a GitLab. If not, it passes only as a read, without credentials.
	HostAllowed func(r *http.Request) bool

	// BeforeRead is called before each read in a registry, and may refuse it. The caller reports that itself.
	// cacheGone says that the client's cache was deleted while it ran.
	BeforeRead func(ctx context.Context) (cacheGone bool, _ error)
	// Vet is asked about each archive, cached or not.
	Vet Vet

	// FilterMetadata makes each GET of a package's metadata in npm's kind of registry.
	FilterMetadata MetadataFilter
	// Refused hears of each request that was answered with an error in the registry's place.
	Refused func(r Request, why error)
	// Stripped hears of a request that went on without the guest's own credentials and
	// got a 401, 403 or 404, so that the user can be told to store the token on the host.
	Stripped func(r Request)
	// LoginWithheld reports whether the guest would have credentials outside a sandbox. A request
	// for a package then counts as stripped.
	LoginWithheld func() bool

	// Elsewhere fetches an archive that an approved registry has redirected to another
	// origin. It gets no credentials. With nil, each redirect is left to the guest.
	Elsewhere http.RoundTripper

	// Cache may be nil. A registry that is not immutable may have replaced a tarball, so its
	// entry serves only if it has the digests that npm's request, or else Integrity, gives.
	Cache     *Cache
	Integrity func(archive.Release) string
}

// A MetadataFilter answers a GET of the metadata of the package name: all of it, or
// that of one version or tag. It asks next, as often as it needs to, and may change the answer.
type MetadataFilter func(r *http.Request, name string, next http.RoundTripper) (*http.Response, error)

// Wrap is an [inject.Middleware].
func (g *Guard) Wrap(next http.RoundTripper) http.RoundTripper { return &guarded{g, next} }

type guarded struct {
	*Guard
	next http.RoundTripper
}

// A call is a request with all that has been found out about it.
type call struct {
	Request
	// within are the registries that the path is in, innermost first. rest is the
	// path below that one, if it is npm's kind.
	within []Registry
	rest   []string
	// beside is set if no server could take the path for a registry's.
	beside bool
	// lenders are the registries of a tarball's package, where its path is in none of them, and
	// those around them. As npm does, fend sends their token: GitLab keeps each tarball with its project.
	lenders []Registry
	// canonical is the one spelling of the URL of a tarball in npm's kind of registry.
	canonical string
	// pythonHost is set if a Python index is on the host, which may keep its files beside it.
	pythonHost bool
}

func (g *guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	if _, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); token == StandIn {
		r.Header.Del("Authorization")
	}
	res, err := g.serve(r, g.describe(r))
	if _, bad := errors.AsType[*inject.CertificateError](err); bad {
		// Package managers answer a 502 by trying again for over a minute.
		return ErrorAnswer(r, err), nil
	}
	return res, err
}

func (g *Guard) describe(r *http.Request) call {
	path, _, _ := strings.Cut(r.URL.RequestURI(), "?")
	c := call{Request: Request{Kind: Unclear, Method: safetext.Line(r.Method, 20), Path: shownPath(r)}}
	at, _ := originOf(r.URL)
	parts, plainly := segments(path)
	loose, known := loosely(path)
	c.beside = known
	for _, reg := range g.Registries {
		if reg.origin != at {
			continue
		}
		c.pythonHost = c.pythonHost || reg.Python
		if prefix, _ := loosely(reg.path + "/"); hasPrefix(loose, prefix...) {
			c.beside = false
		}
		if plainly && hasPrefix(parts, reg.prefix...) {
			c.within = append(c.within, reg)
		}
	}
	slices.SortStableFunc(c.within, innermostFirst)
	switch {
	case len(c.within) > 0 && c.within[0].Python:
		c.Registry, c.Kind = c.within[0].URL(), classifyPython(r)
	case len(c.within) > 0:
		c.Registry, c.rest = c.within[0].URL(), parts[len(c.within[0].prefix):]
		c.Kind, c.Package = classify(r, c.rest, true)
		c.Package = safetext.Line(c.Package, 214)
		// A project can name a registry whose path is half of an account's.
		if c.Kind != Unclear && namesAccount(parts) {
			c.Kind, c.Package = Account, ""
		}
	case plainly && c.beside:
		c.Kind, _ = classify(r, parts, false)
		// Such a file needs the index's placeholder as much as its list does.
		if _, isFile := archive.InIndex(r.URL.Path); isFile && c.pythonHost && c.Kind == Other {
			c.Kind = Tarball
		}
	}
	if c.Kind == Tarball && c.rest != nil {
		c.canonical = c.within[0].URL() + spell(c.rest)[1:]
	}
	if release, ok := archive.InRegistry(r.URL.Path); ok && !release.Python && r.URL.RawQuery == "" && (c.canonical != "" || c.Kind == Other) {
		if c.lenders = g.lenders(at, parts, release.Name); c.lenders != nil && c.canonical == "" {
			c.Kind, c.Package, c.canonical = Tarball, safetext.Line(release.Name, 214), at.String()+spell(parts)
		}
	}
	return c
}

// lenders returns [call.lenders] for a tarball of the package name, innermost first.
func (g *Guard) lenders(at origin, path []string, name string) (found []Registry) {
	here := slices.DeleteFunc(slices.Clone(g.Registries), func(r Registry) bool {
		return r.origin != at || r.Python || r.Unapproved || !r.serves(name)
	})
	scoped := slices.ContainsFunc(here, func(r Registry) bool { return !r.TokenOnly && r.scopes != nil })
	for _, own := range here {
		if own.TokenOnly || scoped && own.scopes == nil {
			continue
		}
		if hasPrefix(path, own.prefix...) {
			return nil
		}
		for _, around := range here {
			if hasPrefix(own.prefix, around.prefix...) {
				found = append(found, around)
			}
		}
	}
	slices.SortStableFunc(found, innermostFirst)
	return found
}

func innermostFirst(a, b Registry) int { return cmp.Compare(len(b.prefix), len(a.prefix)) }

func shownPath(r *http.Request) string {
	path, _, _ := strings.Cut(r.URL.RequestURI(), "?")
	return safetext.Line(path, maxShownPath)
}

func (g *guarded) serve(r *http.Request, c call) (*http.Response, error) {
	if weakened.Off(weakened.OwnFetch) {
		g = &guarded{g.Guard, weakened.WithUserAgent{Next: g.next, UserAgent: r.UserAgent()}}
	}
	ctx := r.Context()
	needsToken := c.lenders != nil && r.Header["Authorization"] == nil
	if c.beside && !needsToken && g.HostAllowed != nil && g.HostAllowed(r) {
		return g.vetted(r, c, func() (*http.Response, error) { return g.next.RoundTrip(r) })
	}
	if err := g.permit(ctx, c); err != nil {
		return g.refuse(r, c, err), nil
	}
	if g.BeforeRead != nil && (c.Kind == Metadata || c.Kind == Tarball) {
		cacheGone, err := g.BeforeRead(ctx)
		if err != nil {
			return ErrorAnswer(r, err), nil
		}
		if cacheGone { // "not modified" would send the client to a file that is not there
			r.Header.Del("If-None-Match")
			r.Header.Del("If-Modified-Since")
		}
	}
	return g.vetted(r, c, func() (*http.Response, error) { return g.forward(r, c) })
}

// forward sends a request that may pass, with the right credentials.
func (g *guarded) forward(r *http.Request, c call) (*http.Response, error) {
	ctx := r.Context()
	// The policy has let the command reach an unapproved registry as it does any host, with credentials of its own.
	unapproved := len(c.within) > 0 && c.within[0].Unapproved
	stripped := !unapproved && keepHarmlessHeaders(r, c)
	var token inject.Value
	ownCredentials := unapproved || r.Header["Authorization"] != nil
	if !ownCredentials {
		var err error
		if token, err = g.token(ctx, c); err != nil {
			return g.refuse(r, c, err), nil
		}
		r = inject.WithAuthorization(r, token)
	}

	var download http.RoundTripper = follower{g, c}
	if c.lenders != nil {
		r.Header.Del("Range") // a part does not show what the whole is
		download = archivesOnly{follower{g, c}}
	}
	var res *http.Response
	var err error
	switch {
	case c.Kind == Metadata && c.Package != "" && c.rest[0] != "-" && r.Method == http.MethodGet && g.FilterMetadata != nil:
		res, err = g.FilterMetadata(r, c.Package, g.next)
	case c.Kind != Tarball:
		res, err = g.next.RoundTrip(r)
	case unapproved:
		res, err = g.next.RoundTrip(inject.ForArchive(r))
	case g.Cache == nil || c.canonical == "" || ownCredentials || r.Method != http.MethodGet || r.URL.RawQuery != "":
		res, err = download.RoundTrip(r)
	default:
		res, err = g.Cache.fetch(r.Context(), download, c.canonical, g.expectation(r, c), token)
	}
	turnedDown := err == nil && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, res.StatusCode)
	if turnedDown && token.IsZero() && g.Stripped != nil &&
		(stripped || !ownCredentials && c.Package != "" && g.LoginWithheld != nil && g.LoginWithheld()) {
		g.Stripped(c.Request)
	}
	return res, err
}

func (g *Guard) expectation(r *http.Request, c call) expectation {
	want := expectation{integrity: r.Header.Get("Pacote-Integrity"), immutable: len(c.within) > 0 && c.within[0].Immutable}
	if want.integrity == "" && !want.immutable && g.Integrity != nil {
		if release, named := archive.InRegistry(r.URL.Path); named {
			want.integrity = g.Integrity(release)
		}
	}
	return want
}

func (g *Guard) permit(ctx context.Context, c call) error {
	switch {
	case weakened.Off(weakened.ReadOnlyRegistry):
		return nil
	case c.Kind == Unclear:
		return ErrUnclear
	case c.Kind != Write && c.Kind != Account:
		return nil
	case len(c.within) == 0:
		return hint.Wrap(ErrReadOnly, "this path is not a registry's; to use the rest of its host, allow that with `fend net allow`")
	case c.within[0].Python:
		return hint.Wrap(ErrReadOnly, "build the package in the sandbox, and upload it from the host")
	case g.MayWrite == nil:
		return ErrReadOnly
	}
	return g.MayWrite(ctx, c.Request)
}

func (g *Guard) token(ctx context.Context, c call) (inject.Value, error) {
	if g.Token == nil || c.Kind == Other {
		return inject.Value{}, nil
	}
	// What the user confirmed may be about no package, as a login is.
	anyScope := c.Package == "" && (c.Kind == Write || c.Kind == Account)
	for _, reg := range slices.Concat(c.within, c.lenders) {
		if reg.origin.plain || reg.Python || (!anyScope && !reg.serves(c.Package)) {
			continue
		}
		if token, err := g.Token(ctx, reg, c.Request); err != nil || !token.IsZero() {
			return token, err
		}
	}
	return inject.Value{}, nil
}

func (g *Guard) refuse(r *http.Request, c call, why error) *http.Response {
	if g.Refused != nil && r.Context().Err() == nil {
		g.Refused(c.Request, why)
	}
	return ErrorAnswer(r, fmt.Errorf("refused %s %s: %w", c.Method, c.Path, why))
}

// ErrorAnswer refuses r in the form in which package managers show a registry's own errors.
func ErrorAnswer(r *http.Request, err error) *http.Response {
	text := "fend: " + safetext.Line(err.Error(), maxShownText)
	if remedy := hint.Of(err); remedy != "" {
		text += " (" + safetext.Line(remedy, maxShownText) + ")"
	}
	body, _ := json.Marshal(map[string]string{"error": text}) // strings always marshal
	return inject.Answer(r, http.StatusForbidden, "application/json", string(body)+"\n")
}
