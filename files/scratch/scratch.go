// Package scratch gives a command outside any project an empty workspace, and
// afterwards brings what it made to the caller's folder. Start with [Store.Open].
// Whatever is not moved there is kept for [KeptFor].
package scratch

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/fend-dev/fend/internal/removal"
)

// KeptFor is how long what was not moved stays in the store.
const KeptFor = 7 * 24 * time.Hour

// keptLayout is the time format that starts a kept folder's name, from which its age is read.
const keptLayout = "20060102-150405"

// A Store is the scratch workspaces of one FEND_HOME.
type Store struct {
	live, kept string
	// reset stops the sandbox of a workspace, and deletes its state.
	reset func(root string) error

	mu sync.Mutex
	// open holds the workspaces in use, by their roots.
	open map[string]*Workspace
}

// A Workspace is the temporary project folder of one command.
type Workspace struct {
	// Root is shared with the sandbox, and Dest is the caller's folder.
	Root, Dest string
}

// NewStore returns the store in home. reset must end the sandbox whose project
// is root, and delete all its state.
func NewStore(home string, reset func(root string) error) *Store {
	if resolved, err := filepath.EvalSymlinks(home); err == nil {
		home = resolved
	}
	dir := filepath.Join(home, "scratch")
	return &Store{live: filepath.Join(dir, "live"), kept: filepath.Join(dir, "kept"), reset: reset, open: map[string]*Workspace{}}
}

// Open returns an empty workspace that nothing else uses until [Store.Close].
func (s *Store) Open(dest string) (*Workspace, error) {
	w := &Workspace{Dest: dest}
	for n := 1; !s.claim(w, filepath.Join(s.live, strconv.Itoa(n), "scratch")); {
		n++
	}
	// A helper that was killed may have left files and state in this place.
	_, err := s.keepAndReset(w.Root)
	if err == nil {
		err = os.MkdirAll(w.Root, 0o700)
	}
	if err != nil {
		s.release(w)
		return nil, err
	}
	return w, nil
}

func (s *Store) claim(w *Workspace, root string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[root] != nil {
		return false
	}
	w.Root, s.open[root] = root, w
	return true
}

func (s *Store) release(w *Workspace) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, w.Root)
}

// Name returns what a log calls the project at root: for a workspace, the folder it stands in for.
func (s *Store) Name(root string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if w := s.open[root]; w != nil {
		return w.Dest + " (scratch)"
	}
	return root
}

// Close ends the workspace's sandbox, so that nothing can change its files any
// more, and returns them. The result is nil if there are none.
func (s *Store) Close(w *Workspace) (*Kept, error) {
	defer s.release(w)
	return s.keepAndReset(w.Root)
}

func (s *Store) keepAndReset(root string) (*Kept, error) {
	if err := s.reset(root); err != nil {
		return nil, err
	}
	defer os.Remove(filepath.Dir(root)) //nolint:errcheck // it is empty, or is tried again
	if err := os.Remove(root); err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	kept := s.Kept(time.Now().UTC().Format(keptLayout) + "-" + strings.ToLower(rand.Text()[:4]))
	// The command may have removed the user's permissions from the folder.
	if err := errors.Join(os.Chmod(root, 0o700), os.MkdirAll(s.kept, 0o700)); err != nil {
		return nil, err
	}
	return kept, os.Rename(root, kept.Dir)
}

// Kept returns the files that are kept under id.
func (s *Store) Kept(id string) *Kept {
	if _, ok := keptSince(id); !ok || id != filepath.Base(id) {
		return nil
	}
	return &Kept{ID: id, Dir: filepath.Join(s.kept, id)}
}

func keptSince(id string) (time.Time, bool) {
	since, err := time.Parse(keptLayout, id[:min(len(id), len(keptLayout))])
	return since, err == nil
}

// Reclaim keeps what a killed helper left in its workspaces, and deletes what
// has been kept for longer than [KeptFor] at the time now.
func (s *Store) Reclaim(now time.Time) error {
	var errs []error
	places, _ := os.ReadDir(s.live)
	for _, place := range places {
		if w := new(Workspace); s.claim(w, filepath.Join(s.live, place.Name(), "scratch")) {
			_, err := s.Close(w)
			errs = append(errs, err)
		}
	}
	kept, _ := os.ReadDir(s.kept)
	for _, entry := range kept {
		if since, ok := keptSince(entry.Name()); ok && now.Sub(since) > KeptFor {
			errs = append(errs, removal.Tree(filepath.Join(s.kept, entry.Name())))
		}
	}
	return errors.Join(errs...)
}
