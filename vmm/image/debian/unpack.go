package debian

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/mikelolasagasti/xz"
	"golang.org/x/sync/errgroup"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/vmm/cache"
)

const (
	downloaders = 6
	// maxUnpackers bounds memory: each holds an xz dictionary of 8 MB or more.
	maxUnpackers = 6
)

// Unpack downloads and verifies packages, and calls read with the tar archive
// of each one's files, for several at once and in no fixed order.
func (a Archive) Unpack(ctx context.Context, d *cache.Draft, packages []*Package, read func(*Package, io.Reader) error) error {
	// Start with the largest, so that the end does not wait for one core to unpack a large package.
	packages = slices.SortedFunc(slices.Values(packages), func(a, b *Package) int { return cmp.Compare(b.file.Size, a.file.Size) })
	var total int64
	for _, p := range packages {
		total += p.file.Size
	}
	// The two steps overlap, and the second is shown once the first is over.
	var pending atomic.Int64
	pending.Store(int64(len(packages)))
	downloaded := cache.NewMeter(a.Progress, facts.DownloadingDebian(), total)
	unpacked := cache.NewMeter(func(p cache.Progress) {
		if a.Progress != nil && pending.Load() == 0 {
			a.Progress(p)
		}
	}, facts.UnpackingDebian(), total)

	downloading := make(chan struct{}, downloaders)
	unpackers := min(runtime.GOMAXPROCS(0), maxUnpackers)
	if a.Background {
		unpackers = 1
	}
	unpacking := make(chan struct{}, unpackers)
	group, ctx := errgroup.WithContext(ctx)
	for _, p := range packages {
		downloading <- struct{}{}
		group.Go(func() (err error) {
			defer panics.AsError(&err)
			var f *os.File
			err = p.mirrors.Try(ctx, func(mirror *cache.Mirror) (err error) {
				f, err = d.Download(ctx, mirror, p.file, downloaded)
				return err
			})
			<-downloading
			if err != nil {
				return err
			}
			defer f.Close()
			pending.Add(-1)

			unpacking <- struct{}{}
			defer func() { <-unpacking }()
			files, err := dataArchive(io.TeeReader(cancellable{ctx, f}, unpacked))
			if err == nil {
				err = read(p, files)
			}
			if err != nil {
				return fmt.Errorf("unpack %s: %w", p.Name, err)
			}
			// A tar reader leaves the padding unread.
			_, err = io.Copy(unpacked, f)
			return err
		})
		if ctx.Err() != nil {
			return cmp.Or(group.Wait(), ctx.Err())
		}
	}
	return group.Wait()
}

// dataArchive finds the files of a package, which is an ar archive.
func dataArchive(deb io.Reader) (io.Reader, error) {
	const magic = "!<arch>\n"
	var header [60]byte
	if _, err := io.ReadFull(deb, header[:len(magic)]); err != nil || string(header[:len(magic)]) != magic {
		return nil, cmp.Or(err, errors.New("it is not a Debian package"))
	}
	for {
		if _, err := io.ReadFull(deb, header[:]); err != nil {
			return nil, fmt.Errorf("look for data.tar: %w", err)
		}
		name := strings.TrimRight(string(header[:16]), " /")
		size, err := strconv.ParseInt(strings.TrimSpace(string(header[48:58])), 10, 64)
		if err != nil {
			return nil, fmt.Errorf("size of %q: %w", name, err)
		}
		switch member := io.LimitReader(deb, size); {
		case name == "data.tar.xz":
			return xz.NewReader(member, 0)
		case name == "data.tar.gz":
			return gzip.NewReader(member)
		case name == "data.tar":
			return member, nil
		case strings.HasPrefix(name, "data.tar"):
			return nil, fmt.Errorf("%q has an unknown compression", name)
		}
		if _, err := io.CopyN(io.Discard, deb, size+size%2); err != nil {
			return nil, fmt.Errorf("skip %q: %w", name, err)
		}
	}
}
