package state

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/netpolicy"
)

// A fixture is a folder of projects, with a store for them.
type fixture struct {
	*testing.T
	store Store
	top   string
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	top, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	if !identify(top).exact() {
		t.Skip("the temporary folder's volume has no birth times")
	}
	return fixture{t, In(t.TempDir()), top}
}

func (d fixture) path(name string) string { return filepath.Join(d.top, name) }

func (d fixture) mkdir(name string) { check(d.T, os.MkdirAll(d.path(name), 0o755)) }

func (d fixture) mv(from, to string) { check(d.T, os.Rename(d.path(from), d.path(to))) }

// use makes a project with a mode, and with rules, an approval and a disk that bear its name.
func (d fixture) use(name string, mode netpolicy.Mode) {
	d.mkdir(name)
	label, dir := filepath.Base(name), d.store.Dir(d.path(name))
	rules, rulesErr := netpolicy.ParseRules([]string{label + ".allowed.test", label + ".denied.test"})
	_, err := d.store.Update(d.path(name), func(r *Record) { r.Driver = "qemu" })
	check(d.T, rulesErr, err, config.UpdateSettings(dir, func(s *config.Settings) error {
		*s = config.Settings{Mode: mode, Allow: rules[:1], Deny: rules[1:]}
		return nil
	}), os.WriteFile(filepath.Join(dir, "trust.json"), []byte(label), 0o600), os.WriteFile(filepath.Join(dir, diskFile), []byte(label), 0o600))
}

// has checks what a command in the folder would find.
func (d fixture) has(name, want string) {
	d.Helper()
	check(d.T, d.store.Follow(d.path(name), func(_ string, then func() error) error { return then() }))
	dir := d.store.Dir(d.path(name))
	cfg, err := config.Load(config.Sources{FendHome: d.store.home, StateDir: dir})
	check(d.T, err)
	got := []string{cfg.Network.Mode.String()}
	for _, rule := range append(cfg.Network.Allow, cfg.Network.Deny...) {
		got = append(got, strings.TrimSuffix(rule.String(), ".test"))
	}
	for _, file := range []string{"trust.json", diskFile} {
		if content, err := os.ReadFile(filepath.Join(dir, file)); err == nil {
			got = append(got, fmt.Sprintf("%s.%s", content, strings.Split(file, ".")[0]))
		}
	}
	if strings.Join(got, " ") != want {
		d.Errorf("%s has %q, want %q", name, strings.Join(got, " "), want)
	}
}

func (d fixture) reclaim() {
	for _, record := range d.store.List() {
		check(d.T, d.store.Reclaim(record.Project))
	}
}

// fakeBirths changes what the volume reports until the test ends.
func (d fixture) fakeBirths(change func(path string, inode uint64, birth time.Time) (uint64, time.Time)) {
	birthOf = func(path string) (uint64, time.Time, error) {
		inode, birth, err := statBirth(path)
		inode, birth = change(path, inode, birth)
		return inode, birth, err
	}
	d.Cleanup(func() { birthOf = statBirth })
}

