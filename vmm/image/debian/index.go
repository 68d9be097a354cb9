package debian

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/mikelolasagasti/xz"
	"pault.ag/go/debian/version"

	"github.com/fend-dev/fend/vmm/cache"
)

// mirrorSetting is how the user picks a mirror.
const mirrorSetting = "debian_mirror in config.toml"

// An Archive is where packages come from, and whom they are trusted from.
type Archive struct {
	Source
	Arch     string
	Keys     openpgp.KeyRing
	Client   *http.Client
	Progress func(cache.Progress)
}

// A Package is an entry of a verified index.
type Package struct {
	Name, Version string

	depends, provides string
	mirror            *cache.Mirror
	file              cache.Remote
}

// An Index has the newest version of each package of an archive.
type Index struct {
	packages map[string]*Package
	mirror   *cache.Mirror
}

// Index reads the release and its security updates. If the updates are missing
// or out of date it says so, and goes on without them.
func (a Archive) Index(ctx context.Context, d *cache.Draft) (*Index, error) {
	mirror, err := cache.NewMirror(a.Release, mirrorSetting, a.Client)
	if err != nil {
		return nil, err
	}
	cache.NewMeter(a.Progress, "Contacting "+mirror.String(), 0)
	data, err := getRelease(ctx, mirror, Codename)
	if err != nil {
		return nil, err
	}
	release, err := verifySuite(data, mirror, Codename, a.Keys)
	if err != nil {
		return nil, err
	}
	security, err := a.securitySuite(ctx)
	if err != nil {
		return nil, err
	}
	index := &Index{packages: map[string]*Package{}, mirror: mirror}
	for _, s := range []*suite{release, security} {
		if s == nil {
			continue
		}
		if err := a.readIndex(ctx, d, s, index); err != nil {
			return nil, err
		}
	}
	return index, nil
}

// securitySuite returns nil if there is none to be had. One that is forged is an error.
func (a Archive) securitySuite(ctx context.Context) (*suite, error) {
	const name = Codename + "-security"
	without := func(reason error) (*suite, error) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		cache.Notify(a.Progress, "building the image without Debian's security updates: "+reason.Error())
		return nil, nil
	}
	mirror, err := cache.NewMirror(a.Security, mirrorSetting, a.Client)
	if err != nil {
		return without(errors.New("no mirror is named for them"))
	}
	data, err := getRelease(ctx, mirror, name)
	if err != nil {
		return without(err)
	}
	s, err := verifySuite(data, mirror, name, a.Keys)
	if errors.Is(err, errExpired) {
		return without(err)
	}
	return s, err
}

func (a Archive) readIndex(ctx context.Context, d *cache.Draft, s *suite, index *Index) error {
	files, err := s.indexFiles(a.Arch)
	if err != nil {
		return err
	}
	meter := cache.NewMeter(a.Progress, "Downloading the package list of "+s.name, files[0].Size)
	var f *os.File
	for _, file := range files {
		if f, err = d.Download(ctx, s.mirror, file, meter); !errors.Is(err, cache.ErrRefused) {
			break
		}
	}
	if err != nil {
		return err
	}
	defer f.Close()
	meter = cache.NewMeter(a.Progress, "Reading the package list of "+s.name, files[0].Size)
	text, err := xz.NewReader(io.TeeReader(cancellable{ctx, f}, meter), 0)
	if err == nil {
		err = index.add(text, s.mirror)
	}
	if err != nil {
		return fmt.Errorf("read the package list of %s: %w", s.name, err)
	}
	return nil
}

func (x *Index) add(r io.Reader, mirror *cache.Mirror) error {
	fields := []string{"Package", "Version", "Pre-Depends", "Depends", "Provides", "Filename", "Size", "SHA256"}
	return scanStanzas(r, fields, func(stanza map[string]string) error {
		size, err := strconv.ParseInt(stanza["Size"], 10, 64)
		if err != nil {
			return fmt.Errorf("size of %q: %w", stanza["Package"], err)
		}
		p := &Package{
			Name:     stanza["Package"],
			Version:  stanza["Version"],
			depends:  stanza["Depends"],
			provides: stanza["Provides"],
			mirror:   mirror,
			file:     cache.Remote{Path: stanza["Filename"], SHA256: stanza["SHA256"], Size: size},
		}
		if first := stanza["Pre-Depends"]; first != "" {
			p.depends = strings.TrimSuffix(first+", "+p.depends, ", ")
		}
		if old := x.packages[p.Name]; old == nil || newer(p.Version, old.Version) {
			x.packages[p.Name] = p
		}
		return nil
	})
}

func newer(a, b string) bool {
	va, errA := version.Parse(a)
	vb, errB := version.Parse(b)
	return errA == nil && (errB != nil || version.Compare(va, vb) > 0)
}

// cancellable ends a long decompression when ctx does.
type cancellable struct {
	ctx context.Context
	r   io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}
