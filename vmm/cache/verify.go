package cache

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/fend-dev/fend/internal/facts"
	"github.com/fend-dev/fend/internal/panics"
)

// A Damage is a layer that no longer holds what was built.
type Damage struct {
	Info
	// Detail says what was found.
	Detail string
	// Lost is set if the layer must be built again. Otherwise only its unpacked folder or a
	// derived file is damaged.
	Lost bool
}

// String names the layer, and says what was found.
func (d Damage) String() string {
	return facts.DescribeDamage(cmp.Or(d.Title, d.Name), d.Detail)
}

// Verify reads every layer in full and returns the damage, without repairing any. Older
// releases changed labels without keeping those from which the ID was computed.
// formerLabels, unless nil, returns the labels that such a layer may have had.
func (c *Cache) Verify(ctx context.Context, formerLabels func(Info) []map[string]string) ([]Damage, error) {
	all := c.manifests()
	found := make([]Damage, len(all))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, m := range all {
		group.Go(func() (err error) {
			defer panics.AsError(&err)
			held, err := lock(ctx, c.path(layersDir, m.ID), os.O_RDONLY, unix.LOCK_SH)
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			if err != nil {
				return err
			}
			defer held.Close()
			// Do not call hold, which would count as a use and keep the layer from expiring.
			l := &Layer{Info: m.Info, cache: c}
			found[i] = l.verify(ctx, m, formerLabels)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	// Leave out a damaged layer that has been rebuilt. It stays only until its last sandbox stops.
	return slices.DeleteFunc(found, func(d Damage) bool {
		return d.Detail == "" || d.State == Damaged && slices.ContainsFunc(all, func(m manifest) bool {
			return m.Name == d.Name && m.Usable() && m.Built.After(d.Built)
		})
	}), nil
}

func (l *Layer) verify(ctx context.Context, m manifest, formerLabels func(Info) []map[string]string) Damage {
	d := Damage{Info: m.Info}
	fingerprint := l.fingerprint(m)
	verified := l.wasVerified(fingerprint)
	if d.Lost = m.State == Damaged || !verified && !l.matchesID(ctx, m, formerLabels); d.Lost {
		d.Detail = facts.LayerNotAsBuilt
	} else if damaged := l.damagedDerived(ctx); len(damaged) > 0 {
		d.Detail = facts.LayerFileChanged(filepath.Base(damaged[0]))
	} else if verified {
		return d
	} else if err := l.verifyFolder(ctx); err != nil {
		d.Detail = err.Error()
	} else {
		l.noteVerified(fingerprint)
	}
	return d
}

// IsLost reports whether the layer's own files no longer match its ID, so that it must be built again.
func (l *Layer) IsLost(ctx context.Context) bool {
	m, err := l.cache.readManifest(l.ID)
	return err == nil && !l.matchesID(ctx, m, nil) && ctx.Err() == nil
}

func (l *Layer) matchesID(ctx context.Context, m manifest, formerLabels func(Info) []map[string]string) bool {
	candidates := []map[string]string{m.Labels}
	if m.BuiltLabels != nil {
		candidates[0] = m.BuiltLabels
	}
	if formerLabels != nil {
		candidates = append(candidates, formerLabels(m.Info)...)
	}
	return slices.ContainsFunc(candidates, func(labels map[string]string) bool {
		id, _, err := digestOf(ctx, Info{Name: m.Name, Revision: m.Revision, Labels: labels}, l.File(""), slices.Collect(maps.Keys(m.Sizes)))
		return err == nil && id == m.ID
	})
}

// verifyFolder compares the unpacked folder with the disk image.
func (l *Layer) verifyFolder(ctx context.Context) error {
	dir := l.File(unpackedDir)
	if !exists(dir) {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	err = l.walkImage(ctx, func(image fs.FS, name string, info fs.FileInfo) error {
		if !(folder{image, root}).hasExactly(name, info) {
			return fmt.Errorf("%q in its folder is missing or has changed", name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return l.eachExtraEntry(ctx, func(name string) error { return fmt.Errorf("%q in its folder does not belong there", name) })
}

func (l *Layer) damagedDerived(ctx context.Context) (paths []string) {
	entries, _ := ownEntries(l.File(derivedDir))
	for _, entry := range entries {
		path := filepath.Join(l.File(derivedDir), entry.Name())
		want, _ := os.ReadFile(digestOfDerived(path))
		if len(want) != sha256.Size {
			continue // There is no digest for a digest file, or for a file from an older release.
		}
		digest := sha256.New()
		if _, err := copyFrom(ctx, digest, path); !errors.Is(err, fs.ErrNotExist) && !bytes.Equal(digest.Sum(nil), want) {
			paths = append(paths, path)
		}
	}
	return paths
}

// eachExtraEntry visits the entries of the unpacked folder that the disk image lacks.
func (l *Layer) eachExtraEntry(ctx context.Context, visit func(name string) error) error {
	known := map[string]bool{".": true}
	err := l.walkImage(ctx, func(_ fs.FS, name string, _ fs.FileInfo) error {
		known[name] = true
		return nil
	})
	if err != nil {
		return err
	}
	return fs.WalkDir(os.DirFS(l.File(unpackedDir)), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || known[name] {
			return err
		}
		if err := visit(name); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

// hasExactly is [folder.has], and also compares the mode, and the contents or the link's target.
func (f folder) hasExactly(name string, want fs.FileInfo) bool {
	path := filepath.Join(f.root.Name(), name)
	info, err := os.Lstat(path)
	switch {
	case err != nil || listedAs(name, info) != listedAs(name, want):
		return false
	case want.Mode().Type() == fs.ModeSymlink:
		target, err := fs.ReadLink(f.image, name)
		actual, actualErr := os.Readlink(path)
		return err == nil && actualErr == nil && actual == target
	case info.Mode().Perm() != unpackedPerm(want):
		return false
	case want.IsDir():
		return true
	}
	original, err := f.image.Open(name)
	if err != nil {
		return false
	}
	defer original.Close()
	unpacked, err := os.Open(path)
	if err != nil {
		return false
	}
	defer unpacked.Close()
	return sameBytes(original, unpacked, want.Size())
}

func sameBytes(a, b io.Reader, size int64) bool {
	chunk := min(size, 64<<10)
	fromA, fromB := make([]byte, chunk), make([]byte, chunk)
	for ; size > 0; size -= chunk {
		n := min(size, chunk)
		_, errA := io.ReadFull(a, fromA[:n])
		_, errB := io.ReadFull(b, fromB[:n])
		if cmp.Or(errA, errB) != nil || !bytes.Equal(fromA[:n], fromB[:n]) {
			return false
		}
	}
	return true
}

// Repair restores a layer's unpacked folder and derived files. A lost layer is marked as
// [Damaged] instead, so that the next [Cache.Ensure] builds it again.
func (c *Cache) Repair(ctx context.Context, d Damage) error {
	var err error
	if d.Lost {
		err = c.Update(d.ID, func(i *Info) { i.State = Damaged })
	} else if l, holdErr := c.hold(ctx, manifest{Info: d.Info}); holdErr != nil {
		err = holdErr
	} else {
		defer l.Release()
		err = l.repairCopies(ctx)
	}
	if !exists(c.path(layersDir, d.ID)) {
		return nil // It was reclaimed meanwhile.
	}
	return c.explain(err, d.Title, 0)
}

func (l *Layer) repairCopies(ctx context.Context) error {
	for _, path := range l.damagedDerived(ctx) {
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	dir := l.File(unpackedDir)
	if !exists(dir) {
		return nil
	}
	if err := l.repair(ctx, dir, folder.hasExactly, nil); err != nil {
		return err
	}
	return l.eachExtraEntry(ctx, func(name string) error { return os.RemoveAll(filepath.Join(dir, name)) })
}
