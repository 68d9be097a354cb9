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

	"github.com/fend-dev/fend/vmm/cache/fstree"
)

// A Recipe says how to build a layer.
type Recipe struct {
	// Name is a plain file name. A layer supersedes older ones of the same name.
	Name string
	// Revision changes whenever layers built before will no longer do.
	Revision int
	// Title names the layer in messages: "the guest image".
	Title string
	// Space is the most that the build holds on disk at once, in bytes.
	Space int64
	Build func(context.Context, *Draft) error
}

// A Draft is a layer that is being built.
type Draft struct {
	// Tree becomes the layer's file system.
	Tree *fstree.Tree
	// Labels are kept in the layer's [Info].
	Labels map[string]string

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

// Ensure returns the recipe's layer, and builds it if the cache has no whole
// one. Of all who ask at once, in any process, one builds and the rest wait.
func (c *Cache) Ensure(ctx context.Context, r Recipe, report func(Progress)) (*Layer, error) {
	layer, err := c.Find(ctx, r.Name, r.Revision)
	if layer != nil || err != nil {
		return layer, err
	}
	if err := c.prepare(); err != nil {
		return nil, c.explain(err, r.Title, r.Space)
	}
	err = c.exclusively(ctx, r.Name, r.Title, report, func() error {
		if layer, err = c.Find(ctx, r.Name, r.Revision); layer != nil || err != nil {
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
	stage, err := c.newStage()
	if err != nil {
		return nil, err
	}
	defer stage.discard()
	spool, err := os.Create(filepath.Join(stage.dir, "spool"))
	if err != nil {
		return nil, err
	}
	defer spool.Close()
	// Without a name it cannot outlive this process.
	if err := os.Remove(spool.Name()); err != nil {
		return nil, err
	}

	d := &Draft{Tree: fstree.New(spool), Labels: map[string]string{}, cache: c, dir: stage.dir}
	if err := r.Build(ctx, d); err != nil {
		return nil, err
	}
	meter := NewMeter(report, "Writing "+r.Title, 0)
	err = d.attach(diskFile, func(f *os.File) error { return d.Tree.WriteImage(meteredFile{ctx, f, meter}) })
	if err != nil {
		return nil, err
	}
	m, err := d.seal(r)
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
func (d *Draft) seal(r Recipe) (manifest, error) {
	m := manifest{
		Info:  Info{Name: r.Name, Title: r.Title, Revision: r.Revision, Labels: d.Labels},
		Built: time.Now(),
		Sizes: map[string]int64{},
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %d %q\n", r.Name, r.Revision, d.Labels)
	for _, name := range slices.Sorted(slices.Values(d.files)) {
		f, err := os.Open(filepath.Join(d.dir, name))
		if err != nil {
			return m, err
		}
		m.Sizes[name], err = io.Copy(digest, f)
		if err := errors.Join(err, f.Close()); err != nil {
			return m, err
		}
		fmt.Fprintf(digest, "%q %d\n", name, m.Sizes[name])
	}
	m.ID = hex.EncodeToString(digest.Sum(nil)[:16])
	err := writeFile(filepath.Join(d.dir, manifestFile), func(f *os.File) error { return json.NewEncoder(f).Encode(m) })
	if err != nil {
		return m, err
	}
	return m, errors.Join(os.Chmod(d.dir, 0o755), syncDir(d.dir))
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
	// A damaged copy of the same layer is mended in place, since a sandbox may
	// be running from the part of it that is still good.
	for _, name := range append(slices.Collect(maps.Keys(m.Sizes)), manifestFile) {
		if err := os.Rename(filepath.Join(d.dir, name), filepath.Join(dir, name)); err != nil {
			damaged.Release()
			return nil, err
		}
	}
	return damaged, nil
}
