package questions

import (
	"context"
	"errors"
	"reflect"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

type outcome struct {
	answer Answer
	err    error
}

func ask(ctx context.Context, b *Broker, q Question, hasTerminal bool) <-chan outcome {
	done := make(chan outcome, 1)
	go func() {
		answer, err := b.Ask(ctx, q, hasTerminal)
		done <- outcome{answer, err}
	}()
	synctest.Wait()
	return done
}

func next(t *testing.T, s *Subscription) Event {
	t.Helper()
	event, err := s.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return event
}

func want(t *testing.T, done <-chan outcome, answer Answer, err error) {
	t.Helper()
	if got := <-done; got.answer != answer || !errors.Is(got.err, err) {
		t.Errorf("got %v, %v, want %v, %v", got.answer, got.err, answer, err)
	}
}

func TestFirstAnswerWinsAndEveryoneHears(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Broker
		early := b.SubscribeAll()
		done := ask(t.Context(), &b, Question{CommandID: "a", Host: "example.test"}, true)
		late, other := b.Subscribe("a"), b.Subscribe("b")

		q := next(t, early).Question
		if replayed := next(t, late); !reflect.DeepEqual(replayed, Event{Question: q}) || q.Host != "example.test" || len(q.ID) < 26 {
			t.Errorf("announced %+v, replayed %+v", q, replayed)
		}
		if event, ok := other.poll(); ok {
			t.Errorf("another command's client heard %+v", event)
		}
		if b.Answer("guess", Always) == nil || b.Answer(q.ID, 7) == nil {
			t.Error("a bad answer was accepted")
		}
		if first, second := b.Answer(q.ID, Once), b.Answer(q.ID, Always); first != nil || !errors.Is(second, ErrNotPending) {
			t.Errorf("answers gave %v and %v", first, second)
		}
		want(t, done, Once, nil)
		for _, s := range []*Subscription{early, late} {
			if got := next(t, s); !reflect.DeepEqual(got, Event{q, true, Once}) {
				t.Errorf("heard %+v", got)
			}
		}
	})
}

func TestSilenceIsANoAtTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Broker
		began, s := time.Now(), b.Subscribe("a")
		done := ask(t.Context(), &b, Question{CommandID: "a"}, true)
		q := next(t, s).Question
		want(t, done, Deny, ErrUnanswered)
		if time.Since(began) != time.Minute || !time.Now().Equal(q.Deadline) || !next(t, s).Settled {
			t.Errorf("ended after %v, with deadline %v", time.Since(began), q.Deadline)
		}
	})
}

func TestWithdrawnQuestionCannotBeAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Broker
		ctx, cancel := context.WithCancel(t.Context())
		done := ask(ctx, &b, Question{}, true)
		q := next(t, b.SubscribeAll()).Question
		cancel()
		want(t, done, Deny, context.Canceled)
		if err := b.Answer(q.ID, Always); !errors.Is(err, ErrNotPending) {
			t.Errorf("a late answer gave %v", err)
		}
	})
}

func TestCommandWithoutTerminalNeedsAClientThatWatchesAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Broker
		b.Subscribe("a")
		want(t, ask(t.Context(), &b, Question{CommandID: "a"}, false), Deny, ErrNobody)

		menu := b.SubscribeAll()
		done := ask(t.Context(), &b, Question{CommandID: "a"}, false)
		_ = b.Answer(next(t, menu).Question.ID, Always)
		want(t, done, Always, nil)

		done = ask(t.Context(), &b, Question{CommandID: "a"}, false)
		menu.Close()
		want(t, done, Deny, ErrNobody)
	})
}

func TestFloodOfQuestionsIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Broker
		b.SubscribeAll() // never reads
		for project := range maxPending / maxPendingInProject {
			q := Question{Project: strconv.Itoa(project)}
			for range maxPendingInProject {
				if len(ask(t.Context(), &b, q, true)) > 0 {
					t.Fatalf("project %d was refused within its share", project)
				}
			}
			want(t, ask(t.Context(), &b, q, true), Deny, ErrTooMany)
		}
		want(t, ask(t.Context(), &b, Question{Project: "one more"}, true), Deny, ErrTooMany)
	})
}
