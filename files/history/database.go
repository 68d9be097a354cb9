package history

import (
	"errors"
	"os"
	"strings"

	"github.com/fend-dev/fend/files/locks"
)

// companions are the files that SQLite keeps beside a database. One without the other is corrupt.
var companions = []string{"-wal", "-shm", "-journal"}

var (
	errInUse     = errors.New("a program has it open as a database")
	errCompanion = errors.New("another file of the same database has changed since")
)

func databaseOf(name Name) Name {
	for _, suffix := range companions {
		if database, ok := strings.CutSuffix(string(name), suffix); ok {
			return Name(database)
		}
	}
	return name
}

// withoutDatabases gives an error to the steps that would damage a database, and returns
// the others. A program that has one open would go on writing to the replaced file.
func (w *writer) withoutDatabases(steps []*step) (safe []*step) {
	// latest has the step that comes first for each path, and so must find the file as it expects.
	latest := map[Name]*step{}
	for _, s := range steps {
		if other := latest[s.entry.Path]; s.entry.From == "" && (other == nil || other.entry.N < s.entry.N) {
			latest[s.entry.Path] = s
		}
	}
	for _, s := range steps {
		if s.entry.From == "" && (s.from.IsRegular() || s.to.IsRegular()) {
			s.err = w.checkDatabase(databaseOf(s.entry.Path), s.entry.Path, latest)
		}
		if s.err == nil {
			safe = append(safe, s)
		}
	}
	return safe
}

func (w *writer) checkDatabase(database, own Name, steps map[Name]*step) error {
	err := w.tree.at(database, func(at spot) error {
		if now, _ := at.version(); now.IsRegular() {
			if file, err := at.open(now.Stamp, os.O_RDONLY); err == nil {
				defer file.Close()
				if locks.InUse(file) {
					return errInUse
				}
			}
		}
		for _, suffix := range append([]string{""}, companions...) {
			name, member := database+Name(suffix), spot{at.dir, at.base + suffix}
			if s := steps[name]; s != nil && name != own && s.from.IsRegular() {
				if _, err := w.check(member, s); err != nil && !errors.Is(err, errDone) {
					return errCompanion
				}
			} else if now, _ := member.version(); name != own && suffix != "" && suffix != "-shm" && now.IsRegular() && now.Size > 0 {
				return errCompanion
			}
		}
		return nil
	})
	if errors.Is(err, errInUse) || errors.Is(err, errCompanion) {
		return err
	}
	return nil // the step itself meets any other trouble
}
