package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image/debian"
)

// After a refresh fails, the wait for the next doubles from firstRetry up to lastRetry.
const (
	firstRetry = time.Hour
	lastRetry  = 24 * time.Hour
)

var errUnchanged = errors.New("the archive has nothing newer")

// Refresh rebuilds the image with Debian's current packages if it is older than maxAge, unless
// that has failed lately. It takes one CPU, and [Ensure] returns the old image until it is done.
func Refresh(ctx context.Context, c *cache.Cache, opts Options, maxAge time.Duration) error {
	b, err := newBuilder(c, opts)
	if err != nil {
		return err
	}
	b.background = true
	for _, b := range b.baseAndCopy() {
		if !b.due(maxAge) {
			continue
		}
		if err := b.refresh(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Update is [Refresh] at any age, and reports whether there is a new image. One that did not boot gets another trial.
func Update(ctx context.Context, c *cache.Cache, opts Options) (changed bool, err error) {
	b, err := newBuilder(c, opts)
	if err != nil {
		return false, err
	}
	before := b.current()
	for _, b := range b.baseAndCopy() {
		if err := b.refresh(ctx); err != nil {
			return false, err
		}
	}
	after := b.current()
	return before == nil || after == nil || after.ID != before.ID, nil
}

func (b builder) baseAndCopy() []builder {
	if b.extends() {
		return []builder{b.base(), b}
	}
	return []builder{b}
}

func (b builder) due(maxAge time.Duration) bool {
	latest := b.latest()
	if latest == nil {
		return false
	}
	n := notesOf(*latest)
	if n.Failures > 0 && within(n.Tried, min(firstRetry<<min(n.Failures-1, 5), lastRetry)) {
		return false
	}
	if base := b.base().current(); b.extends() && base != nil && base.ID != n.Base {
		return true
	}
	if latest.State == cache.Failed || n.lacksSecurity() {
		maxAge = min(maxAge, lastRetry)
	}
	return !within(checked(*latest), maxAge)
}

// within reports whether t is less than d ago. A time well in the future, left by a wrong
// clock, does not count.
func within(t time.Time, d time.Duration) bool {
	age := time.Since(t)
	return age < d && age > -time.Hour
}

func (n notes) lacksSecurity() bool {
	_, has := n.Indexes[debian.SecuritySuite]
	return n.Indexes != nil && !has
}

func (b builder) refresh(ctx context.Context) error {
	// Accept no existing version, but do accept one that another process builds meanwhile.
	known := b.cache.All()
	b.refreshing, b.fits = true, func(v cache.Info) bool {
		return !slices.ContainsFunc(known, func(old cache.Info) bool { return old.ID == v.ID })
	}
	img, err := b.ensure(ctx)
	switch {
	case err == nil:
		img.Release()
	case errors.Is(err, errUnchanged):
		return nil
	case ctx.Err() == nil:
		if latest := b.latest(); latest != nil {
			// Ignore the error: with a cache that cannot be written, the next refresh fails before
			// it uses the network.
			_ = editNotes(b.cache, latest.ID, func(_ *cache.Info, n *notes) { n.Failures, n.Failure, n.Tried = n.Failures+1, err.Error(), time.Now() })
		}
	}
	return err
}

// supersede makes a draft the successor of the latest version. If a refresh would give the
// same packages again, it renews that version's date instead, and returns errUnchanged.
func (b builder) supersede(d *cache.Draft, next notes, packages []*debian.Package) error {
	d.Notes = next.encode()
	latest := b.latest()
	if latest == nil || !b.refreshing {
		return nil
	}
	if err := b.refuseOlder(*latest, packages); err != nil {
		return err
	}
	d.State = cache.OnTrial
	if list, _ := os.ReadFile(b.cache.File(*latest, packagesFile)); string(list) != listOf(packages) || notesOf(*latest).Base != next.Base {
		return nil
	}
	err := editNotes(b.cache, latest.ID, func(info *cache.Info, n *notes) {
		if info.State == cache.Failed && !b.background {
			info.State, n.BootFailure = cache.OnTrial, ""
		}
		next.Checked, next.BootFailure = time.Now(), n.BootFailure
		*n = next
	})
	if err != nil {
		return err
	}
	return errUnchanged
}

// refuseOlder refuses to downgrade any package of the image old. Only an image from an older
// release of fend needs this: later ones record their indexes' dates, which [debian.Archive]
// checks.
func (b builder) refuseOlder(old cache.Info, packages []*debian.Package) error {
	if notesOf(old).Indexes != nil {
		return nil
	}
	list, _ := os.ReadFile(b.cache.File(old, packagesFile)) // Without the list, there is nothing to compare.
	for line := range strings.Lines(string(list)) {
		name, version, _ := strings.Cut(strings.TrimSpace(line), " ")
		for _, p := range packages {
			// A kernel's package has its version in its name.
			same := p.Name == name || strings.HasPrefix(p.Name, kernelPrefix) && strings.HasPrefix(name, kernelPrefix)
			if same && debian.Newer(version, p.Version) {
				err := fmt.Errorf("the mirror has %s %s, and the image already has version %s", p.Name, p.Version, version)
				return hint.Wrap(err, "try again later, or set debian_mirror in config.toml to a mirror that is up to date")
			}
		}
	}
	return nil
}

// A Status says how well an image is kept up to date.
type Status struct {
	// Extended is set for the copy that has a project's packages.
	Extended bool
	// Checked is when it was built, or when Debian last had nothing newer.
	Checked time.Time
	// NoSecurity is set if it is known to lack the security updates.
	NoSecurity bool
	// Failure, unless empty, says why the last refresh failed, and BootFailure why a newer image is not used.
	Failure, BootFailure string
	FailedAt             time.Time
}

// Statuses describes the base image and the copy with opts.Packages, as far as the cache has them.
func Statuses(c *cache.Cache, opts Options) (all []Status) {
	b := builder{Options: opts, cache: c}
	b.Arch = cmp.Or(b.Arch, runtime.GOARCH)
	for _, b := range b.baseAndCopy() {
		current, latest := b.current(), b.latest()
		if current == nil || latest == nil {
			continue
		}
		status := Status{Extended: b.extends(), Checked: checked(*current), NoSecurity: notesOf(*current).lacksSecurity()}
		n := notesOf(*latest)
		status.Failure, status.FailedAt = n.Failure, n.Tried
		if latest.State == cache.Failed {
			status.BootFailure = n.BootFailure
		}
		all = append(all, status)
	}
	return all
}
