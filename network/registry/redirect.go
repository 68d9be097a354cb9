package registry

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/fend-dev/fend/network/inject"
)

const (
	maxRedirects = 10
	// maxDrained is how much of a redirect's body is read, so that its connection can be reused.
	maxDrained = 16 << 10
	gzipMagic  = "\x1f\x8b\x08"
)

var (
	errRedirects  = errors.New("the registry redirects it too often")
	errNoTarball  = errors.New("it is beside the registry's path, and the answer is no tarball")
	redirectCodes = []int{
		http.StatusMovedPermanently, http.StatusFound, http.StatusSeeOther, http.StatusTemporaryRedirect, http.StatusPermanentRedirect,
	}
)

// A redirectFollower follows a registry's redirects of an archive on the host. The guest
// then needs no access to the other host, never sees a signed URL, and gets only what has
// been vetted.
type redirectFollower struct {
	*guardedTransport
	call call
}

func (f redirectFollower) RoundTrip(first *http.Request) (*http.Response, error) {
	res, err := f.next.RoundTrip(inject.ForArchive(first))
	registryOrigin, _ := originOf(first.URL)
	at, left := first.URL, false
	for redirects := 0; err == nil; redirects++ {
		to := destination(at, res)
		// Do not follow the redirect of a request with a query, through which the guest might
		// choose the destination.
		if to == nil || first.URL.RawQuery != "" || f.RedirectTransport == nil {
			return res, nil
		}
		_, _ = io.CopyN(io.Discard, res.Body, maxDrained)
		res.Body.Close()
		if redirects == maxRedirects {
			return f.refuse(first, f.call, errRedirects), nil
		}
		next := first.Clone(first.Context())
		next.URL, next.Host, at = to, "", to
		if there, _ := originOf(to); there == registryOrigin && !left {
			if parts, _ := lenientSegments(to.EscapedPath()); namesAccount(parts) {
				return f.refuse(first, f.call, ErrReadOnly), nil
			}
			next.URL.Host = first.URL.Host
			res, err = f.next.RoundTrip(inject.ForArchive(next))
			continue
		}
		// After leaving the registry's origin, never send the token again, not even on a
		// redirect back: the other host would choose where it goes.
		left = true
		next.Header = http.Header{"Accept": {"*/*"}, "Accept-Encoding": {"identity"}, "User-Agent": {"fend"}}
		if res, err = f.RedirectTransport.RoundTrip(next); err != nil {
			if _, refused := errors.AsType[*RefusedError](err); refused {
				return ErrorAnswer(first, err), nil
			}
			return nil, err
		}
		res.Request = first
		keepArchiveHeaders(res)
	}
	return nil, err
}

// A RefusedError from [Guard.RedirectTransport] becomes a 403, which clients do not retry.
// Any other error becomes a 502, which they do.
type RefusedError struct{ Err error }

func (e *RefusedError) Error() string { return e.Err.Error() }
func (e *RefusedError) Unwrap() error { return e.Err }

// destination returns where res redirects to, or nil if it does not, or would give up TLS.
func destination(from *url.URL, res *http.Response) *url.URL {
	location := res.Header.Get("Location")
	if location == "" || !slices.Contains(redirectCodes, res.StatusCode) {
		return nil
	}
	base := *from
	base.Opaque = ""
	to, err := base.Parse(location)
	if err != nil || to.Host == "" || to.Scheme != "https" && to.Scheme != from.Scheme {
		return nil
	}
	to.User, to.Fragment = nil, ""
	return to
}

// keepArchiveHeaders drops the other host's headers that the client would attribute to the
// registry, such as a cookie.
func keepArchiveHeaders(res *http.Response) {
	for name := range res.Header {
		if !slices.Contains([]string{"Content-Type", "Content-Length", "Content-Encoding", "Location", "Retry-After"}, name) {
			delete(res.Header, name)
		}
	}
	if res.StatusCode == http.StatusOK && res.Header["Content-Encoding"] == nil {
		body := bufio.NewReader(res.Body)
		start, _ := body.Peek(len(gzipMagic)) // the next read fails too
		res.Body = redirectedBody{body, res.Body, string(start) == gzipMagic}
	}
}

type redirectedBody struct {
	io.Reader
	io.Closer
	isGzip bool
}

// isArchive reports whether res is a gzip file, byte for byte as its server sent it.
func isArchive(res *http.Response) bool {
	body, redirected := res.Body.(redirectedBody)
	return redirected && body.isGzip || inject.IsArchive(res)
}

// archivesOnly refuses a response that is not a gzip file. Otherwise the guest could read
// any page of the host with the user's token, through a path that only looks like a
// tarball's.
type archivesOnly struct{ redirectFollower }

func (a archivesOnly) RoundTrip(r *http.Request) (*http.Response, error) {
	res, err := a.redirectFollower.RoundTrip(r)
	if err == nil && r.Method == http.MethodGet && res.StatusCode < http.StatusMultipleChoices && !isArchive(res) {
		res.Body.Close()
		return a.refuse(r, a.call, errNoTarball), nil
	}
	return res, err
}
