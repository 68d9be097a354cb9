package history

import (
	"path"

	"github.com/fend-dev/fend/api/guest/control"
)

const (
	maxAheadAtOnce = 256
	// maxAheadNames is how much of a folder is listed.
	maxAheadNames = 4096
)

// aheadFolder has the names in a folder that have not yet been looked at.
type aheadFolder struct {
	name  Name
	names []string
}

// saveAhead saves small files that the command has not changed yet, and returns
// their states. Those that it leaves alone are dropped when it ends. They take at
// most a sixteenth of the limit.
func (c *Recording) saveAhead(folder Name, count int) (saved []*control.FileState) {
	_ = c.store.at(Name(path.Join(string(folder), "any")), func(in spot) error {
		if c.ahead.name != folder {
			dir, err := in.dir.Open(".")
			if err != nil {
				return err
			}
			defer dir.Close()
			c.ahead.name = folder
			c.ahead.names, _ = dir.Readdirnames(maxAheadNames)
		}
		for ; len(c.ahead.names) > 0 && len(saved) < count && c.saved < maxEntries/2; c.ahead.names = c.ahead.names[1:] {
			at, name := spot{in.dir, c.ahead.names[0]}, Name(path.Join(string(folder), c.ahead.names[0]))
			if c.record.landed[name] != nil || !name.valid() || at.base[0] == '.' {
				continue
			}
			now, err := at.version()
			if err != nil || !now.IsRegular() || now.Size > maxPacked || c.aheadSize+now.Size > c.store.Limit/16 || c.savedSize+now.Size > c.store.Limit {
				continue
			}
			if now.Stored, err = c.record.keepFile(at, now); err != nil {
				return err
			}
			c.saved, c.savedSize, c.aheadSize = c.saved+weight(name), c.savedSize+now.Size, c.aheadSize+now.Size
			c.record.put(&Entry{Path: name, State: Applied, Before: now, After: Version{Stamp: now.Stamp}})
			saved = append(saved, &control.FileState{Path: []byte(name), Mode: now.Mode, Size: now.Size, Modified: now.Modified})
		}
		return nil
	}) // the command then waits for each file
	// A state must not be acted on before it is in the journal.
	if c.record.commit() != nil {
		return nil
	}
	return saved
}
