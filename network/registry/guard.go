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
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/internal/weakened"
	"github.com/fend-dev/fend/network/inject"
)

const (
	maxShownPath = 200
	maxShownText = 500
)

// DummyToken is given to a client that refuses to run without a token. It is removed from
// every request.
const DummyToken = "added-by-fend"

var (
	// ErrReadOnly is for a [Write] or [Account] request without consent. It has a hint.
	ErrReadOnly = hint.Wrap(errors.New("the sandbox may only read from the registry"),
		facts.PublishYourself)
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

// A Guard applies one command's rules to its registry requests. Each of its functions may be
// nil, may be called concurrently, and may wait until ctx is done. The guest sees their
// errors.
type Guard struct {
	// Registries may be on any hosts. List every URL that has a token, too.
	Registries []Registry

	// Token returns a registry's whole Authorization header. It is called for every request
	// that may need one, cached or not, but never for plain HTTP. The registry with the
	// longest matching path is tried first. A zero value moves on to the next registry, and
	// after the last the request is sent without a token. An error refuses the request.
	Token func(ctx context.Context, of Registry, r Request) (inject.Value, error)
	// MayWrite is asked about each [Write] and [Account] request, and returns nil to
	// let it pass, or else [ErrReadOnly] or an error of its own. Nil refuses all.
	MayWrite func(ctx context.Context, r Request) error
	// HostAllowed is asked about a request to a registry's host that is outside the
	// registries' paths, such as a git fetch from a GitLab. It reports whether the policy
	// would allow the request on an ordinary host. If so, the request passes unchanged. If
	// not, it passes only as a read without credentials.
	HostAllowed func(r *http.Request) bool

	// BeforeRead is called before each read in a registry, and may refuse it. The caller reports that itself.
	// cacheGone says that the client's cache was deleted while it ran.
	BeforeRead func(ctx context.Context) (cacheGone bool, _ error)
	// Vet is asked about each archive, cached or not.
	Vet Vet

	// FilterMetadata handles each GET of a package's metadata in an npm registry.
	FilterMetadata MetadataFilter
	// NeedsMetadata is asked about each tarball in an npm registry, with its URL's path. If it
	// says so, the guard passes the package's metadata through FilterMetadata before it asks Vet.
	NeedsMetadata func(release archive.Release, urlPath string) bool
	// Refused is told of each request that fend answered with an error instead of forwarding it.
	Refused func(r Request, why error)
	// Stripped is told of a request that was forwarded without the guest's own credentials
	// and got a 401, 403 or 404. The user can then be told to store the token on the host.
	Stripped func(r Request)
	// LoginWithheld reports whether the guest would have credentials outside a sandbox. A request
	// for a package then counts as stripped.
	LoginWithheld func() bool

	// RedirectTransport fetches an archive that an approved registry has redirected to
	// another origin. It gets no credentials. If it is nil, redirects are returned to the
	// guest.
	RedirectTransport http.RoundTripper

	// Cache may be nil. A registry that is not immutable may have replaced a tarball, so a
	// cached one is used only if it matches the digests in npm's request, or else those from
	// Integrity.
	Cache     *Cache
	Integrity func(archive.Release) string
}

// A MetadataFilter answers a GET of the metadata of the package name: all of it, or
// that of one version or tag. It asks next, as often as it needs to, and may change the answer.
type MetadataFilter func(r *http.Request, name string, next http.RoundTripper) (*http.Response, error)

// Wrap is an [inject.Middleware].
func (g *Guard) Wrap(next http.RoundTripper) http.RoundTripper { return &guardedTransport{g, next} }

type guardedTransport struct {
	*Guard
	next http.RoundTripper
}

// A call is a request with all that has been found out about it.
type call struct {
	Request
	// within are the registries that contain the path, innermost first. rest is the path
	// below the innermost, if that is an npm registry.
	within []Registry
	rest   []string
	// outsideRegistry is set if not even a lenient server could read the path as a registry's.
	outsideRegistry bool
	// tokenSources is set for a tarball whose URL is outside the registry of its package, as
	// on GitLab, which keeps each tarball under its project. It lists that registry and those
	// that contain it. fend sends their token, as npm does.
	tokenSources []Registry
	// canonical is the canonical URL of an npm tarball, under which it is cached.
	canonical string
	// pythonHost is set if the host has a Python index, whose files may be outside the index's path.
	pythonHost bool
}

func (g *guardedTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if _, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); token == DummyToken {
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
	parts, unambiguous := strictSegments(path)
	loose, known := lenientSegments(path)
	c.outsideRegistry = known
	for _, reg := range g.Registries {
		if reg.origin != at {
			continue
		}
		c.pythonHost = c.pythonHost || reg.Python
		if prefix, _ := lenientSegments(reg.path + "/"); hasPrefix(loose, prefix...) {
			c.outsideRegistry = false
		}
		if unambiguous && hasPrefix(parts, reg.prefix...) {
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
		// Check the whole path too: a project could declare a registry at the first half of an
		// account path, so that the rest looks harmless.
		if c.Kind != Unclear && namesAccount(parts) {
			c.Kind, c.Package = Account, ""
		}
	case unambiguous && c.outsideRegistry:
		c.Kind, _ = classify(r, parts, false)
		// A Python file outside the index's path needs the index's credentials too.
		if _, isFile := archive.InIndex(r.URL.Path); isFile && c.pythonHost && c.Kind == Other {
			c.Kind = Tarball
		}
	}
	if c.Kind == Tarball && c.rest != nil {
		c.canonical = c.within[0].URL() + canonicalPath(c.rest)[1:]
	}
	if release, ok := archive.InRegistry(r.URL.Path); ok && !release.Python && r.URL.RawQuery == "" && (c.canonical != "" || c.Kind == Other) {
		if c.tokenSources = g.tokenSources(at, parts, release.Name); c.tokenSources != nil && c.canonical == "" {
			c.Kind, c.Package, c.canonical = Tarball, safetext.Line(release.Name, 214), at.String()+canonicalPath(parts)
		}
	}
	return c
}

// tokenSources returns [call.tokenSources] for a tarball of the package name, innermost first.
func (g *Guard) tokenSources(at origin, path []string, name string) (found []Registry) {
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

func (g *guardedTransport) serve(r *http.Request, c call) (*http.Response, error) {
	if weakened.Off(weakened.OwnFetch) {
		g = &guardedTransport{g.Guard, weakened.WithUserAgent{Next: g.next, UserAgent: r.UserAgent()}}
	}
	ctx := r.Context()
	needsToken := c.tokenSources != nil && r.Header["Authorization"] == nil
	if c.outsideRegistry && !needsToken && g.HostAllowed != nil && g.HostAllowed(r) {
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
func (g *guardedTransport) forward(r *http.Request, c call) (*http.Response, error) {
	ctx := r.Context()
	// An unapproved registry is an ordinary host that the policy allowed. The request keeps
	// its own credentials, and gets none of the user's.
	unapproved := len(c.within) > 0 && c.within[0].Unapproved
	stripped := !unapproved && keepAllowedHeaders(r, c)
	var token inject.Value
	ownCredentials := unapproved || r.Header["Authorization"] != nil
	if !ownCredentials {
		var err error
		if token, err = g.token(ctx, c); err != nil {
			return g.refuse(r, c, err), nil
		}
		r = inject.WithAuthorization(r, token)
	}

	var download http.RoundTripper = redirectFollower{g, c}
	if c.tokenSources != nil {
		r.Header.Del("Range") // archivesOnly cannot recognize a tarball from a part of it
		download = archivesOnly{redirectFollower{g, c}}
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
		res, err = g.Cache.fetch(r.Context(), download, c.canonical, g.cacheValidator(r, c), token)
	}
	rejected := err == nil && slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound}, res.StatusCode)
	if rejected && token.IsZero() && g.Stripped != nil &&
		(stripped || !ownCredentials && c.Package != "" && g.LoginWithheld != nil && g.LoginWithheld()) {
		g.Stripped(c.Request)
	}
	return res, err
}

func (g *Guard) cacheValidator(r *http.Request, c call) cacheValidator {
	want := cacheValidator{integrity: r.Header.Get("Pacote-Integrity"), immutable: len(c.within) > 0 && c.within[0].Immutable}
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
		return hint.Wrap(ErrReadOnly, facts.AllowRestOfHost)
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
	// A confirmed request may name no package, as a login does. It may use the token of any scope.
	anyScope := c.Package == "" && (c.Kind == Write || c.Kind == Account)
	for _, reg := range slices.Concat(c.within, c.tokenSources) {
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
