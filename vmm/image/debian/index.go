package debian

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/mikelolasagasti/xz"
	"pault.ag/go/debian/version"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/vmm/cache"
)

// mirrorSetting is how the user picks a mirror.
const mirrorSetting = "debian_mirror in config.toml"

// An Archive says where packages come from, and which keys must have signed them.
type Archive struct {
	Source
	Arch     string
	Keys     openpgp.KeyRing
	Client   *http.Client
	Progress func(cache.Progress)
	// NotBefore has the [Index.Dates] that were used before. Each of those suites is required,
	// and may be no older, so that a mirror cannot roll back security updates.
	NotBefore map[string]time.Time
	// Background leaves all CPUs but one to other work.
	Background bool
}

// A Package is an entry of a verified index.
type Package struct {
	Name, Version string

	depends, provides string
	mirrors           *cache.Mirrors
	file              cache.Remote
}

// An Index has the newest version of each package of an archive.
type Index struct {
	// Dates says when each suite that was read was signed.
	Dates map[string]time.Time

	packages map[string]*Package
	mirror   *cache.Mirror
}

// Index reads the release, its updates and its security updates. If either kind
// of update is missing or has expired, and was never read before, it says so and goes on.
func (a Archive) Index(ctx context.Context, d *cache.Draft) (*Index, error) {
	release, err := cache.NewMirrors(a.Release, mirrorSetting, a.Client)
	if err != nil {
		return nil, err
	}
	security, err := cache.NewMirrors(a.Security, mirrorSetting, a.Client)
	if err != nil {
		return nil, err
	}
	index := &Index{Dates: map[string]time.Time{}, packages: map[string]*Package{}}
	for _, s := range []struct {
		name, title string
		mirrors     *cache.Mirrors
	}{{Codename, "", release}, {UpdatesSuite, "stable updates", release}, {SecuritySuite, "security updates", security}} {
		var faulty bool // A suite that fails verification is never skipped.
		err := s.mirrors.Try(ctx, func(mirror *cache.Mirror) error {
			cache.NewMeter(a.Progress, facts.Contacting(mirror.String()), 0)
			data, err := getRelease(ctx, mirror, s.name)
			if err != nil {
				return err
			}
			verified, err := a.verifySuite(data, mirror, s.name)
			if err == nil {
				err = a.readIndex(ctx, d, verified, s.mirrors, index)
			}
			faulty = faulty || !errors.Is(err, errExpired)
			return err
		})
		if err == nil {
			continue
		}
		if _, required := a.NotBefore[s.name]; required || s.name == Codename || faulty || ctx.Err() != nil {
			return nil, err
		}
		cache.Notify(a.Progress, facts.SuiteSkipped{Title: s.title, Err: err})
	}
	return index, nil
}

// readIndex adds a suite's packages to index. They may then come from any of mirrors.
func (a Archive) readIndex(ctx context.Context, d *cache.Draft, s *suite, mirrors *cache.Mirrors, index *Index) error {
	files, err := s.indexFiles(a.Arch)
	if err != nil {
		return err
	}
	meter := cache.NewMeter(a.Progress, facts.DownloadingIndex(s.name), files[0].Size)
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
	meter = cache.NewMeter(a.Progress, facts.ReadingIndex(s.name), files[0].Size)
	text, err := xz.NewReader(io.TeeReader(cancellable{ctx, f}, meter), 0)
	if err == nil {
		err = index.add(text, mirrors)
	}
	if err != nil {
		return fmt.Errorf("read the package list of %s: %w", s.name, err)
	}
	index.Dates[s.name], index.mirror = s.date, cmp.Or(index.mirror, s.mirror)
	return nil
}

func (x *Index) add(r io.Reader, mirrors *cache.Mirrors) error {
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
			mirrors:  mirrors,
			file:     cache.Remote{Path: stanza["Filename"], SHA256: stanza["SHA256"], Size: size},
		}
		if first := stanza["Pre-Depends"]; first != "" {
			p.depends = strings.TrimSuffix(first+", "+p.depends, ", ")
		}
		if old := x.packages[p.Name]; old == nil || Newer(p.Version, old.Version) {
			x.packages[p.Name] = p
		}
		return nil
	})
}

// Newer reports whether version a comes after b.
func Newer(a, b string) bool {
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
