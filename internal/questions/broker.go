package questions

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	timeout = time.Minute

	// The limit for each project keeps one project from using up the total.
	maxPendingInProject = 32
	maxPending          = 1024
)

// A Broker holds the open questions of all projects. The zero Broker is ready for use.
type Broker struct {
	mu            sync.Mutex
	pending       []*entry // oldest first
	subscriptions []*Subscription
}

type entry struct {
	Question
	hasTerminal bool

	// answer and err are set before settled is closed.
	settled chan struct{}
	answer  Answer
	err     error
}

// Ask waits for the answer to q, for a minute at most. Ending ctx withdraws the
// question. hasTerminal says whether the command's own client can ask the user.
// With an error, the answer is [Deny].
func (b *Broker) Ask(ctx context.Context, q Question, hasTerminal bool) (Answer, error) {
	if err := ctx.Err(); err != nil {
		return Deny, err
	}
	q.ID, q.Deadline = rand.Text(), time.Now().Add(timeout)
	e := &entry{Question: q, hasTerminal: hasTerminal, settled: make(chan struct{})}
	if err := b.post(e); err != nil {
		return Deny, err
	}
	var err error
	select {
	case <-e.settled:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(timeout):
		err = ErrUnanswered
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.settle(e, Deny, err)
	return e.answer, e.err
}

func (b *Broker) post(e *entry) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.answerable(e) {
		return ErrNobody
	}
	inProject := 0
	for _, other := range b.pending {
		if other.Project == e.Project {
			inProject++
		}
	}
	if inProject >= maxPendingInProject || len(b.pending) >= maxPending {
		return ErrTooMany
	}
	b.pending = append(b.pending, e)
	b.notify()
	return nil
}

// Answer settles the question that has the given ID.
func (b *Broker) Answer(id string, answer Answer) error {
	if answer > Never {
		return fmt.Errorf("unknown answer %d", answer)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	i := slices.IndexFunc(b.pending, func(e *entry) bool { return e.ID == id })
	if i < 0 {
		return ErrNotPending
	}
	if answer == Never && b.pending[i].Kind != KindNetwork {
		answer = Deny
	}
	b.settle(b.pending[i], answer, nil)
	return nil
}

// settle leaves alone a question that is settled already.
func (b *Broker) settle(e *entry, answer Answer, err error) {
	i := slices.Index(b.pending, e)
	if i < 0 {
		return
	}
	b.pending = slices.Delete(b.pending, i, i+1)
	e.answer, e.err = answer, err
	close(e.settled)
	b.notify()
}

func (b *Broker) answerable(e *entry) bool {
	return e.hasTerminal || slices.ContainsFunc(b.subscriptions, func(s *Subscription) bool { return s.all })
}

func (b *Broker) notify() {
	for _, s := range b.subscriptions {
		select {
		case s.changed <- struct{}{}:
		default:
		}
	}
}
