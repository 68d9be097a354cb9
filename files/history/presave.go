package history

import (
	"path"

	"github.com/fend-dev/fend/api/guest/control"
)

const (
	maxPresaveBatch = 256
	// maxPresaveNames is how much of a folder is listed.
	maxPresaveNames = 4096
)

// presaveFolder has the names in a folder that have not yet been looked at.
type presaveFolder struct {
	name  Name
	names []string
}

// presave saves up to count small files of a folder before the command changes them, so that
// the guest need not wait for the host on each one. It returns their states. Files that the
// command never changes are dropped when it ends. Presaved files take at most a sixteenth of
// the limit.
func (c *Recording) presave(folder Name, count int) (saved []*control.FileState) {
	_ = c.store.at(Name(path.Join(string(folder), "any")), func(in dirEntry) error {
		if c.presaving.name != folder {
			dir, err := in.dir.Open(".")
			if err != nil {
				return err
			}
			defer dir.Close()
			c.presaving.name = folder
			c.presaving.names, _ = dir.Readdirnames(maxPresaveNames)
		}
		for ; len(c.presaving.names) > 0 && len(saved) < count && c.saved < maxEntries/2; c.presaving.names = c.presaving.names[1:] {
			at, name := dirEntry{in.dir, c.presaving.names[0]}, Name(path.Join(string(folder), c.presaving.names[0]))
			if c.record.applied[name] != nil || !name.valid() || at.base[0] == '.' {
				continue
			}
			now, err := at.version()
			if err != nil || !now.IsRegular() || now.Size > maxPacked || c.presavedSize+now.Size > c.store.Limit/16 || c.savedSize+now.Size > c.store.Limit {
				continue
			}
			if now.Stored, err = c.record.storeFile(at, now); err != nil {
				return err
			}
			c.saved, c.savedSize, c.presavedSize = c.saved+weight(name), c.savedSize+now.Size, c.presavedSize+now.Size
			c.record.put(c.store.newEntry(name, now))
			saved = append(saved, &control.FileState{Path: []byte(name), Mode: now.Mode, Size: now.Size, Modified: now.Modified})
		}
		return nil
	}) // on failure, the guest asks for each file when it changes it
	// The guest may overwrite these files at once, so they must be in the journal first.
	if c.record.commit() != nil {
		return nil
	}
	return saved
}
