package state

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A folderID identifies a folder under any path. An exact one is made of the
// inode number and the birth time, so no other folder ever has it. It leaves out
// the device number, which can change at a reboot.
type folderID string

// inexact starts the ID of a folder that has no birth time. That is made of the
// volume and the inode number, which a later folder may be given again.
const inexact = "inode-"

func (id folderID) exact() bool { return id != "" && !strings.HasPrefix(string(id), inexact) }

// backdated reports whether the folder at record's path has only had its birth
// time set back. A Mac does that when a folder is given an earlier modification
// time, as by tar or rsync. A new folder on a reused inode is born later.
func backdated(record Record, now folderID) bool {
	var inodes, births [2]uint64
	for i, id := range []folderID{record.Folder, now} {
		if _, err := fmt.Sscanf(string(id), "%x-%x", &inodes[i], &births[i]); err != nil {
			return false
		}
	}
	volume, _ := volumeOf(record.Project)
	return inodes[0] == inodes[1] && births[1] < births[0] && volume == record.Volume
}

// birthOf is a variable so that tests can stand in for other file systems.
var birthOf = statBirth

// identify returns "" if there is no folder at path.
func identify(path string) folderID {
	inode, birth, err := birthOf(path)
	if err != nil {
		return ""
	}
	if birth.After(time.Unix(0, 0)) {
		return folderID(fmt.Sprintf("%x-%x", inode, birth.UnixNano()))
	}
	volume, _ := volumeOf(path)
	return folderID(fmt.Sprintf("%s%x-%s", inexact, inode, volume))
}

// indexEntry is a symlink to the folder's state, so that finding it takes no scan.
func (s Store) indexEntry(id folderID) string {
	return filepath.Join(s.home, "folders", filepath.Base(string(id)))
}

// owner returns the record that holds the state of the folder id.
func (s Store) owner(id folderID) (Record, error) {
	if id == "" {
		return Record{}, fs.ErrNotExist
	}
	record, err := read(s.indexEntry(id))
	if err == nil && (record.Folder != id || record.Left) {
		return Record{}, fs.ErrNotExist
	}
	return record, err
}

// index lists a record, unless another already holds the state of its folder.
func (s Store) index(record Record) error {
	if record.Folder == "" || record.Left {
		return nil
	}
	if _, err := s.owner(record.Folder); !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return s.link(record)
}

func (s Store) link(record Record) error {
	entry := s.indexEntry(record.Folder)
	// The link is replaced in one step, so that a crash never leaves the folder unlisted.
	if err := errors.Join(os.MkdirAll(filepath.Dir(entry), 0o700), os.RemoveAll(entry+newSuffix)); err != nil {
		return err
	}
	if err := os.Symlink(filepath.Join("..", "state", filepath.Base(s.Dir(record.Project))), entry+newSuffix); err != nil {
		return err
	}
	return os.Rename(entry+newSuffix, entry)
}

func (s Store) unindex(record Record) error {
	if record.Folder == "" {
		return nil
	}
	entry := s.indexEntry(record.Folder)
	if target, _ := os.Readlink(entry); filepath.Base(target) != filepath.Base(s.Dir(record.Project)) {
		return nil
	}
	return os.Remove(entry)
}
