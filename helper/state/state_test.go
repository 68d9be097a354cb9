package state

import (
	"errors"
	"os"
	"path/filepath"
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

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// newState returns a project that has a record, and a file in its data folder.
func newState(t *testing.T) (s Store, root, note string) {
	t.Helper()
	s, root = In(t.TempDir()), filepath.Join(t.TempDir(), "code", "app")
	check(t, os.MkdirAll(root, 0o755))
	_, err := s.Update(root, nil)
	data, dataErr := s.DataFolder(root)
	note = filepath.Join(data, "note")
	check(t, err, dataErr, os.WriteFile(note, nil, 0o644))
	return s, root, note
}

func age(t *testing.T, s Store, root string, by time.Duration) {
	t.Helper()
	check(t, os.Chtimes(filepath.Join(s.Dir(root), recordFile), time.Time{}, time.Now().Add(-by)))
}

func TestUpdateKeepsTheRecordAndMarksItUsed(t *testing.T) {
	s, root, _ := newState(t)
	_, err := s.Update(root, func(r *Record) { r.Driver = "qemu" })
	age(t, s, root, MaxUnused)
	_, againErr := s.Update(root, nil)
	check(t, err, againErr)
	if list := s.List(); len(list) != 1 || list[0].Project != root || list[0].Driver != "qemu" || time.Since(list[0].Used) >= MaxUnused {
		t.Errorf("got %+v", list)
	}
	if !s.Known(root) || s.Known(filepath.Dir(root)) {
		t.Error("the wrong project is known")
	}
}

func TestDamagedRecordIsWrittenAgainAndItsDataKept(t *testing.T) {
	for _, content := range []string{"", `{"format": 1, "proj`, "{}", "[]"} {
		s, root, note := newState(t)
		check(t, os.WriteFile(filepath.Join(s.Dir(root), recordFile), []byte(content), 0o600))
		if _, err := s.Update(root, nil); err != nil || len(s.List()) != 1 || !exists(note) {
			t.Errorf("%q: %v, and the list is %v", content, err, s.List())
		}
	}
}

func TestNewerFormatIsRefusedUntouched(t *testing.T) {
	s, root, note := newState(t)
	const newer = `{"format": 2, "project": 7}`
	path := filepath.Join(s.Dir(root), recordFile)
	check(t, os.WriteFile(path, []byte(newer), 0o600), os.Remove(root))
	_, updateErr := s.Update(root, nil)
	_, removeErr := s.Remove(root)
	for _, err := range []error{updateErr, removeErr, s.Reclaim(root)} {
		if !errors.Is(err, errNewer) || hint.Of(err) == "" {
			t.Errorf("got %v", err)
		}
	}
	if content, _ := os.ReadFile(path); string(content) != newer || !exists(note) || len(s.List()) != 0 {
		t.Error("the state was touched, or is listed")
	}
}

// reclaimAWeekLater does nothing unless the project's folder has been found to be gone.
func reclaimAWeekLater(t *testing.T, s Store, root string) {
	t.Helper()
	if record, err := read(s.Dir(root)); err == nil && record.MissingSince != 0 {
		record.MissingSince -= int64(MaxMissing / time.Second)
		check(t, s.write(record), s.Reclaim(root))
	}
}

func TestReclaim(t *testing.T) {
	const day = 24 * time.Hour
	for name, tc := range map[string]struct {
		deleted, otherVolume, settings bool
		unused                         time.Duration
		keepsData, keepsRecord         bool
	}{
		"in use":               {unused: 29 * day, keepsData: true, keepsRecord: true},
		"unused":               {unused: 400 * day, keepsData: true, keepsRecord: true},
		"unused with settings": {unused: 400 * day, settings: true, keepsData: true, keepsRecord: true},
		"gone":                 {deleted: true},
		"gone with settings":   {deleted: true, settings: true, keepsRecord: true},
		"unplugged":            {deleted: true, otherVolume: true, keepsData: true, keepsRecord: true},
		"unplugged for long":   {deleted: true, otherVolume: true, unused: 400 * day, keepsData: true, keepsRecord: true},
	} {
		s, root, note := newState(t)
		if tc.otherVolume {
			_, err := s.Update(root, func(r *Record) { r.Volume = "a drive" })
			check(t, err)
		}
		if tc.settings {
			check(t, os.WriteFile(filepath.Join(s.Dir(root), "settings.json"), []byte(`{"version": 1, "mode": "deny"}`), 0o600))
		}
		if tc.deleted {
			check(t, os.RemoveAll(filepath.Dir(root)))
		}
		age(t, s, root, tc.unused)
		check(t, s.Reclaim(root))
		reclaimAWeekLater(t, s, root)
		if exists(note) != tc.keepsData || s.Known(root) != tc.keepsRecord {
			t.Errorf("%s: data kept is %v, and record kept is %v", name, exists(note), s.Known(root))
		}
	}
}

func TestAnIdleProjectIsReclaimedOnceGoneThoughItsVolumeWasRenumbered(t *testing.T) {
	s, root, note := newState(t)
	if !identify(root).exact() {
		t.Skip("this file system has no birth times")
	}
	_, err := s.Update(root, func(r *Record) { r.Volume = "before the reboot" })
	check(t, err, s.Reclaim(root), os.RemoveAll(root), s.Reclaim(root))
	reclaimAWeekLater(t, s, root)
	if exists(note) {
		t.Error("the deleted project's data is kept")
	}
}

func TestRemoveEntersLockedFoldersAndFollowsNoLink(t *testing.T) {
	s, root, note := newState(t)
	locked, outside := filepath.Join(filepath.Dir(note), "locked"), filepath.Join(root, "folder")
	check(t, os.Mkdir(outside, 0o500), os.MkdirAll(locked+"/inner", 0o700), os.Symlink(outside, locked+"/link"), os.Chmod(locked, 0))
	existed, err := s.Remove(root)
	info, statErr := os.Stat(outside)
	check(t, err, statErr)
	if !existed || exists(s.Dir(root)) || info.Mode().Perm() != 0o500 {
		t.Errorf("existed is %v, and the folder outside has mode %v", existed, info.Mode())
	}
	if existed, err := s.Remove(root); existed || err != nil {
		t.Errorf("the second time: %v, %v", existed, err)
	}
}

func TestDiskIsFormattedOnceAndOnlyGrows(t *testing.T) {
	s, root, _ := newState(t)
	const mb = 1 << 20
	for i, step := range []struct {
		ask, size         int64
		isNew, grown      bool
		bootEndsInFailure bool
	}{
		{ask: mb, size: mb, isNew: true, bootEndsInFailure: true},
		{ask: 2*mb + 1, size: 2 * mb, isNew: true},
		{ask: 2 * mb, size: 2 * mb},
		{ask: 4 * mb, size: 4 * mb, grown: true, bootEndsInFailure: true},
		{ask: mb, size: 4 * mb, grown: true},
		{ask: mb, size: 4 * mb},
	} {
		record, err := s.Update(root, nil)
		disk, diskErr := s.Disk(record, step.ask)
		content, readErr := os.ReadFile(disk.Path)
		check(t, err, diskErr, readErr)
		if disk.New != step.isNew || disk.Grown != step.grown || disk.Size != step.size || int64(len(content)) != step.size || disk.New != (content[0] == 0) {
			t.Errorf("step %d: got %+v, with %d bytes that start with %d", i, disk, len(content), content[0])
		}
		content[0] = 1
		check(t, os.WriteFile(disk.Path, content, 0o600))
		if !step.bootEndsInFailure {
			check(t, s.DiskReady(root, disk))
		}
	}
}
