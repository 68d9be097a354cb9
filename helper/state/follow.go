package state

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"time"

	"github.com/fend-dev/fend/config"
	"github.com/fend-dev/fend/internal/removal"
	"github.com/fend-dev/fend/project"
)

// A StopFunc stops the sandbox at root, and runs whileStopped before another can start there.
type StopFunc func(root string, whileStopped func() error) error

// following serializes moves. It is locked before a sandbox is stopped, never after.
var following sync.Mutex

// Find returns the record of the path root, or else that of the folder which has moved there.
func (s Store) Find(root string) (Record, bool) {
	if s.Known(root) {
		record, _ := read(s.Dir(root))
		return record, true
	}
	id := identify(root)
	record, err := s.owner(id)
	return record, err == nil && id.exact()
}

// Follow makes the state of the path root that of the folder which is there now.
// State belongs to a folder and moves with it. Only restrictions also stay with
// a path, and apply to whichever folder comes there next.
//
// Where nothing has moved, it reads one record and takes no lock.
func (s Store) Follow(root string, stop StopFunc) error {
	id := identify(root)
	if id == "" || s.inPlace(root, id) {
		return nil
	}
	following.Lock()
	defer following.Unlock()
	if s.inPlace(root, id) {
		return nil
	}
	here, _ := read(s.Dir(root))
	from, err := s.owner(id)
	if errors.Is(err, errNewer) {
		return err
	}
	elsewhere := err == nil && from.Project != root
	// A bind mount or a snapshot shows the same ID under a second path.
	moved := elsewhere && id.exact() && !isAt(from.Project, id)

	replaced := here.Folder != "" && (id.exact() || here.Folder.exact()) && !backdated(here, id)
	if here.Project != "" && !here.Left && (moved || replaced) {
		if err := whileStopped(stop, root, func() error { return s.park(root) }); err != nil {
			return err
		}
	}
	if moved {
		return whileStopped(stop, from.Project, func() error { return s.move(from.Project, Record{Project: root, Folder: id}) })
	}
	updating.Lock()
	defer updating.Unlock()
	if elsewhere {
		// This may be a different folder with the same ID, so it gets only the restrictions.
		restrictions, err := config.Restrictions(s.home, s.Dir(from.Project))
		if err == nil {
			err = config.CopySettings(s.Dir(root), s.Dir(root), restrictions)
		}
		if err != nil {
			return err
		}
	}
	return s.adopt(root, id)
}

// inPlace reports whether the state at root is already right for the folder id.
func (s Store) inPlace(root string, id folderID) bool {
	here, err := read(s.Dir(root))
	if errors.Is(err, fs.ErrNotExist) {
		_, err = s.owner(id)
		return errors.Is(err, fs.ErrNotExist)
	}
	// A record that cannot be read is refused by whatever uses it.
	return err != nil || here.Folder == id && !here.Left
}

func isAt(path string, id folderID) bool {
	// A symlink that was left at the old path does not count.
	canonical, err := project.Canonical(path)
	return err == nil && canonical == path && identify(path) == id
}

func whileStopped(stop StopFunc, root string, change func() error) error {
	return stop(root, func() error {
		updating.Lock()
		defer updating.Unlock()
		return change()
	})
}

// adopt gives whatever state the path root has to the folder id.
func (s Store) adopt(root string, id folderID) error {
	record, _ := read(s.Dir(root))
	if err := s.unindex(record); err != nil {
		return err
	}
	record.Project, record.Folder, record.Left, record.Used = root, id, false, time.Now()
	record.Volume, _ = volumeOf(root)
	if err := s.write(record); err != nil || id.exact() {
		return err
	}
	return s.link(record) // A reused inode number now refers to this folder.
}

func parkedSuffix(id folderID) string {
	return fmt.Sprintf(" (replaced folder %s)", cmp.Or(id, "with no ID"))
}

// park sets aside the state of a folder whose path another folder has taken, in case the first turns
// up elsewhere. The state gets a label in place of a path, and is listed, revoked, cleaned and
// reclaimed like any other.
func (s Store) park(root string) error {
	record, err := read(s.Dir(root))
	if err != nil {
		return err
	}
	if owner, err := s.owner(record.Folder); err == nil && owner.Project != root {
		return s.leave(record) // The folder already has state under another path.
	}
	return s.move(root, Record{Project: root + parkedSuffix(record.Folder), Folder: record.Folder, Parked: true})
}

// move moves the state of the path from to the project that to describes. The records change last, so that
// the next call can finish a move that was interrupted.
func (s Store) move(from string, to Record) error {
	source, target := s.Dir(from), s.Dir(to.Project)
	old, err := read(source)
	if err != nil {
		return err
	}
	var inherited config.Settings
	// A folder that comes back has its own restrictions with it, as the user last set them.
	if there, _ := read(target); there.Folder != to.Folder {
		if inherited, err = config.Restrictions(s.home, target); err != nil {
			return err
		}
	}
	if err := errors.Join(os.MkdirAll(target, 0o700), config.CopySettings(source, target, inherited)); err != nil {
		return err
	}
	err = eachFolderFile(source, func(path string) error {
		destination := filepath.Join(target, filepath.Base(path))
		return errors.Join(removal.Tree(destination), os.Rename(path, destination))
	})
	if err != nil {
		return err
	}
	record := old
	record.Project, record.Parked, record.Used = to.Project, to.Parked, time.Now()
	if volume, err := volumeOf(to.Project); err == nil {
		record.Volume = volume
	}
	if record.Folder != "" {
		if err := s.link(record); err != nil {
			return err
		}
	}
	if err := s.write(record); err != nil {
		return err
	}
	return s.leave(old)
}

// leave keeps only the restrictions at a path whose folder has moved.
func (s Store) leave(old Record) error {
	dir := s.Dir(old.Project)
	if err := s.keepRestrictions(dir); err != nil {
		return err
	}
	if _, err := os.Lstat(config.SettingsFile(dir)); err != nil || old.Parked {
		_, err = s.Remove(old.Project)
		return err
	}
	return s.write(Record{Project: old.Project, Volume: old.Volume, Folder: old.Folder, Left: true, Used: old.Used})
}

// keepRestrictions deletes all else from a state folder, except its record.
func (s Store) keepRestrictions(dir string) error {
	restrictions, err := config.Restrictions(s.home, dir)
	if err != nil {
		return err
	}
	return errors.Join(config.CopySettings("", dir, restrictions), eachFolderFile(dir, removal.Tree))
}

// eachFolderFile visits what belongs to the project's folder alone: all but the
// record and the settings. So a new kind of approval needs no change here.
func eachFolderFile(dir string, visit func(path string) error) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if path := filepath.Join(dir, entry.Name()); err == nil && entry.Name() != recordFile && path != config.SettingsFile(dir) {
			err = visit(path)
		}
	}
	return err
}

// Inherit gives a new project the restrictions of a folder above it that was a
// project only by being empty. A command there can make a project below, by
// writing a manifest, and must not get rid of its rules that way.
func (s Store) Inherit(root string) error {
	if s.Known(root) {
		return nil
	}
	for dir := root; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		if record, _ := read(s.Dir(dir)); !record.WasEmpty {
			continue
		}
		restrictions, err := config.Restrictions(s.home, s.Dir(dir))
		if err == nil && !reflect.ValueOf(restrictions).IsZero() {
			err = errors.Join(os.MkdirAll(s.Dir(root), 0o700), config.CopySettings(s.Dir(root), s.Dir(root), restrictions))
			if err == nil {
				_, err = s.Update(root, func(r *Record) { r.WasEmpty = project.IsEmpty(root) })
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
