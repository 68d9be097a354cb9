package cache

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fend-dev/fend/internal/hint"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *Cache {
	t.Helper()
	c, err := Open(dir)
	check(t, err)
	return c
}

func recipe(name string, revision int, builds *int) Recipe {
	return Recipe{Name: name, Revision: revision, Title: "the layer", Space: 5e6, Build: func(_ context.Context, d *Draft) error {
		*builds++
		return errors.Join(
			d.Tree.WriteFile("dir/file", []byte("content")),
			d.Tree.Copy("dir/tool", 0o4700, 2, strings.NewReader("#!")),
			d.Tree.Symlink("/dir/file", "link"),
			d.Attach("extra", []byte("extra")),
		)
	}}
}

func ensure(t *testing.T, c *Cache, r Recipe) *Layer {
	t.Helper()
	l, err := c.Ensure(t.Context(), r, nil)
	check(t, err)
	t.Cleanup(l.Release)
	return l
}

func count(t *testing.T, c *Cache, dir string) int {
	t.Helper()
	entries, err := os.ReadDir(c.path(dir))
	check(t, err)
	return len(entries)
}

func age(t *testing.T, path string, by time.Duration) {
	t.Helper()
	check(t, os.Chtimes(path, time.Time{}, time.Now().Add(-by)))
}

func wantError(t *testing.T, err error, cause, remedy string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(hint.Of(err), remedy) {
		t.Errorf("got %v (hint %q), want %q (hint %q)", err, hint.Of(err), cause, remedy)
	}
}

func TestLayerIsBuiltOnceAndNamedByItsContents(t *testing.T) {
	var builds int
	dir := t.TempDir()
	first := ensure(t, open(t, dir), recipe("a", 1, &builds))
	if again := ensure(t, open(t, dir), recipe("a", 1, &builds)); builds != 1 || again.ID != first.ID {
		t.Errorf("%d builds, IDs %s and %s", builds, first.ID, again.ID)
	}
	if elsewhere := ensure(t, open(t, t.TempDir()), recipe("a", 1, &builds)); elsewhere.ID != first.ID {
		t.Errorf("the same contents gave %s and %s", first.ID, elsewhere.ID)
	}
	if revised := ensure(t, open(t, dir), recipe("a", 2, &builds)); revised.ID == first.ID {
		t.Error("a new revision got the old layer")
	}
}

func TestDamagedLayerIsRebuilt(t *testing.T) {
	for name, damage := range map[string]func(*Layer) error{
		"truncated disk":     func(l *Layer) error { return os.Truncate(l.Disk(), 4096) },
		"missing disk":       func(l *Layer) error { return os.Remove(l.Disk()) },
		"missing attachment": func(l *Layer) error { return os.Remove(l.File("extra")) },
		"truncated manifest": func(l *Layer) error { return os.Truncate(l.File(manifestFile), 9) },
		"missing cache":      func(l *Layer) error { return os.RemoveAll(l.cache.dir) },
	} {
		var builds int
		c := open(t, t.TempDir())
		check(t, damage(ensure(t, c, recipe("a", 1, &builds))))
		ensure(t, c, recipe("a", 1, &builds))
		if l := ensure(t, c, recipe("a", 1, &builds)); builds != 2 || !hasSize(l.Disk(), l.size) {
			t.Errorf("%s: %d builds, want 2 and a whole disk", name, builds)
		}
	}
}

func TestSecondBuilderWaitsUntilCancelled(t *testing.T) {
	dir := t.TempDir()
	var builds int
	outer := recipe("a", 1, &builds)
	outer.Build = func(ctx context.Context, _ *Draft) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		other := open(t, dir)
		_, err := other.Ensure(ctx, recipe("a", 1, &builds), func(p Progress) {
			if p.Step.String() == "Waiting for the layer" {
				cancel()
			}
		})
		if !errors.Is(err, context.Canceled) || builds != 0 {
			t.Errorf("got %v after %d builds, want a cancelled wait", err, builds)
		}
		return other.Reclaim(0) // It must keep this build's staging folder.
	}
	ensure(t, open(t, dir), outer)
}

func TestFullVolumeNamesTheFolderAndTheSpace(t *testing.T) {
	var builds int
	c := open(t, t.TempDir())
	want := "the layer needs 5 MB in " + c.dir

	c.freeSpace = func(string) (int64, error) { return 4e6, nil }
	_, err := c.Ensure(t.Context(), recipe("a", 1, &builds), nil)
	wantError(t, err, want+": 4 MB free", "FEND_CACHE")

	c.freeSpace = freeSpace
	filling := recipe("a", 1, &builds)
	filling.Build = func(_ context.Context, d *Draft) error {
		return errors.Join(d.Attach("half", nil), fmt.Errorf("write: %w", syscall.ENOSPC))
	}
	_, err = c.Ensure(t.Context(), filling, nil)
	wantError(t, err, want, "FEND_CACHE")
	if left := count(t, c, stagingDir) + count(t, c, layersDir); left != 0 || builds != 0 {
		t.Errorf("%d entries left after %d builds", left, builds)
	}

	l := ensure(t, c, recipe("a", 1, &builds))
	c.freeSpace = func(string) (int64, error) { return 0, nil }
	_, err = l.Dir(t.Context(), nil)
	wantError(t, err, "needs 1 MB in "+c.dir, "FEND_CACHE")
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	var builds int
	c := open(t, t.TempDir())
	ensure(t, c, recipe("a", 1, &builds)).Release()
	check(t, os.WriteFile(c.path(formatFile), []byte("2\n"), 0o644))
	_, err := Open(c.dir)
	wantError(t, err, "has format 2", "upgrade fend")
	wantError(t, c.Reclaim(0), "has format 2", "upgrade fend")
	if count(t, c, layersDir) != 1 {
		t.Error("the layer was removed")
	}
}

