package cache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"sync"
)

// Mirrors have the same files, so each is a fallback for the others. Their
// methods may be called from any goroutine.
type Mirrors struct {
	mu    sync.Mutex
	order []*Mirror
}

// NewMirrors is [NewMirror] for one or more addresses, best first.
func NewMirrors(addresses []string, setting string, client *http.Client) (*Mirrors, error) {
	if len(addresses) == 0 {
		return nil, errors.New("no mirror is named")
	}
	all := &Mirrors{}
	for _, address := range addresses {
		m, err := NewMirror(address, setting, client)
		if err != nil {
			return nil, err
		}
		m.hasFallback = len(addresses) > 1
		all.order = append(all.order, m)
	}
	return all, nil
}

// Try calls fetch for each mirror until it succeeds. A mirror that fails goes to
// the end of the order, so that it does not hold up every file.
func (all *Mirrors) Try(ctx context.Context, fetch func(*Mirror) error) error {
	all.mu.Lock()
	order := slices.Clone(all.order)
	all.mu.Unlock()
	var failures error
	for _, m := range order {
		err := fetch(m)
		if _, local := errors.AsType[*fs.PathError](err); err == nil || local || ctx.Err() != nil {
			return err
		}
		if failures != nil {
			err = fmt.Errorf("%w; %w", failures, err)
		}
		failures = err
		all.mu.Lock()
		all.order = append(slices.DeleteFunc(all.order, func(other *Mirror) bool { return other == m }), m)
		all.mu.Unlock()
	}
	return failures
}
