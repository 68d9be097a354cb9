package registry

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/fend-dev/fend/ecosystem/archive"
	"github.com/fend-dev/fend/ecosystem/packument"
)

// maxSpooled is how far into a tarball its package.json is looked for.
const maxSpooled = 512 << 20

// A Vet may refuse the download of a release, and reports that itself. It gets the
// zero release for an archive that could not be identified, and the request's path
// in a form that is safe to show.
type Vet func(ctx context.Context, release archive.Release, path string) error

// Wrap is the middleware for a host that is no registry. It vets what the
// path shows to be an npm tarball or a wheel.
func (vet Vet) Wrap(next http.RoundTripper) http.RoundTripper { return vettedByPath{vet, next} }

type vettedByPath struct {
	vet  Vet
	next http.RoundTripper
}

func (v vettedByPath) RoundTrip(r *http.Request) (*http.Response, error) {
	if release, ok := archive.FromPath(r.URL.Path); ok && isRead(r) {
		if err := v.vet(r.Context(), release, shownPath(r)); err != nil {
			return ErrorAnswer(r, err), nil
		}
	}
	return v.next.RoundTrip(r)
}

// release returns the release that path names, using the URL layouts that the host of c may have.
func (c call) release(path string) (archive.Release, bool) {
	if len(c.within) > 0 && !c.within[0].Python || c.tokenSources != nil {
		return archive.InRegistry(path)
	}
	if c.pythonHost {
		return archive.InIndex(path)
	}
	return archive.FromPath(path)
}

// vetted calls send, and withholds its answer if that is a release which Vet refuses.
func (g *guardedTransport) vetted(r *http.Request, c call, send func() (*http.Response, error)) (*http.Response, error) {
	if g.Vet == nil || !isRead(r) {
		return send()
	}
	ctx, path := r.Context(), strings.TrimSuffix(r.URL.Path, "/")
	release, named := c.release(path)
	if named {
		failure, err := g.filterMetadataOf(r, c, release)
		if err != nil {
			return nil, err
		}
		if err := g.Vet(ctx, release, c.Path); err != nil {
			if failure != nil {
				failure.Body.Close()
			}
			return ErrorAnswer(r, err), nil
		}
		if failure != nil {
			return failure, nil
		}
	}
	res, err := send()
	if err != nil || r.Method != http.MethodGet || (named && release.Certain()) {
		return res, err
	}

	var inside archive.Release
	if res.StatusCode == http.StatusOK && c.mayBeTarball(path, res) {
		if inside, err = identify(res); err != nil {
			res.Body.Close()
			return nil, err
		}
	}
	identified := inside != archive.Release{}
	// A redirect or a partial response also delivers the archive, but cannot be inspected here.
	delivers := res.StatusCode < http.StatusBadRequest && res.StatusCode != http.StatusNotModified
	if (identified && inside != release) || (!identified && !named && c.Kind == Tarball && delivers) {
		if err := g.Vet(ctx, inside, c.Path); err != nil {
			res.Body.Close()
			return ErrorAnswer(r, err), nil
		}
	}
	return res, nil
}

// filterMetadataOf requests the metadata for the tarball that r asks for, if that is needed. If the
// registry or the filter fails, it returns that response, which the guest gets instead of the
// tarball. A registry that has no metadata for the package is no failure.
func (g *guardedTransport) filterMetadataOf(r *http.Request, c call, release archive.Release) (failure *http.Response, _ error) {
	if c.Kind != Tarball || c.rest == nil || release.Python || r.Method != http.MethodGet || g.NeedsMetadata == nil || !g.NeedsMetadata(release, r.URL.Path) {
		return nil, nil
	}
	metadata := r.Clone(r.Context())
	var err error
	if metadata.URL, err = r.URL.Parse(c.within[0].path + "/" + url.PathEscape(release.Name)); err != nil {
		return nil, err
	}
	metadata.Header.Set("Accept", packument.Abbreviated+", "+packument.Full+"; q=0.8")
	metadata.Header.Set("Accept-Encoding", "gzip")
	// The name is the guest's, and may spell a path that is no package's.
	described := g.describe(metadata)
	if described.Kind != Metadata || described.Package != release.Name {
		return nil, nil
	}
	res, err := g.forward(metadata, described)
	if err != nil {
		return nil, err
	}
	if res.StatusCode == http.StatusForbidden || res.StatusCode == http.StatusTooManyRequests || res.StatusCode >= http.StatusInternalServerError {
		return res, nil
	}
	res.Body.Close()
	return nil, nil
}

// mayBeTarball reports whether res is worth inspecting as a tarball. It is false for other
// pages of the registry's host, which may be streams that must not be delayed.
func (c call) mayBeTarball(path string, res *http.Response) bool {
	kind := res.Header.Get("Content-Type")
	isMetadata := strings.Contains(kind, "json") || strings.Contains(kind, "html")
	return c.Kind == Tarball || strings.HasSuffix(path, ".tgz") || (len(c.within) > 0 && !isMetadata)
}

// identify returns the release that res is a tarball of, or the zero one. What it
// reads of the body waits in a file, so the guest still gets all of it.
func identify(res *http.Response) (archive.Release, error) {
	body := res.Body
	rest := bufio.NewReaderSize(body, archive.HeadSize)
	head, err := rest.Peek(archive.HeadSize)
	if err != nil && !errors.Is(err, io.EOF) {
		return archive.Release{}, err
	}
	if res.Body = (joinedBody{rest, []io.Closer{body}}); !archive.IsTarball(head) {
		return archive.Release{}, nil
	}
	spool, err := os.CreateTemp("", "fend-tarball-")
	if err != nil {
		return archive.Release{}, fmt.Errorf("look into a tarball: %w", err)
	}
	_ = os.Remove(spool.Name()) // it lasts until it is closed
	res.Body = joinedBody{io.MultiReader(spool, rest), []io.Closer{spool, body}}
	source := &errorRecorder{Reader: io.TeeReader(io.LimitReader(rest, maxSpooled), spool)}
	release, _ := archive.FromContent(source)
	if source.err != nil {
		return archive.Release{}, source.err
	}
	_, err = spool.Seek(0, io.SeekStart)
	return release, err
}

// An errorRecorder remembers a read error, so that a failed download is not mistaken for an
// invalid archive.
type errorRecorder struct {
	io.Reader
	err error
}

func (f *errorRecorder) Read(p []byte) (int, error) {
	n, err := f.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		f.err = err
	}
	return n, err
}

type joinedBody struct {
	io.Reader
	parts []io.Closer
}

func (b joinedBody) Close() error {
	for _, part := range b.parts {
		part.Close()
	}
	return nil
}
