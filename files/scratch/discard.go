package scratch

import "github.com/fend-dev/fend/internal/removal"

// Discard is [Store.Close] for a workspace whose files nobody wants.
func (s *Store) Discard(w *Workspace) error {
	kept, err := s.Close(w)
	if kept == nil || err != nil {
		return err
	}
	return removal.Tree(kept.Dir)
}
