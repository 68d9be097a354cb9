package questions

import (
	"context"
	"slices"
	"strings"
)

// An Event says that a question is open, or that one which was announced no longer is.
type Event struct {
	Question Question
	Settled  bool
	// Answer is set once the question is settled. It is [Deny] if none was given.
	Answer Answer
}

// A Subscription follows the open questions, starting with those that are open
// already. It keeps no backlog: a slow reader holds up nobody, and never hears
// of a question that came and went while it was busy.
type Subscription struct {
	broker    *Broker
	all       bool
	commandID string
	changed   chan struct{}
	announced []*entry
}

// NestedID returns the ID of a command that another has started.
func NestedID(parent, own string) string { return parent + "." + own }

// Subscribe follows the questions of one command, and of those that it starts.
func (b *Broker) Subscribe(commandID string) *Subscription {
	return b.subscribe(&Subscription{commandID: commandID})
}

// SubscribeAll follows the questions of every command. While it lasts, commands
// without a terminal can ask too.
func (b *Broker) SubscribeAll() *Subscription { return b.subscribe(&Subscription{all: true}) }

func (b *Broker) subscribe(s *Subscription) *Subscription {
	s.broker, s.changed = b, make(chan struct{}, 1)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subscriptions = append(b.subscriptions, s)
	return s
}

// Next waits for the next event. It fails only when ctx is done, and must not
// be called after Close.
func (s *Subscription) Next(ctx context.Context) (Event, error) {
	for {
		if event, ok := s.poll(); ok {
			return event, nil
		}
		select {
		case <-s.changed:
		case <-ctx.Done():
			return Event{}, ctx.Err()
		}
	}
}

func (s *Subscription) poll() (Event, bool) {
	s.broker.mu.Lock()
	defer s.broker.mu.Unlock()
	for i, e := range s.announced {
		select {
		case <-e.settled:
			s.announced = slices.Delete(s.announced, i, i+1)
			return Event{Question: e.Question, Settled: true, Answer: e.answer}, true
		default:
		}
	}
	for _, e := range s.broker.pending {
		if (s.all || e.CommandID == s.commandID || strings.HasPrefix(e.CommandID, NestedID(s.commandID, ""))) && !slices.Contains(s.announced, e) {
			s.announced = append(s.announced, e)
			return Event{Question: e.Question}, true
		}
	}
	return Event{}, false
}

// Close ends the subscription. Questions that nobody else could answer get a no.
func (s *Subscription) Close() {
	b := s.broker
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subscriptions = slices.DeleteFunc(b.subscriptions, func(other *Subscription) bool { return other == s })
	for _, e := range slices.Clone(b.pending) {
		if !b.answerable(e) {
			b.settle(e, Deny, ErrNobody)
		}
	}
}
