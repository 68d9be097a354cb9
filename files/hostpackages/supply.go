// Package hostpackages adds the optional packages of the host's platform to the
// host's copy of node_modules, so that an editor finds its own esbuild or Biome.
// Fill in a [Supplier], and call [Supplier.Supply] after an install.
package hostpackages

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/fend-dev/fend/ecosystem/lockfile"
	"github.com/fend-dev/fend/ecosystem/optional"
)

// A Copy is the host's copy of a project's node_modules folders.
type Copy interface {
	// Folders returns the outermost node_modules folders that have a copy, relative to the project's root, with slashes.
	Folders() []string
	// SetHostOnly makes the package folders in paths the host's own, and deletes those of an earlier
	// call that are not listed. It calls place for each that is new or missing, or whose value has changed.
	SetHostOnly(paths map[string]string, place func(path string) error) error
}

// A Supplier adds the host's packages for one command. Its functions may be called concurrently.
type Supplier struct {
	// Root is the project's, and Dir a folder of fend's for this project alone.
	Root, Dir string
	Copy      Copy
	Search    optional.Search

	// Source returns the registry for a release, and the release as the audit knows it.
	Source func(optional.Pin) (registry optional.Registry, audited lockfile.Package, err error)
	// Audit returns those of the releases that must not be downloaded.
	Audit func(context.Context, []lockfile.Package) map[lockfile.Package]error
	// Blocks returns why a release may no longer be used. It makes no call.
	Blocks func(lockfile.Package) error
}

// Supply adds the host's packages that the copy lacks, and removes those that are no longer
// wanted. It needs no network for packages that it has supplied before. It returns an error
// for each that is still missing.
func (s *Supplier) Supply(ctx context.Context) (failures []error) {
	root, err := os.OpenRoot(s.Root)
	if err != nil {
		return []error{err}
	}
	defer root.Close()
	store, err := openStore(s.Dir)
	if err != nil {
		return []error{err}
	}
	defer store.close()
	wants, err := s.Search.Wants(root, s.Copy.Folders())
	if err != nil {
		return []error{err}
	}

	f := &fetcher{Supplier: s, store: store, results: map[lockfile.Package]*result{}}
	f.prefetch(ctx, wants)
	placements, failures := s.Search.Plan(wants, func(pin optional.Pin) (*optional.Release, error) { return f.lookUp(ctx, pin) })
	f.download(ctx, placements)

	next := record{Releases: f.reusableEntries(), Placed: map[string]placed{}}
	for _, at := range slices.Sorted(maps.Keys(placements)) {
		if p, err := f.describe(placements[at]); err == nil {
			next.Placed[at] = p
		} else {
			failures = append(failures, err)
		}
	}
	w := writer{root: root, store: store}
	unplaced := false
	err = s.Copy.SetHostOnly(next.values(), func(at string) error {
		err := w.place(at, placements[at])
		if err != nil {
			failures, unplaced = append(failures, fmt.Errorf("%v: %w", placements[at][0].Package, err)), true
		}
		return err
	})
	if err != nil && !unplaced {
		failures = append(failures, err)
	}
	if err := store.save(next); err != nil {
		failures = append(failures, err)
	}
	return failures
}

// Withdraw deletes from the copy what the audit has blocked since it was supplied, and returns why.
func (s *Supplier) Withdraw() (reasons []error, _ error) {
	// Check without the lock first: nearly always nothing is blocked, and another command may hold the
	// lock for a download.
	if earlier := readRecord(s.Dir); len(s.dropBlocked(earlier)) == 0 {
		return nil, nil
	}
	store, err := openStore(s.Dir)
	if err != nil {
		return nil, err
	}
	defer store.close()
	next := readRecord(s.Dir)
	reasons = s.dropBlocked(next)
	// The next install brings back any that is missing.
	missing := false
	err = s.Copy.SetHostOnly(next.values(), func(string) error { missing = true; return os.ErrNotExist })
	if missing {
		err = nil
	}
	if err != nil {
		return reasons, err
	}
	return reasons, store.save(next)
}

func (s *Supplier) dropBlocked(r record) (reasons []error) {
	for _, at := range slices.Sorted(maps.Keys(r.Placed)) {
		for _, release := range r.Placed[at].Audited {
			if err := s.Blocks(release); err != nil {
				reasons = append(reasons, fmt.Errorf("%v: %w", release, err))
				delete(r.Placed, at)
			}
		}
	}
	return reasons
}