func TestStateFollowsItsFolder(t *testing.T) {
	const allOfA, restrictionsOfA = "deny a.allowed a.denied a.trust a.disk", "deny a.denied"
	for name, test := range map[string]func(d fixture){
		"renamed": func(d fixture) {
			d.mv("code/a", "code/b")
			d.reclaim()
			if _, known := d.store.Find(d.path("code/b")); !known {
				d.Error("a folder with no manifest would stop being a project")
			}
			d.has("code/b", allOfA)
			d.reclaim()
			d.mkdir("code/a")
			d.has("code/a", restrictionsOfA)
			d.has("code/b", allOfA)
		},
		"parent renamed, with a symlink in its place": func(d fixture) {
			d.mv("code", "work")
			d.reclaim()
			check(d.T, os.Symlink("work", d.path("code")))
			d.has("work/a", allOfA)
		},
		"moved far, and reclaimed before its next command": func(d fixture) {
			d.mv("code/a", "a")
			d.reclaim()
			d.reclaim()
			d.has("a", allOfA)
		},
		"moved far, and missed for a week": func(d fixture) {
			d.mv("code/a", "a")
			d.reclaim()
			reclaimAWeekLater(d.T, d.store, d.path("code/a"))
			d.has("a", "deny a.allowed a.denied a.trust")
		},
		"renamed, and unused for long": func(d fixture) {
			d.mv("code/a", "code/b")
			age(d.T, d.store, d.path("code/a"), MaxUnused)
			d.reclaim()
			d.has("code/b", allOfA)
		},
		"moved far, and unused for long": func(d fixture) {
			d.mv("code/a", "a")
			age(d.T, d.store, d.path("code/a"), MaxUnused)
			d.reclaim()
			reclaimAWeekLater(d.T, d.store, d.path("code/a"))
			d.has("a", restrictionsOfA)
		},
		"moved, loosened and moved back": func(d fixture) {
			d.mv("code/a", "b")
			d.has("b", allOfA)
			d.use("b", netpolicy.ModeLog)
			d.mv("b", "code/a")
			d.has("code/a", "log b.allowed b.denied b.trust b.disk")
			d.mkdir("b")
			d.has("b", "ask b.denied")
		},
		"swapped": func(d fixture) {
			d.use("code/b", netpolicy.ModeLog)
			d.mv("code/a", "x")
			d.mv("code/b", "code/a")
			d.mv("x", "code/b")
			d.has("code/a", "deny b.allowed b.denied a.denied b.trust b.disk")
			d.has("code/b", "deny a.allowed a.denied b.denied a.trust a.disk")
		},
		"another folder takes its path first": func(d fixture) {
			d.mv("code/a", "code/old")
			d.mkdir("code/a")
			d.has("code/a", restrictionsOfA)
			d.reclaim()
			d.has("code/old", allOfA)
			if list := d.store.List(); len(list) != 2 {
				d.Errorf("state is left over: %+v", list)
			}
		},
		"cloned again, with the same inode": func(d fixture) {
			d.fakeBirths(func(_ string, inode uint64, birth time.Time) (uint64, time.Time) {
				return inode, birth.Add(time.Second)
			})
			d.has("code/a", restrictionsOfA)
			d.mv("code/a", "b")
			d.has("b", restrictionsOfA)
		},
		"its birth time set back": func(d fixture) {
			d.fakeBirths(func(_ string, inode uint64, birth time.Time) (uint64, time.Time) { return inode, birth.Add(-time.Hour) })
			d.has("code/a", allOfA)
			d.mv("code/a", "b")
			d.has("b", allOfA)
		},
		"copied": func(d fixture) {
			check(d.T, os.CopyFS(d.path("copy"), os.DirFS(d.path("code/a"))))
			d.has("copy", "ask")
			d.has("code/a", allOfA)
		},
		"also seen through a snapshot": func(d fixture) {
			d.mkdir("snapshot")
			inode, birth, _ := statBirth(d.path("code/a"))
			d.fakeBirths(func(string, uint64, time.Time) (uint64, time.Time) { return inode, birth })
			d.has("snapshot", restrictionsOfA)
			d.has("code/a", allOfA)
		},
		"another device number": func(d fixture) {
			_, err := d.store.Update(d.path("code/a"), func(r *Record) { r.Volume = "before the reboot" })
			check(d.T, err)
			d.has("code/a", allOfA)
			d.mv("code/a", "b")
			d.has("b", allOfA)
		},
		"no birth time": func(d fixture) {
			d.fakeBirths(func(_ string, inode uint64, _ time.Time) (uint64, time.Time) { return inode, time.Time{} })
			d.use("b", netpolicy.ModeOff)
			d.has("b", "off b.allowed b.denied b.trust b.disk")
			d.mv("b", "c")
			d.has("c", "off b.denied")
			d.reclaim()
			d.mkdir("b")
			d.has("b", "off b.denied")
		},
		"a mode that is looser than the user's stays behind nowhere": func(d fixture) {
			check(d.T, os.WriteFile(filepath.Join(d.store.home, "config.toml"), []byte("[network]\nmode = 'off'"), 0o600))
			d.mv("code/a", "b")
			d.has("b", allOfA)
			d.mkdir("code/a")
			d.has("code/a", "off a.denied")
		},
		"a sandbox is still running at the old path": func(d fixture) {
			d.mv("code/a", "b")
			busy := errors.New("busy")
			if err := d.store.Follow(d.path("b"), func(string, func() error) error { return busy }); !errors.Is(err, busy) {
				d.Errorf("got %v", err)
			}
			d.has("b", allOfA)
		},
		"a released record, used before the move": func(d fixture) {
			d.forgetFolder("code/a")
			d.has("code/a", allOfA)
			d.mv("code/a", "b")
			d.has("b", allOfA)
		},
		"a released record, not used before the move": func(d fixture) {
			d.forgetFolder("code/a")
			d.reclaim()
			d.mv("code/a", "b")
			d.has("b", allOfA)
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := newFixture(t)
			d.use("code/a", netpolicy.ModeDeny)
			test(d)
		})
	}
}

// forgetFolder writes the record as fend 0.2.0 did.
func (d fixture) forgetFolder(name string) {
	volume, err := volumeOf(d.path(name))
	record := fmt.Appendf(nil, `{"format": 1, "project": %q, "volume": %q, "driver": "qemu"}`, d.path(name), volume)
	check(d.T, err, os.RemoveAll(filepath.Join(d.store.home, "folders")), os.WriteFile(filepath.Join(d.store.Dir(d.path(name)), recordFile), record, 0o600))
}

func BenchmarkFollowWhereNothingMoved(b *testing.B) {
	s, root := In(b.TempDir()), b.TempDir()
	if _, err := s.Update(root, nil); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if err := s.Follow(root, nil); err != nil {
			b.Fatal(err)
		}
	}
}

func TestChangesFollowTheFolderAndOutlastItsDisk(t *testing.T) {
	d := newFixture(t)
	d.use("shop", netpolicy.ModeOff)
	held := func(name string) string {
		return filepath.Join(d.store.Dir(d.path(name)), changesFolder, "k3f9", "held")
	}
	check(t, os.MkdirAll(filepath.Dir(held("shop")), 0o700), os.WriteFile(held("shop"), nil, 0o400))
	expectHeld := func(name string, want bool) {
		t.Helper()
		if _, err := os.Stat(held(name)); (err == nil) != want {
			t.Fatalf("the changes of %s: %v", name, err)
		}
	}
	d.mv("shop", "store")
	d.has("store", "off shop.allowed shop.denied shop.trust shop.disk")
	expectHeld("shop", false)
	expectHeld("store", true)

	for _, want := range []bool{true, false} {
		if removed, err := d.store.Clean(d.path("store")); removed != want || err != nil {
			t.Fatalf("Clean = %v, %v", removed, err)
		}
	}
	d.has("store", "ask")
	d.reclaim()
	expectHeld("store", true)

	check(t, os.Remove(d.path("store")))
	_, err := d.store.Clean(d.path("store"))
	check(t, err)
	expectHeld("store", false)
}
