package cache

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/vmm/cache/fstree"
)

// A Recipe says how to build a layer.
type Recipe struct {
	// Name is a plain file name. A layer supersedes older ones of the same name.
	Name string
	// Revision must change whenever layers that were built before can no longer be used.
	Revision int
	// Title names the layer in messages: "the guest image".
	Title string
	// Space is the most that the build holds on disk at once, in bytes.
	Space int64
	Build func(context.Context, *Draft) error
	// Fits, unless nil, says which of the existing layers may be used.
	Fits func(Info) bool
}

// A Draft is a layer that is being built.
type Draft struct {
	// Tree becomes the layer's file system.
	Tree *fstree.Tree
	// Labels, State and Notes are kept in the layer's [Info].
	Labels map[string]string
	State  State
	Notes  json.RawMessage

	cache     *Cache
	dir       string
	files     []string
	downloads sync.Map // the paths to remove once the layer is published
}

// Attach keeps a file beside the layer's file system, for [Layer.File].
func (d *Draft) Attach(name string, data []byte) error {
	return d.attach(name, func(f *os.File) error {
		_, err := f.Write(data)
		return err
	})
}

func (d *Draft) attach(name string, write func(*os.File) error) error {
	d.files = append(d.files, name)
	return writeFile(filepath.Join(d.dir, name), write)
}

// Ensure returns the recipe's layer, and builds it if the cache has no usable one. If
// several callers ask at once, even in different processes, one builds and the rest wait.
func (c *Cache) Ensure(ctx context.Context, r Recipe, report func(Progress)) (*Layer, error) {
	layer, err := c.find(ctx, r)
	if layer != nil || err != nil {
		return layer, err
	}
	if err := c.prepare(); err != nil {
		return nil, c.explain(err, r.Title, r.Space)
	}
	err = c.exclusively(ctx, r.Name, r.Title, report, func() error {
		if layer, err = c.find(ctx, r); layer != nil || err != nil {
			return err
		}
		if err := c.checkSpace(r.Space); err != nil {
			return err
		}
		// A build is the only time that a long-lived process needs this much memory.
		defer debug.FreeOSMemory()
		layer, err = c.build(ctx, r, report)
		return err
	})
	if err != nil && ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return layer, c.explain(err, r.Title, r.Space)
}

func (c *Cache) build(ctx context.Context, r Recipe, report func(Progress)) (*Layer, error) {
	staging, err := c.newStaging()
	if err != nil {
		return nil, err
	}
	defer staging.discard()
	spool, err := os.Create(filepath.Join(staging.dir, "spool"))
	if err != nil {
		return nil, err
	}
	defer spool.Close()
	// Unlink the spool now, so that it is freed even if this process dies.
	if err := os.Remove(spool.Name()); err != nil {
		return nil, err
	}

	d := &Draft{Tree: fstree.New(spool), Labels: map[string]string{}, cache: c, dir: staging.dir}
	if err := r.Build(ctx, d); err != nil {
		return nil, err
	}
	meter := NewMeter(report, facts.Writing(r.Title), 0)
	err = d.attach(diskFile, func(f *os.File) error { return d.Tree.WriteImage(meteredFile{ctx, f, meter}) })
	if err != nil {
		return nil, err
	}
	m, err := d.seal(ctx, r)
	if err != nil {
		return nil, err
	}
	layer, err := c.publish(ctx, d, m)
	if err != nil {
		return nil, err
	}
	for path := range d.downloads.Range {
		_ = removeIfIdle(path.(string), 0) // What stays is swept later.
	}
	return layer, nil
}

// meteredFile counts what is written, and stops a long write when ctx ends.
type meteredFile struct {
	ctx context.Context
	io.WriteSeeker
	meter *Meter
}

func (f meteredFile) Write(p []byte) (int, error) {
	if err := f.ctx.Err(); err != nil {
		return 0, err
	}
	f.meter.Add(int64(len(p)))
	return f.WriteSeeker.Write(p)
}

// seal names the draft by its contents, and writes its manifest.
func (d *Draft) seal(ctx context.Context, r Recipe) (m manifest, err error) {
	m.Info = Info{Name: r.Name, Title: r.Title, Revision: r.Revision, Labels: d.Labels, Built: time.Now(), State: d.State, Notes: d.Notes}
	// The new layer must sort as newer than those that it supersedes, even if the clock has been set back.
	for _, other := range d.cache.All() {
		if other.Name == r.Name && !m.Built.After(other.Built) {
			m.Built = other.Built.Add(time.Second)
		}
	}
	if m.ID, m.Sizes, err = digestOf(ctx, m.Info, d.dir, d.files); err != nil {
		return m, err
	}
	err = writeFile(filepath.Join(d.dir, manifestFile), func(f *os.File) error { return json.NewEncoder(f).Encode(m) })
	if err != nil {
		return m, err
	}
	return m, errors.Join(os.Chmod(d.dir, 0o755), syncDir(d.dir))
}

// digestOf returns the ID of the layer that has these files in dir, and their sizes.
func digestOf(ctx context.Context, info Info, dir string, files []string) (id string, sizes map[string]int64, _ error) {
	digest, sizes := sha256.New(), map[string]int64{}
	fmt.Fprintf(digest, "%q %d %q\n", info.Name, info.Revision, info.Labels)
	for _, name := range slices.Sorted(slices.Values(files)) {
		size, err := copyFrom(ctx, digest, filepath.Join(dir, name))
		if err != nil {
			return "", nil, err
		}
		sizes[name] = size
		fmt.Fprintf(digest, "%q %d\n", name, size)
	}
	return hex.EncodeToString(digest.Sum(nil)[:16]), sizes, nil
}

// copyFrom writes a whole file to w, and stops when ctx ends.
func copyFrom(ctx context.Context, w io.Writer, path string) (int64, error) {
	f, err := os.Open(path)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	defer context.AfterFunc(ctx, func() { _ = f.Close() })()
	return io.Copy(w, f)
}

func (c *Cache) publish(ctx context.Context, d *Draft, m manifest) (*Layer, error) {
	dir := c.path(layersDir, m.ID)
	damaged, err := c.hold(ctx, m)
	if errors.Is(err, os.ErrNotExist) {
		if err := os.Rename(d.dir, dir); err != nil {
			return nil, err
		}
		if err := syncDir(c.path(layersDir)); err != nil {
			return nil, err
		}
		return c.hold(ctx, m)
	}
	if err != nil {
		return nil, err
	}
	// A damaged copy of the same layer is repaired in place, since a sandbox may be running
	// from the part of it that is still good.
	for _, name := range append(slices.Collect(maps.Keys(m.Sizes)), manifestFile) {
		if err := os.Rename(filepath.Join(d.dir, name), filepath.Join(dir, name)); err != nil {
			damaged.Release()
			return nil, err
		}
	}
	if err := damaged.repairCopies(ctx); err != nil {
		damaged.Release()
		return nil, err
	}
	return damaged, nil
}
