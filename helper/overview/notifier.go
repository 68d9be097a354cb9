package overview

import (
	"sync"
)

// A Notifier wakes whoever waits for a change. It costs nearly nothing while nobody does.
type Notifier struct {
	mu      sync.Mutex
	waiting chan struct{}
}

// Next returns a channel that the next [Notifier.Notify] closes. Take it before
// reading the state, or a change in between is missed.
func (n *Notifier) Next() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.waiting == nil {
		n.waiting = make(chan struct{})
	}
	return n.waiting
}

// Notify says that something may have changed. It does not block.
func (n *Notifier) Notify() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.waiting != nil {
		close(n.waiting)
		n.waiting = nil
	}
}
