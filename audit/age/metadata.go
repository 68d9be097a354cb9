package age

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/fend-dev/fend/ecosystem/packument"
	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/network/registry"
)

// editedTag is the ETag of every edited reply. Some package managers store a reply
// despite no-store. This tag matches none of the registry's, so they never get a
// 304 for it, even with the filter off.
const editedTag = `W/"fend-min-age"`

// A metadataRequest is one of the guest's requests for a package's metadata.
type metadataRequest struct {
	*Filter
	name string
	next http.RoundTripper
}

// Metadata is a [registry.MetadataFilter]. It fails closed: if it cannot tell the releases'
// ages, the guest gets an error.
func (f *Filter) Metadata(r *http.Request, name string, next http.RoundTripper) (*http.Response, error) {
	// With write=true, as in `npm deprecate`, the client sends the document back,
	// and the registry would unpublish each version that it lacks.
	if (f.IsPrivate != nil && f.IsPrivate(name, r.URL.String())) || r.URL.Query().Get("write") == "true" {
		return next.RoundTrip(r)
	}
	f.Project.readInitialFiles()
	res, err := metadataRequest{f, name, next}.answer(r)
	if err != nil && r.Context().Err() != nil {
		return nil, err
	}
	unknown, failed := errors.AsType[*unknownAgeError](err)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !failed {
		delete(f.failures, name)
		answered := err == nil && (res.StatusCode == http.StatusOK || res.StatusCode == http.StatusNotModified)
		if answered && strings.HasSuffix(r.URL.Path, "/"+name) && !f.checked[name] && f.reserve(1) {
			set(&f.checked, name, true)
		}
		return res, err
	}
	err = hint.Wrap(fmt.Errorf("cannot tell how old the releases of %s are: %w", safetext.Line(name, 214), unknown.cause),
		facts.RetryWithoutMinAge)
	if f.reserve(1) {
		set(&f.failures, name, err)
	}
	res = registry.ErrorAnswer(r, err)
	if unknown.temporary {
		res.StatusCode = http.StatusServiceUnavailable // package managers try again
	}
	return res, nil
}

type unknownAgeError struct {
	cause     error
	temporary bool
}

func (e *unknownAgeError) Error() string { return e.cause.Error() }

func (x metadataRequest) answer(r *http.Request) (*http.Response, error) {
	res, err := x.forward(r)
	if err != nil || res.StatusCode != http.StatusOK && res.StatusCode != http.StatusNotModified {
		return res, err
	}
	if x.unchangedLately(res.Header) {
		x.forget(x.name)
		return res, nil
	}
	body, err := x.read(res)
	if err != nil {
		return nil, err
	}
	doc := packument.Parse(body.text)
	if doc.Version != "" {
		return x.answerForVersion(r, res, body, doc.Version)
	}
	p, err := x.filterDocument(r, res.Header, doc)
	switch {
	case err != nil:
		body.release()
		return nil, err
	case p == nil:
		return body.restore(res), nil
	case len(p.kept.Versions) == 0:
		// Refuse outright: package managers treat a package with no versions as corrupt.
		body.release()
		return registry.ErrorAnswer(r, x.refuse(x.name, doc.Tags[packument.Latest], p)), nil
	}
	text, size := doc.Without(p.withholds, p.kept.Tags)
	res.Body, res.ContentLength = body.closing(text), size
	res.Header.Set("Content-Length", strconv.FormatInt(size, 10))
	res.Header.Del("Content-Encoding")
	return uncachable(res), nil
}

// forward sends r on. It returns a 304 only for a package that has not changed
// lately, since the copy in the client's cache may hold a young release.
func (x metadataRequest) forward(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Del("Range")
	r.Header.Del("If-Range")
	askForReadableEncoding(r.Header)
	// A date alone does not show whether the client's copy was an edited one.
	if tag := r.Header.Get("If-None-Match"); tag != "" && !strings.Contains(tag, "fend-min-age") {
		res, err := x.next.RoundTrip(r)
		if err != nil || res.StatusCode != http.StatusNotModified || x.unchangedLately(res.Header) {
			return res, err
		}
		res.Body.Close()
	}
	return x.next.RoundTrip(unconditional(r))
}

func unconditional(r *http.Request) *http.Request {
	r = r.Clone(r.Context())
	for name := range r.Header {
		if strings.HasPrefix(name, "If-") || name == "Range" {
			r.Header.Del(name)
		}
	}
	return r
}

func uncachable(res *http.Response) *http.Response {
	for _, name := range []string{"Last-Modified", "Expires", "Age", "Accept-Ranges"} {
		res.Header.Del(name)
	}
	res.Header.Set("Cache-Control", "no-store")
	res.Header.Set("ETag", editedTag)
	return res
}

// answerForVersion handles /NAME/VERSION and /NAME/TAG. Those responses have no publication
// time, so it fetches the package's whole metadata too.
func (x metadataRequest) answerForVersion(r *http.Request, res *http.Response, manifest *body, version string) (*http.Response, error) {
	whole := unconditional(r)
	whole.URL.Path = path.Dir(strings.TrimSuffix(r.URL.Path, "/"))
	whole.URL.RawPath = path.Dir(strings.TrimSuffix(r.URL.EscapedPath(), "/"))
	whole.Header.Set("Accept", packument.Abbreviated+", "+packument.Full+"; q=0.8")
	p, err := x.filterFullDocument(whole)
	if err == nil && (p == nil || !p.withholds(version)) {
		return manifest.restore(res), nil
	}
	manifest.release()
	if err != nil {
		return nil, err
	}
	older := p.kept.Tags[path.Base(r.URL.Path)]
	if older == "" {
		return registry.ErrorAnswer(r, x.refuse(x.name, version, p)), nil
	}
	r = unconditional(r)
	r.URL = whole.URL.JoinPath(url.PathEscape(older))
	if res, err = x.next.RoundTrip(r); err != nil {
		return nil, err
	}
	return uncachable(res), nil
}

func (x metadataRequest) filterFullDocument(r *http.Request) (*packageResult, error) {
	header, body, err := x.fetch(r, r.Header.Get("Accept"))
	if err != nil {
		return nil, err
	}
	defer body.release()
	return x.filterDocument(r, header, packument.Parse(body.text))
}
