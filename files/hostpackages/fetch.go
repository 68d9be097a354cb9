package hostpackages

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/optional"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
)

const (
	parallel = 4
	// maxStored bounds the tarballs of one project.
	maxStored = 2 << 30
)

var (
	errLockfile = hint.Wrap(errors.New("its tarball does not have the integrity that the lockfile gives"),
		"see who changed the lockfile, and that it was made with the same registry")
	errStoreFull = fmt.Errorf("together they are larger than %d GiB", maxStored>>30)
)

// A fetcher gets each release once, from the store or else from its registry.
type fetcher struct {
	*Supplier
	store  *store
	stored atomic.Int64

	mu      sync.Mutex
	results map[lockfile.Package]*result
}

// A result is what has become of one release.
type result struct {
	once sync.Once
	entry
	registry optional.Registry
	audited  lockfile.Package
	// locked has the integrity that each lockfile gives.
	locked []string
	err    error
}

// prefetch looks up the wanted releases in parallel, since Plan asks for them one at a time.
func (f *fetcher) prefetch(ctx context.Context, wants []optional.Want) {
	var group errgroup.Group
	group.SetLimit(parallel)
	for _, w := range wants[:min(len(wants), optional.MaxReleases)] {
		group.Go(func() (err error) {
			defer panics.AsError(&err)
			_, err = f.lookUp(ctx, w.Pin)
			return err
		})
	}
	_ = group.Wait() // the plan meets the same errors
}

func (f *fetcher) lookUp(ctx context.Context, pin optional.Pin) (*optional.Release, error) {
	r := f.resultOf(pin)
	if r == nil {
		return nil, optional.ErrTooMany
	}
	r.once.Do(func() {
		if r.registry, r.audited, r.err = f.Source(pin); r.err != nil {
			return
		}
		if r.entry = f.store.find(r.registry.URL, pin); r.Release == nil {
			r.Registry = r.registry.URL
			r.Release, r.err = r.registry.LookUp(ctx, pin.Package)
		}
	})
	if r.err != nil {
		return nil, fmt.Errorf("%v: %w", pin.Package, r.err)
	}
	return r.Release, nil
}

// resultOf returns nil if there are too many.
func (f *fetcher) resultOf(pin optional.Pin) *result {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.results[pin.Package]
	if r == nil && len(f.results) < optional.MaxReleases {
		r = &result{}
		f.results[pin.Package] = r
	}
	if r != nil && pin.Integrity != "" && !slices.Contains(r.locked, pin.Integrity) {
		r.locked = append(r.locked, pin.Integrity)
	}
	return r
}

// download audits and stores each tarball of placements that the store lacks.
func (f *fetcher) download(ctx context.Context, placements map[string]optional.Placement) {
	needed := map[*result]bool{}
	for _, placement := range placements {
		for _, part := range placement {
			needed[f.results[part.Package]] = true
		}
	}
	var releases []lockfile.Package
	for r := range needed {
		if size, found := f.store.size(r.Release); found && r.Digests != nil {
			f.stored.Add(size)
			r.err = f.Blocks(r.audited)
			delete(needed, r)
		} else {
			releases = append(releases, r.audited)
		}
	}
	if len(releases) == 0 {
		return
	}
	refused := f.Audit(ctx, releases)
	var group errgroup.Group
	group.SetLimit(parallel)
	for r := range needed {
		if r.err = refused[r.audited]; r.err != nil {
			continue
		}
		group.Go(func() error {
			defer panics.AsError(&r.err)
			r.err = f.store.add(r.Release, func(w io.Writer) (err error) {
				r.Digests, err = r.registry.Download(ctx, r.Release, limitedWriter{w, &f.stored})
				return err
			})
			return nil
		})
	}
	_ = group.Wait() // each result has its own
}

type limitedWriter struct {
	io.Writer
	total *atomic.Int64
}

func (w limitedWriter) Write(p []byte) (int, error) {
	if w.total.Add(int64(len(p))) > maxStored {
		return 0, errStoreFull
	}
	return w.Writer.Write(p)
}

// describe fails unless each part of the placement is in the store, and may be used.
func (f *fetcher) describe(placement optional.Placement) (p placed, _ error) {
	var values []string
	for _, part := range placement {
		r := f.results[part.Package]
		err := r.err
		if err == nil && slices.ContainsFunc(r.locked, func(integrity string) bool { return !r.Digests.Match(integrity) }) {
			err = errLockfile
		}
		if err != nil {
			return p, fmt.Errorf("%v: %w", part.Package, err)
		}
		// The value includes the start of the digest, so that a republished version is placed again.
		values, p.Audited = append(values, fmt.Sprintf("%v#%.23s", part.Package, r.Digests[0])), append(p.Audited, r.audited)
	}
	p.Value = strings.Join(values, " ")
	return p, nil
}

// reusableEntries returns the lookups that succeeded, for the next install to reuse. They
// include releases for other platforms.
func (f *fetcher) reusableEntries() map[string]entry {
	entries := map[string]entry{}
	for release, r := range f.results {
		if r.err == nil {
			entries[release.Name+"@"+release.Version] = r.entry
		}
	}
	return entries
}
