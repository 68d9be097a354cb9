package state

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fend-dev/fend/ecosystem/installed"
	"github.com/fend-dev/fend/internal/atomicfile"
	"github.com/fend-dev/fend/internal/hint"
)

const (
	installPrefix, installSuffix = "install-", ".json"
	installFormat                = 1
)

// An Install is on record from before it starts until it has ended by itself,
// or until what it left has been removed.
type Install struct {
	Format int `json:"format"`
	// ID is its command's.
	ID   string `json:"-"`
	Line string `json:"line"`
	installed.CutOff
	// Partial says that it is known to have changed packages.
	Partial bool `json:"partial,omitempty"`
	// Blocked says that it was the audit that ended it.
	Blocked bool `json:"blocked,omitempty"`
}

func (s Store) installFile(root, id string) string {
	return filepath.Join(s.Dir(root), installPrefix+id+installSuffix)
}

// SaveInstall returns once the record would survive a loss of power.
func (s Store) SaveInstall(root string, install Install) error {
	install.Format = installFormat
	content, err := json.Marshal(install)
	if err == nil {
		err = atomicfile.Write(s.installFile(root, install.ID), content)
	}
	if err != nil {
		return err
	}
	dir, err := os.Open(s.Dir(root))
	if err != nil {
		return err
	}
	defer dir.Close()
	_ = dir.Sync() // some file systems cannot sync a folder
	return nil
}

// ForgetInstall deletes a record, if it is there.
func (s Store) ForgetInstall(root, id string) error { return os.RemoveAll(s.installFile(root, id)) }

// Installs returns the project's records.
func (s Store) Installs(root string) (installs []Install, _ error) {
	entries, _ := os.ReadDir(s.Dir(root))
	for _, entry := range entries {
		id, ok := strings.CutPrefix(entry.Name(), installPrefix)
		if id, whole := strings.CutSuffix(id, installSuffix); ok && whole {
			content, err := os.ReadFile(s.installFile(root, id))
			if os.IsNotExist(err) {
				continue // it has just ended
			}
			install := Install{ID: id}
			if err == nil {
				err = json.Unmarshal(content, &install)
			}
			if install.Format > installFormat {
				return nil, hint.Wrap(fmt.Errorf("%s has format %d: %w", s.installFile(root, id), install.Format, errNewer), "upgrade fend")
			} else if err != nil {
				return nil, hint.Wrap(fmt.Errorf("read %s: %w", s.installFile(root, id), err), "delete that file, and the project's node_modules")
			}
			installs = append(installs, install)
		}
	}
	return installs, nil
}

// MergeInstalls makes one record of the cut-off installs of each target, so that
// they cannot pile up. One whose end went unrecorded counts as ending now.
func (s Store) MergeInstalls(root string, installs []Install) (merged []Install, _ error) {
	for _, next := range installs {
		if next.End.IsZero() {
			next.End = time.Now()
		}
		i := slices.IndexFunc(merged, func(m Install) bool { return m.Target == next.Target })
		if i < 0 {
			merged = append(merged, next)
			continue
		}
		both := &merged[i]
		if next.Start.Before(both.Start) {
			both.Start = next.Start
		}
		if next.End.After(both.End) {
			both.End, both.Line, both.Blocked = next.End, next.Line, next.Blocked
		}
		if both.Partial = both.Partial || next.Partial; both.Dir != next.Dir {
			both.Dir = ""
		}
		if err := s.SaveInstall(root, *both); err != nil {
			return nil, err
		}
		if err := s.ForgetInstall(root, next.ID); err != nil {
			return nil, err
		}
	}
	return merged, nil
}
