package caller

import (
	"errors"
	"sync"

	"github.com/fend-dev/fend/api"
	"github.com/fend-dev/fend/internal/hint"
	"github.com/fend-dev/fend/internal/panics"
	"github.com/fend-dev/fend/project"
)

// EachProject calls act for the caller's project or for all, side by side, and
// returns those for which it did something.
func (r *Resolver) EachProject(from *api.Caller, all bool, act func(root string) (bool, error)) ([]string, error) {
	var roots []string
	if all {
		roots = r.Sandboxes.Projects()
	} else if c, err := r.Locate(from); errors.Is(err, project.ErrNone) {
		return nil, hint.Wrap(err, "go into a project, or add --all")
	} else if err != nil {
		return nil, err
	} else {
		roots = []string{c.Root}
	}
	acted, errs := make([]bool, len(roots)), make([]error, len(roots))
	var acts sync.WaitGroup
	for i, root := range roots {
		acts.Go(func() {
			defer panics.AsError(&errs[i])
			acted[i], errs[i] = act(root)
		})
	}
	acts.Wait()
	var done []string
	for i, root := range roots {
		if acted[i] {
			done = append(done, root)
		}
	}
	return done, errors.Join(errs...)
}

// StopMoved stops the sandboxes that would keep the state of the caller's folder
// from following it, and returns the paths under which they ran.
func (r *Resolver) StopMoved(from *api.Caller) (stopped []string) {
	if c, err := r.Find(from); err == nil {
		// The call that comes next reports an error.
		_ = r.State.Follow(c.Root, func(root string, then func() error) error {
			if r.Sandboxes.Stop(root) {
				stopped = append(stopped, root)
			}
			return r.Sandboxes.StopIfIdle(root, then)
		})
	}
	return stopped
}