func TestDirIsRepairedWithoutFollowingSymlinks(t *testing.T) {
	outside := t.TempDir()
	for name, damage := range map[string]func(dir string) error{
		"none":      func(string) error { return nil },
		"truncated": func(dir string) error { return os.Truncate(dir+"/dir/file", 1) },
		"missing":   func(dir string) error { return os.RemoveAll(dir + "/dir") },
		"gone":      os.RemoveAll,
		"with its listing": func(dir string) error {
			return errors.Join(os.Remove(dir+"/link"), os.Truncate(filepath.Join(dir, "..", listingFile), 60))
		},
		"redirected": func(dir string) error {
			return errors.Join(os.RemoveAll(dir+"/dir"), os.Symlink(outside, dir+"/dir"))
		},
	} {
		var builds int
		c := open(t, t.TempDir())
		dir, err := ensure(t, c, recipe("a", 1, &builds)).Dir(t.Context(), nil)
		check(t, err, damage(dir))
		_, err = ensure(t, open(t, c.dir), recipe("a", 1, &builds)).Dir(t.Context(), nil)
		content, readErr := os.ReadFile(dir + "/dir/file")
		target, linkErr := os.Readlink(dir + "/link")
		tool, statErr := os.Stat(dir + "/dir/tool")
		check(t, err, readErr, linkErr, statErr)
		if string(content) != "content" || target != "/dir/file" || tool.Mode() != 0o755 {
			t.Errorf("%s: content %q, link to %q, tool %v", name, content, target, tool.Mode())
		}
	}
	if entries, _ := os.ReadDir(outside); len(entries) != 0 {
		t.Errorf("wrote %v through a symlink", entries)
	}
}

func TestWholeDirIsCheckedWithoutReadingTheDiskImage(t *testing.T) {
	var builds int
	c := open(t, t.TempDir())
	l := ensure(t, c, recipe("a", 1, &builds))
	_, err := l.Dir(t.Context(), nil)
	check(t, err, os.WriteFile(l.Disk(), make([]byte, l.size), 0o644))
	_, err = ensure(t, open(t, c.dir), recipe("a", 1, &builds)).Dir(t.Context(), nil)
	check(t, err, os.Remove(l.File(listingFile)))
	if _, err = ensure(t, open(t, c.dir), recipe("a", 1, &builds)).Dir(t.Context(), nil); err == nil {
		t.Error("without the listing, the blank disk image went unnoticed")
	}
}

func TestDeriveWritesOnceAndDropsOldFiles(t *testing.T) {
	var builds, writes int
	l := ensure(t, open(t, t.TempDir()), recipe("a", 1, &builds))
	derive := func(name string, size int64) (string, error) {
		return l.Derive(name, size, func(w io.Writer) error {
			writes++
			_, err := io.WriteString(w, "four")
			return err
		})
	}
	old, err := derive("old", 4)
	_, againErr := derive("old", 4)
	check(t, err, againErr, os.Truncate(old, 1))
	if _, err := derive("old", 4); err != nil || writes != 2 {
		t.Errorf("%d writes (error %v), want one and one more after the damage", writes, err)
	}
	age(t, old, 2*derivedLife)
	if _, err := derive("new", 4); err != nil || exists(old) {
		t.Errorf("the old file stayed (error %v)", err)
	}
	_, err = derive("short", 5)
	wantError(t, err, "changed while it was written", "")
}

func TestReclaim(t *testing.T) {
	var builds int
	c := open(t, t.TempDir())
	check(t, c.Reclaim(0))
	layer := func(name string, revision int, held bool, idle time.Duration) string {
		l := ensure(t, c, recipe(name, revision, &builds))
		_, err := l.Dir(t.Context(), nil)
		check(t, err)
		if !held {
			l.Release()
		}
		age(t, l.File(manifestFile), idle)
		return l.File("")
	}
	file := func(dir, name string, idle time.Duration) string {
		path := filepath.Join(c.path(dir), name)
		check(t, os.WriteFile(path, []byte("part"), 0o644))
		age(t, path, idle)
		return path
	}
	const day, month = 24 * time.Hour, 30 * 24 * time.Hour
	cases := []struct {
		name, path string
		stays      bool
	}{
		{"recent", layer("recent", 1, false, day), true},
		{"unused", layer("unused", 1, false, 2*month), false},
		{"old but held", layer("held", 1, true, 2*month), true},
		{"superseded", layer("revised", 1, false, 0), false},
		{"superseded but held", layer("revised", 2, true, 0), true},
		{"successor", layer("revised", 3, false, 0), true},
		{"fresh download", file(downloadsDir, strings.Repeat("a", 64), time.Hour), true},
		{"stale download", file(downloadsDir, strings.Repeat("b", 64), 2*day), false},
		{"abandoned stage", file(stagingDir, "fend-stage-1", 0), false},
		{"the user's download", file(downloadsDir, "thesis.pdf", 2*month), true},
		{"the user's layer", file(layersDir, "sky.png", 2*month), true},
	}
	check(t, c.Reclaim(month))
	for _, tc := range cases {
		if exists(tc.path) != tc.stays {
			t.Errorf("%s: stays is %v, want %v", tc.name, !tc.stays, tc.stays)
		}
	}
}
