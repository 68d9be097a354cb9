package scratch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func put(t *testing.T, path string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte("text"), 0o644))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func noSandbox(string) error { return nil }

func TestWorkspacesAreApartAndStartEmpty(t *testing.T) {
	store := NewStore(t.TempDir(), noSandbox)
	first, err := store.Open("/code")
	must(t, err)
	put(t, first.Root+"/a")
	second, err := store.Open("/code")
	must(t, err)
	if exists(second.Root+"/a") || store.Name(second.Root) != "/code (scratch)" || store.Name("/shop") != "/shop" {
		t.Errorf("%v and %v", first, second)
	}
	if kept, err := store.Close(second); kept != nil || err != nil {
		t.Errorf("an empty workspace left %v, %v", kept, err)
	}
	kept, err := store.Close(first)
	must(t, err)
	third, err := store.Open("/code")
	must(t, err)
	if exists(third.Root+"/a") || !exists(kept.Dir+"/a") {
		t.Errorf("%v and %v", third, kept)
	}
	for _, id := range []string{"", "..", kept.ID + "/../../live"} {
		if store.Kept(id) != nil {
			t.Errorf("%q names kept files", id)
		}
	}
}

func TestWhatAKilledHelperLeftIsKeptForATime(t *testing.T) {
	home := t.TempDir()
	w, err := NewStore(home, noSandbox).Open("/code")
	must(t, err)
	put(t, w.Root+"/app/a")
	must(t, os.Chmod(w.Root+"/app", 0o500))

	var reset []string
	store := NewStore(home, func(root string) error { reset = append(reset, root); return nil })
	for _, c := range []struct {
		after time.Duration
		want  int
	}{{0, 1}, {KeptFor - time.Hour, 1}, {KeptFor + time.Hour, 0}} {
		must(t, store.Reclaim(time.Now().Add(c.after)))
		if files, _ := filepath.Glob(home + "/scratch/kept/*/app/a"); len(files) != c.want || exists(w.Root) || len(reset) != 1 {
			t.Errorf("after %v: %v, with %v reset", c.after, files, reset)
		}
	}
	w, err = store.Open("/code")
	must(t, err)
	if must(t, store.Reclaim(time.Now())); !exists(w.Root) {
		t.Error("a workspace in use was reclaimed")
	}
}

func TestOnlyPlainFoldersMoveUnasked(t *testing.T) {
	kept, home := &Kept{Dir: t.TempDir()}, t.TempDir()
	for _, name := range []string{"app/a", "loose", ".dot/a", "Node_Modules/a", "-rf/a", "a\x1bb/a"} {
		put(t, kept.Dir+"/"+name)
	}
	must(t, os.Symlink("app", kept.Dir+"/link"))
	entries, err := kept.Entries()
	must(t, err)
	for dest, want := range map[string]string{home + "/code": "[app]", "/srv": "[app]", home: "[]", home + "/.config/a": "[]", home + "/Library": "[]"} {
		var names []string
		for _, e := range Unasked(entries, dest, home) {
			names = append(names, e.Name)
		}
		if got := fmt.Sprint(names); got != want {
			t.Errorf("to %s: %s, want %s", dest, got, want)
		}
	}
}

func TestMoveGoesNeitherOverNorIntoAnything(t *testing.T) {
	for name, rename := range map[string]func(from, to string) error{
		"rename": renameNew, "without an exclusive rename": claimAndRename, "to another file system": func(string, string) error { return unix.EXDEV },
	} {
		from, dest := t.TempDir()+"/app", t.TempDir()
		put(t, from+"/bin/run")
		must(t, os.Chmod(from+"/bin/run", 0o750))
		must(t, os.Symlink("/etc", from+"/link"))
		must(t, unix.Mkfifo(from+"/pipe", 0o600))
		put(t, dest+"/file")
		must(t, os.Mkdir(dest+"/empty", 0o755))
		must(t, os.Symlink("nowhere", dest+"/dangling"))
		for _, taken := range []string{"file", "empty", "dangling"} {
			for _, source := range []string{from, from + "/bin/run"} {
				if err := move(source, dest+"/"+taken, rename); !errors.Is(err, fs.ErrExist) {
					t.Errorf("%s, onto %s: %v", name, taken, err)
				}
			}
		}
		must(t, move(from, dest+"/app", rename))
		info, err := os.Stat(dest + "/app/bin/run")
		must(t, err)
		target, _ := os.Readlink(dest + "/app/link")
		if all, _ := os.ReadDir(dest); info.Mode() != 0o750 || info.Size() != 4 || target != "/etc" || exists(from) || len(all) != 4 {
			t.Errorf("%s: mode %v, link to %q, and %v", name, info.Mode(), target, all)
		}
	}
}
