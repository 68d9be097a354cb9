package cache

import (
	"bytes"
	"errors"
	"io"
	"os"
	"strings"
	"testing"
	"time"
)

func flip(path, at string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	data[bytes.Index(data, []byte(at))] ^= 1
	return os.WriteFile(path, data, 0o644)
}

func verify(t *testing.T, c *Cache) []Damage {
	t.Helper()
	found, err := c.Verify(t.Context(), nil)
	check(t, err)
	return found
}

func TestDamageIsFoundAndRepaired(t *testing.T) {
	for name, tc := range map[string]struct {
		damage func(*Layer) error
		lost   bool
	}{
		"a byte of the disk":      {func(l *Layer) error { return flip(l.Disk(), "content") }, true},
		"a byte of an attachment": {func(l *Layer) error { return flip(l.File("extra"), "x") }, true},
		"a missing attachment":    {func(l *Layer) error { return os.Remove(l.File("extra")) }, true},
		"a byte of both forms": {func(l *Layer) error {
			return errors.Join(flip(l.Disk(), "content"), flip(l.File("root/dir/file"), "c"))
		}, true},
		"a byte in the folder": {func(l *Layer) error { return flip(l.File("root/dir/file"), "c") }, false},
		"a missing folder":     {func(l *Layer) error { return os.RemoveAll(l.File("root/dir")) }, false},
		"another mode":         {func(l *Layer) error { return os.Chmod(l.File("root/dir/tool"), 0o644) }, false},
		"another target": {func(l *Layer) error {
			return errors.Join(os.Remove(l.File("root/link")), os.Symlink("/dir/tool", l.File("root/link")))
		}, false},
		"a stray folder": {func(l *Layer) error { return os.MkdirAll(l.File("root/dir/a/b"), 0o755) }, false},
		"a derived byte": {func(l *Layer) error { return flip(l.File("derived/d.derived"), "v") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			var builds int
			c := open(t, t.TempDir())
			l := ensure(t, c, recipe("a", 1, &builds))
			_, err := l.Dir(t.Context(), nil)
			_, deriveErr := l.Derive("d", 7, func(w io.Writer) error {
				_, err := io.WriteString(w, "derived")
				return err
			})
			check(t, err, deriveErr, l.SetLabel("changed", "later"))
			if found := verify(t, c); len(found) != 0 {
				t.Fatalf("before any damage: %v", found)
			}
			check(t, tc.damage(l))
			found := verify(t, c)
			if len(found) != 1 || found[0].Lost != tc.lost {
				t.Fatalf("found %v, want one with Lost %v", found, tc.lost)
			}
			check(t, c.Repair(t.Context(), found[0]))
			content, err := os.ReadFile(ensure(t, c, recipe("a", 1, &builds)).File("root/dir/file"))
			if found := verify(t, c); err != nil || string(content) != "content" || len(found) != 0 || (builds == 2) != tc.lost {
				t.Errorf("afterwards: %q (%v), %v, %d builds", content, err, found, builds)
			}
		})
	}
}

func TestLayerThatAnOlderReleaseRelabelledIsVerified(t *testing.T) {
	c := open(t, t.TempDir())
	l := ensure(t, c, recipe("a", 1, new(int)))
	check(t, c.update(l.ID, func(m *manifest) { m.Labels["changed"] = "with no record" }))
	found, err := c.Verify(t.Context(), func(Info) []map[string]string { return []map[string]string{{}} })
	if err != nil || len(found) != 0 || len(verify(t, c)) != 1 {
		t.Errorf("with its former labels: %v (%v); without: %v", found, err, verify(t, c))
	}
}

func TestVerifyingDoesNotCountAsAUse(t *testing.T) {
	c := open(t, t.TempDir())
	l := ensure(t, c, recipe("a", 1, new(int)))
	l.Release()
	age(t, l.File(manifestFile), 2*time.Hour)
	verify(t, c)
	if check(t, c.Reclaim(time.Hour)); len(c.All()) != 0 {
		t.Error("the layer did not expire")
	}
}

func TestGoodLayerOutlastsItsSuccessorsTrial(t *testing.T) {
	for states, want := range map[string]string{
		",trial": "trial,", ",trial,trial": "trial,", ",trial,failed": "failed,trial,", ",failed,trial": "trial,", ",trial,": "", ",damaged": "",
	} {
		c := open(t, t.TempDir())
		for i, state := range strings.Split(states, ",") {
			l := ensure(t, c, recipe("a", i, new(int)))
			check(t, c.Update(l.ID, func(i *Info) { i.State = State(state) }))
			l.Release()
		}
		check(t, c.Reclaim(time.Hour))
		var kept []string
		for _, info := range c.All() {
			kept = append(kept, string(info.State))
		}
		if len(kept) == 0 || strings.Join(kept, ",") != want {
			t.Errorf("of %q, oldest first, it kept %q, want %q", states, kept, want)
		}
	}
}

func TestVerifiedLayerIsReadAgainOnceItChanges(t *testing.T) {
	c := open(t, t.TempDir())
	l := ensure(t, c, recipe("a", 1, new(int)))
	_, err := l.Dir(t.Context(), nil)
	check(t, err)
	for deadline := time.Now().Add(time.Minute); !exists(l.File(verifiedFile)); time.Sleep(settleTime / 10) {
		if len(verify(t, c)) != 0 || time.Now().After(deadline) {
			t.Fatal("it is never noted as verified")
		}
	}
	path := l.File("root/dir/file")
	before, err := os.Stat(path)
	check(t, err, flip(path, "c"), os.Chtimes(path, before.ModTime(), before.ModTime()))
	time.Sleep(settleTime)
	if len(verify(t, c)) != 1 {
		t.Error("a change that kept the file's size and time was missed")
	}
}
