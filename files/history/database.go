package history

import (
	"errors"
	"os"
	"strings"

	"github.com/fend-dev/fend/files/locks"
)

// sidecarSuffixes name the files that SQLite keeps beside a database. Restoring the database
// without them, or the reverse, corrupts it.
var sidecarSuffixes = []string{"-wal", "-shm", "-journal"}

var (
	errInUse   = errors.New("a program has it open as a database")
	errSidecar = errors.New("another file of the same database has changed since")
)

func databaseOf(name Name) Name {
	for _, suffix := range sidecarSuffixes {
		if database, ok := strings.CutSuffix(string(name), suffix); ok {
			return Name(database)
		}
	}
	return name
}

// withoutDatabases gives an error to the steps that would damage a database, and returns
// the others. A program that has one open would go on writing to the replaced file.
func (w *writer) withoutDatabases(steps []*step) (safe []*step) {
	// latest has the newest step for each path. It runs first, so it is the one that must
	// match the file.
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
	err := w.tree.at(database, func(at dirEntry) error {
		if now, _ := at.version(); now.IsRegular() {
			if file, err := at.open(now.Stamp, os.O_RDONLY); err == nil {
				defer file.Close()
				if locks.InUse(file) {
					return errInUse
				}
			}
		}
		for _, suffix := range append([]string{""}, sidecarSuffixes...) {
			name, member := database+Name(suffix), dirEntry{at.dir, at.base + suffix}
			if s := steps[name]; s != nil && name != own && s.from.IsRegular() {
				if _, err := w.check(member, s); err != nil && !errors.Is(err, errDone) {
					return errSidecar
				}
			} else if now, _ := member.version(); name != own && suffix != "" && suffix != "-shm" && now.IsRegular() && now.Size > 0 {
				return errSidecar
			}
		}
		return nil
	})
	if errors.Is(err, errInUse) || errors.Is(err, errSidecar) {
		return err
	}
	return nil // the step reports any other error when it runs
}
