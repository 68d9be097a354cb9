package cache

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// What a layer's folder holds, beside the files that its recipe attached.
const (
	manifestFile = "manifest.json" // its modification time is the layer's last use
	diskFile     = "disk.erofs"
	unpackedDir  = "root"
	listingFile  = "root.listing"
	derivedDir   = "derived"
)

// Info describes a published layer.
type Info struct {
	// ID is a digest of the layer's contents.
	ID string `json:"-"`
	// Name, Title and Revision are those of its [Recipe].
	Name     string            `json:"name"`
	Title    string            `json:"title"`
	Revision int               `json:"revision"`
	Labels   map[string]string `json:"labels"`
	Built    time.Time         `json:"built"`
	// State and Notes are no part of the ID, and [Cache.Update] changes them.
	State State           `json:"state,omitempty"`
	Notes json.RawMessage `json:"notes,omitempty"`
}

// A State says whether a layer can be relied on.
type State string

// The states of a layer.
const (
	Good State = ""
	// OnTrial is a layer that has not yet been seen to work, so the last good one of its name is kept.
	OnTrial State = "trial"
	// Failed is a layer that did not work. It is kept so that it is not built again.
	Failed State = "failed"
	// Damaged is a layer whose files are no longer those that were built.
	Damaged State = "damaged"
)

// Usable reports whether [Cache.Find] may return the layer.
func (i Info) Usable() bool { return i.State == Good || i.State == OnTrial }

type manifest struct {
	Info
	Sizes map[string]int64 `json:"sizes"`
	// BuiltLabels are the labels from which the ID was computed. They are set once a label has changed.
	BuiltLabels map[string]string `json:"built_labels,omitzero"`
}

// A Layer is a read-only file system that is in use. The cache keeps it until
// [Layer.Release]. Its methods may be called from any goroutine.
type Layer struct {
	Info
	cache   *Cache
	size    int64
	held    *os.File
	release sync.Once
}

// Disk returns the path of the layer as a raw EROFS disk image.
func (l *Layer) Disk() string { return l.File(diskFile) }

// File returns the path of a file that the layer's recipe attached.
func (l *Layer) File(name string) string { return l.cache.File(l.Info, name) }

// File is [Layer.File] for a layer that the caller does not hold, which may be reclaimed at any time.
func (c *Cache) File(layer Info, name string) string { return c.path(layersDir, layer.ID, name) }

// Hold returns a new reference to the layer, even after l has been released. It fails with
// [os.ErrNotExist] if the cache has reclaimed the layer since.
func (l *Layer) Hold(ctx context.Context) (*Layer, error) {
	return l.cache.hold(ctx, manifest{Info: l.Info, Sizes: map[string]int64{diskFile: l.size}})
}

// Release lets the cache reclaim the layer. It may be called again.
func (l *Layer) Release() {
	l.release.Do(func() {
		touch(l.File(manifestFile))
		_ = l.held.Close()
	})
}

// SetLabel changes a label for those who find the layer from now on.
func (l *Layer) SetLabel(key, value string) error {
	return l.cache.update(l.ID, func(m *manifest) {
		if m.BuiltLabels == nil {
			m.BuiltLabels = maps.Clone(m.Labels)
		}
		m.Labels[key] = value
	})
}

// Update lets change set the State and the Notes of a layer.
func (c *Cache) Update(id string, change func(*Info)) error {
	return c.update(id, func(m *manifest) { change(&m.Info) })
}

func (c *Cache) update(id string, change func(*manifest)) error {
	if err := c.prepare(); err != nil {
		return err
	}
	return c.exclusively(context.Background(), id+"-manifest", "", nil, func() error {
		m, err := c.readManifest(id)
		if err != nil {
			return err
		}
		change(&m)
		return c.replace(c.path(layersDir, id, manifestFile), 1, func(f *os.File) error { return json.NewEncoder(f).Encode(m) })
	})
}

// touch records a use. It ignores errors, so that a read-only cache still works.
func touch(path string) {
	now := time.Now()
	_ = os.Chtimes(path, now, now)
}

// List describes the layers that are usable, newest first.
func (c *Cache) List() []Info {
	return slices.DeleteFunc(c.All(), func(i Info) bool { return !i.Usable() })
}

// All describes the layers in every state, newest first.
func (c *Cache) All() []Info {
	var infos []Info
	for _, m := range c.manifests() {
		infos = append(infos, m.Info)
	}
	return infos
}

func (c *Cache) manifests() []manifest {
	// An unreadable layer counts as absent. The build that follows reports the error.
	entries, _ := ownEntries(c.path(layersDir))
	var all []manifest
	for _, entry := range entries {
		if m, err := c.readManifest(entry.Name()); err == nil {
			all = append(all, m)
		}
	}
	slices.SortFunc(all, func(a, b manifest) int { return b.Built.Compare(a.Built) })
	return all
}

// readManifest reads a layer's manifest. Its state is [Damaged] if a file is missing or has another size.
func (c *Cache) readManifest(id string) (m manifest, err error) {
	path := c.path(layersDir, id, manifestFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return m, err
	}
	if json.Unmarshal(data, &m) != nil || m.Sizes[diskFile] == 0 {
		return m, fmt.Errorf("%s is damaged", path)
	}
	if m.ID = id; m.Labels == nil {
		m.Labels = map[string]string{}
	}
	for name, size := range m.Sizes {
		if !hasSize(c.path(layersDir, id, name), size) {
			m.State = Damaged
		}
	}
	return m, nil
}

func hasSize(path string, size int64) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == size
}

// Find returns the newest usable layer of that name and revision, or nil.
func (c *Cache) Find(ctx context.Context, name string, revision int) (*Layer, error) {
	return c.find(ctx, Recipe{Name: name, Revision: revision})
}

func (c *Cache) find(ctx context.Context, r Recipe) (*Layer, error) {
	for _, m := range c.manifests() {
		if m.Name != r.Name || m.Revision != r.Revision || !m.Usable() || r.Fits != nil && !r.Fits(m.Info) {
			continue
		}
		layer, err := c.hold(ctx, m)
		if !errors.Is(err, os.ErrNotExist) {
			return layer, err
		}
	}
	return nil, nil
}

func (c *Cache) hold(ctx context.Context, m manifest) (*Layer, error) {
	held, err := lock(ctx, c.path(layersDir, m.ID), os.O_RDONLY, unix.LOCK_SH)
	if err != nil {
		return nil, err
	}
	l := &Layer{Info: m.Info, cache: c, size: m.Sizes[diskFile], held: held}
	touch(l.File(manifestFile))
	return l, nil
}

// replace writes a file of about size bytes, and puts it at path in one step.
func (c *Cache) replace(path string, size int64, write func(*os.File) error) (err error) {
	name := filepath.Base(path)
	defer func() { err = c.explain(err, name, size) }()
	if err := c.checkSpace(size); err != nil {
		return err
	}
	staging, err := c.newStaging()
	if err != nil {
		return err
	}
	defer staging.discard()
	staged := filepath.Join(staging.dir, name)
	if err := writeFile(staged, write); err != nil {
		return err
	}
	return os.Rename(staged, path)
}

// Label returns the value of a label in the first layer that has it, or "".
func (c *Cache) Label(name string) string {
	for _, layer := range c.List() {
		if value := layer.Labels[name]; value != "" {
			return value
		}
	}
	return ""
}
