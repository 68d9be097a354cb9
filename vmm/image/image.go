// Package image provides the guest's kernel and root file system. [Ensure] assembles them
// from Debian's packages on first use, for either architecture on any host, without root and
// without running anything from a package. [Refresh] builds a newer version, which is on
// trial until [Confirm] or [Reject] says whether it boots.
package image

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"github.com/fend-dev/fend/vmm/cache"
	"github.com/fend-dev/fend/vmm/cache/fstree"
	"github.com/fend-dev/fend/vmm/image/debian"
)

// revision must grow with each change to what an image holds, other than to [wanted].
const revision = 1

// buildSpace covers the packages, their files, and the disk image made of those.
const buildSpace = 1400e6

// The files that are kept beside the root file system.
const (
	kernelFile   = "kernel"
	modulesFile  = "modules.cpio"
	rootsFile    = "roots.pem"
	packagesFile = "packages.txt"
)

// Options say which image is wanted, and where to get it. The zero value works.
type Options struct {
	// Arch is "amd64" or "arm64". The default is the host's.
	Arch string
	// Mirror is a Debian mirror. The default is apt's, or else a public one.
	Mirror string
	// Packages are Debian packages to add, with all that they depend on.
	Packages []string
	Client   *http.Client
	Progress func(cache.Progress)

	// keys and source stand in for Debian's in tests.
	keys   openpgp.EntityList
	source debian.Source
}

// An Image is a root file system and its kernel. Release it when no sandbox uses it.
type Image struct {
	*cache.Layer
}

// Ensure returns the image. It uses the network only if the cache has none.
func Ensure(ctx context.Context, c *cache.Cache, opts Options) (*Image, error) {
	b, err := newBuilder(c, opts)
	if err != nil {
		return nil, err
	}
	return b.ensure(ctx)
}

// A builder makes one kind of image: the base image, or a copy of it with a list of packages.
// The cache may have several versions of each kind.
type builder struct {
	Options
	cache *cache.Cache
	// fits, unless nil, says which versions may be used.
	fits func(cache.Info) bool
	// refreshing is set while a version is being replaced, and background if nobody waits for that.
	refreshing, background bool
}

func newBuilder(c *cache.Cache, opts Options) (builder, error) {
	if opts.Arch = cmp.Or(opts.Arch, runtime.GOARCH); opts.Arch != "amd64" && opts.Arch != "arm64" {
		return builder{}, fmt.Errorf("there is no guest image for %q, only for amd64 and arm64", opts.Arch)
	}
	return builder{Options: opts, cache: c}, checkNames(opts.Packages)
}

func (b builder) extends() bool { return len(b.Packages) > 0 }

func (b builder) base() builder {
	b.Packages = nil
	if b.refreshing {
		b.refreshing, b.fits = false, nil
	}
	return b
}

func (b builder) recipe() cache.Recipe {
	if b.extends() {
		return cache.Recipe{
			Name: layerName(b.Arch, append([]string{layerName(b.Arch, wanted)}, b.Packages...)), Revision: revision + extendRevision,
			Title: "the image with the project's packages", Space: extendSpace, Build: b.extend, Fits: b.fits,
		}
	}
	return cache.Recipe{Name: layerName(b.Arch, wanted), Revision: revision, Title: "the guest image", Space: buildSpace, Build: b.build, Fits: b.fits}
}

func (b builder) ensure(ctx context.Context) (*Image, error) {
	if b.extends() && b.current() == nil {
		// Build the base first. The copy's build would do that too, but only after its own check
		// for free space.
		base, err := b.base().ensure(ctx)
		if err != nil {
			return nil, err
		}
		defer base.Release()
	}
	layer, err := b.cache.Ensure(ctx, b.recipe(), b.Progress)
	if err != nil {
		return nil, err
	}
	return &Image{layer}, nil
}

func (b builder) readIndex(ctx context.Context, d *cache.Draft) (archive debian.Archive, _ *debian.Index, err error) {
	archive = debian.Archive{
		Source: b.source, Arch: b.Arch, Keys: b.keys, Client: b.Client, Progress: b.Progress, NotBefore: newestIndexes(b.cache), Background: b.background,
	}
	if archive.Release == nil {
		archive.Source = debian.FindSource(b.Mirror, os.DirFS("/"))
	}
	if b.keys == nil {
		if archive.Keys, err = debian.Keys(); err != nil {
			return archive, nil, err
		}
	}
	index, err := archive.Index(ctx, d)
	return archive, index, err
}

// namePrefix starts the layer name of every image.
const namePrefix = "image-"

// layerName is the same for the same contents, in any order.
func layerName(arch string, contents []string) string {
	sum := sha256.Sum256(fmt.Append(nil, slices.Compact(slices.Sorted(slices.Values(contents)))))
	return fmt.Sprintf("%s%s-%x", namePrefix, arch, sum[:12])
}

// Kernel returns the path of the kernel, in the form that a hypervisor boots.
func (img *Image) Kernel() string { return img.File(kernelFile) }

// Roots returns the image's own CA certificates, Mozilla's, as PEM.
func (img *Image) Roots() ([]byte, error) { return os.ReadFile(img.File(rootsFile)) }

func (b builder) build(ctx context.Context, d *cache.Draft) error {
	archive, index, err := b.readIndex(ctx, d)
	if err != nil {
		return err
	}
	userland, err := index.Resolve(wanted, omitted)
	if err != nil {
		return err
	}
	kernel, err := kernelPackage(index, archive.Arch)
	if err != nil {
		return err
	}
	all := append(slices.Clone(userland), kernel)
	if err := b.supersede(d, notes{Indexes: index.Dates}, all); err != nil {
		return err
	}
	if err := unpack(ctx, d, archive, all, kernel); err != nil {
		return err
	}
	if err := attachRoots(d); err != nil {
		return err
	}
	return record(d, all)
}

// unpack adds packages to the tree. The kernel, if it is among them, is attached as separate
// files instead.
func unpack(ctx context.Context, d *cache.Draft, archive debian.Archive, packages []*debian.Package, kernel *debian.Package) error {
	batches := make([]fstree.Batch, len(packages))
	err := archive.Unpack(ctx, d, packages, func(p *debian.Package, files io.Reader) (err error) {
		if p == kernel {
			return attachKernel(d, archive.Arch, files)
		}
		batches[slices.Index(packages, p)], err = d.Tree.ReadTar(files, place)
		return err
	})
	if err != nil {
		return err
	}
	for i, batch := range batches {
		if err := d.Tree.Add(batch); err != nil {
			return fmt.Errorf("unpack %s: %w", packages[i].Name, err)
		}
	}
	if err := configure(d.Tree); err != nil {
		return fmt.Errorf("configure the guest image: %w", err)
	}
	return nil
}

// record notes what the image holds.
func record(d *cache.Draft, packages []*debian.Package) error {
	notePython(d, packages)
	return d.Attach(packagesFile, []byte(listOf(packages)))
}

func listOf(packages []*debian.Package) string {
	var list strings.Builder
	for _, p := range packages {
		fmt.Fprintln(&list, p.Name, p.Version)
	}
	return list.String()
}

func attachRoots(d *cache.Draft) error {
	const dir = "usr/share/ca-certificates/mozilla"
	entries, err := d.Tree.ReadDir(dir)
	if err != nil {
		return err
	}
	var roots []byte
	for _, entry := range entries {
		pem, err := fs.ReadFile(d.Tree, dir+"/"+entry.Name())
		if err != nil {
			return err
		}
		roots = append(append(roots, bytes.TrimSpace(pem)...), '\n')
	}
	return d.Attach(rootsFile, roots)
}
