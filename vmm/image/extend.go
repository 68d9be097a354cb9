package image

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/safetext"
	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/image/debian"
)

const (
	// extendRevision must grow with each change to what is added beside a project's packages.
	extendRevision = 1
	// extendSpace covers a copy of the image and a browser, as files and as a disk image.
	extendSpace = 2800e6
	// A project's runtime.packages needs no approval from the user, so these bound what it can cost.
	maxAdded      = 200
	maxAddedBytes = 1 << 30
)

var packageName = regexp.MustCompile(`^[a-z0-9][a-z0-9+.-]{1,99}$`)

func checkNames(names []string) error {
	if len(names) > maxAdded {
		return hint.Wrap(fmt.Errorf("runtime.packages names %d packages", len(names)), "name at most %d; what they depend on comes with them", maxAdded)
	}
	for _, name := range names {
		if !packageName.MatchString(name) {
			err := fmt.Errorf("runtime.packages: %q is not the name of a Debian package", safetext.Line(name, 100))
			return hint.Wrap(err, `write each name by itself, in lower case and with no version, like ["jq", "chromium"]`)
		}
	}
	return nil
}

// extend copies the base image, which is far quicker than unpacking its packages again,
// and adds the packages that it lacks or has in another version.
func (b builder) extend(ctx context.Context, d *cache.Draft) error {
	base, err := b.base().ensure(ctx)
	if err == nil && base.IsLost(ctx) {
		// Rebuild a damaged base first. The copy would get a valid digest of its own, which
		// would hide the damage.
		base.Release()
		if err = b.cache.Repair(ctx, cache.Damage{Info: base.Info, Lost: true}); err == nil {
			base, err = b.base().ensure(ctx)
		}
	}
	if err != nil {
		return err
	}
	defer base.Release()
	archive, index, err := b.readIndex(ctx, d)
	if err != nil {
		return err
	}
	for _, name := range b.Packages {
		if nearest := index.Nearest(name); nearest != name {
			return hint.Wrap(fmt.Errorf("runtime.packages: Debian has no package %q", name), "did you mean %q?", nearest)
		}
	}
	all, err := resolveWithNSSRoots(index, slices.Concat(wanted, slices.Sorted(slices.Values(b.Packages))))
	if err != nil {
		return err
	}
	if err := b.refuseOlder(base.Info, all); err != nil {
		return err
	}
	d.State = base.State // It has the same kernel.
	if err := b.supersede(d, notes{Indexes: index.Dates, Base: base.ID}, all); err != nil {
		return err
	}
	added, err := missingFrom(base.Layer, all)
	if err != nil {
		return err
	}
	if err := d.Include(ctx, base.Layer, cache.NewMeter(archive.Progress, facts.CopyingImage(), 0)); err != nil {
		return err
	}
	if err := unpack(ctx, d, archive, added, nil); err != nil {
		return err
	}
	if err := replaceNSSRoots(d.Tree); err != nil {
		return err
	}
	for _, name := range []string{kernelFile, modulesFile, rootsFile} {
		data, err := os.ReadFile(base.File(name))
		if err == nil {
			err = d.Attach(name, data)
		}
		if err != nil {
			return err
		}
	}
	return record(d, all)
}

func missingFrom(base *cache.Layer, packages []*debian.Package) ([]*debian.Package, error) {
	list, err := os.ReadFile(base.File(packagesFile))
	if err != nil {
		return nil, err
	}
	has := strings.Split(string(list), "\n")
	missing := slices.DeleteFunc(slices.Clone(packages), func(p *debian.Package) bool { return slices.Contains(has, p.Name+" "+p.Version) })
	var size int64
	for _, p := range missing {
		size += p.Size()
	}
	if size > maxAddedBytes {
		err := fmt.Errorf("runtime.packages would download %d MB, and the limit is %d MB", size>>20, maxAddedBytes>>20)
		return nil, hint.Wrap(err, "name fewer or smaller packages")
	}
	return missing, nil
}
